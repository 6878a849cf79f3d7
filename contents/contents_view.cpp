#include "contents/contents_view.h"

#include <unistd.h>

#include <algorithm>

#include "support/fs/path.h"
#include "support/held.h"
#include "support/lookup.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {

ContentsView::ContentsView(const std::vector<Bundle>& bundles, std::string mount, elf::FileView& below, Memo& memo,
                           unsigned jobs)
    : mount_(std::move(mount)), below_(below) {
  const auto mounted = [&](std::string_view path) {
    const auto inside = relative_to(path, image_prefix);
    return inside ? join_path(mount_, *inside) : join_path("/", path);
  };
  std::vector<const Entry*> candidates;
  for (const Bundle& bundle : bundles) {
    for (const Entry& entry : bundle.entries) {
      if (entry.kind == FileKind::symlink) {
        const std::string& target = entry.link_target();
        links_.emplace(mounted(entry.path), target.starts_with('/') ? mounted(target.substr(1)) : target);
      } else if (elf::may_be_elf(entry)) {
        candidates.push_back(&entry);
      }
    }
  }
  std::vector<std::optional<elf::ElfFacts>> facts(candidates.size());
  const auto on_disk = std::ranges::find_if(candidates, &Entry::is_on_disk);
  const unsigned threads = on_disk != candidates.end() ? threads_for_files_in((*on_disk)->host_path(), jobs) : jobs;
  parallel_for(candidates.size(), threads, [&](std::size_t i) {
    try {
      facts[i] = elf::elf_facts(*candidates[i], memo);
    } catch (const Error&) {
      // Other checks tell of a file that is denied. A failure that may pass must not cost the image a library.
      if (candidates[i]->is_on_disk() && ::access(candidates[i]->host_path().c_str(), R_OK) == 0) {
        throw;
      }
    }
  });
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (facts[i]) {
      binaries_.emplace(mounted(candidates[i]->path), Binary{candidates[i], std::move(held(facts[i]))});
    }
  }
}

const std::string* ContentsView::link_at(const std::string& path) {
  const std::string* own = value_at(links_, path);
  return own != nullptr || relative_to(path, mount_) ? own : below_.link_at(path);
}

const elf::ElfFacts* ContentsView::elf_at(const std::string& path) {
  if (const Binary* binary = value_at(binaries_, path)) {
    return &binary->facts;
  }
  return relative_to(path, mount_) ? nullptr : below_.elf_at(path);
}

}  // namespace cswbuild::contents
