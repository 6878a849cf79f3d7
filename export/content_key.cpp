#include "export/content_key.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::exports {

std::string key_of(std::string_view facts) { return to_hex(sha256(facts)).substr(0, 32); }

std::vector<std::string> content_keys(const Entries& entries, const Stamp& stamp, Workspace& workspace) {
  std::vector<std::string> keys(entries.size());
  const auto unread = std::ranges::find_if(
      entries, [&](const Entry& entry) { return entry.is_on_disk() && !workspace.memo.knows_sha256_of(entry); });
  const unsigned threads =
      unread != entries.end() ? threads_for_files_in(unread->host_path(), workspace.jobs) : workspace.jobs;
  parallel_for(entries.size(), threads, [&](std::size_t i) {
    const Entry& entry = entries[i];
    const std::string_view content =
        entry.kind == FileKind::regular ? workspace.memo.sha256_of(entry) : std::string_view(entry.link_target());
    keys[i] = key_of(
        fmt::format("{} {:o} {} {}", static_cast<int>(entry.kind), entry.mode & ~stamp.umask, stamp.epoch, content));
  });
  return keys;
}

}  // namespace cswbuild::exports
