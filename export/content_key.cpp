#include "export/content_key.h"

#include <fmt/core.h>

#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/threads/parallel.h"

namespace cswbuild::exports {

std::string key_of(std::string_view facts) { return to_hex(sha256(facts)).substr(0, 32); }

std::vector<std::string> content_keys(const Entries& entries, const Stamp& stamp, Workspace& workspace) {
  std::vector<std::string> keys(entries.size());
  parallel_for(entries.size(), workspace.jobs, [&](std::size_t i) {
    const Entry& entry = entries[i];
    const std::string_view content =
        entry.kind == FileKind::regular ? workspace.memo.sha256_of(entry) : std::string_view(entry.link_target());
    keys[i] = key_of(
        fmt::format("{} {:o} {} {}", static_cast<int>(entry.kind), entry.mode & ~stamp.umask, stamp.epoch, content));
  });
  return keys;
}

}  // namespace cswbuild::exports
