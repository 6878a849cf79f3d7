#include "imagebuild/elf/file_view.h"

#include "support/parallel.h"
#include "support/path.h"

namespace cswbuild::imagebuild {

std::optional<std::string> FileView::real_path(std::string_view path) {
  constexpr int most_links = 40;
  std::string real;
  std::string rest(path);
  int links = 0;
  for (std::size_t start = 0; start < rest.size();) {
    const std::string_view part = std::string_view(rest).substr(start, rest.find('/', start) - start);
    start += part.size() + 1;
    if (part == "..") {
      real.resize(parent_of(real).size());
    } else if (!part.empty() && part != ".") {
      if (const std::string* target = link_at(real.append("/").append(part))) {
        if (++links > most_links) {
          return std::nullopt;
        }
        real.resize(target->starts_with('/') ? 0 : parent_of(real).size());
        rest = *target + rest.substr(start - 1);
        start = 0;
      }
    }
  }
  return real.empty() ? "/" : real;
}

const std::string* LibraryView::link_at(const std::string& path) { return value_at(tree_.links, path); }

const ElfFacts* LibraryView::elf_at(const std::string& path) { return value_at(tree_.files, path); }

ContentsView::ContentsView(const std::vector<Bundle>& bundles, std::string mount, FileView& below, Memo& memo,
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
        const std::string& target = entry.link_target;
        links_.emplace(mounted(entry.path), target.starts_with('/') ? mounted(target.substr(1)) : target);
      } else if (may_be_elf(entry)) {
        candidates.push_back(&entry);
      }
    }
  }
  std::vector<std::optional<ElfFacts>> facts(candidates.size());
  parallel_for(candidates.size(), jobs, [&](std::size_t i) {
    try {
      facts[i] = elf_facts(*candidates[i], memo);
    } catch (const Error&) {
      facts[i].reset();
    }
  });
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (facts[i]) {
      binaries_.emplace(mounted(candidates[i]->path), Binary{candidates[i], std::move(*facts[i])});
    }
  }
}

const std::string* ContentsView::link_at(const std::string& path) {
  return relative_to(path, mount_) ? value_at(links_, path) : below_.link_at(path);
}

const ElfFacts* ContentsView::elf_at(const std::string& path) {
  if (!relative_to(path, mount_)) {
    return below_.elf_at(path);
  }
  const Binary* binary = value_at(binaries_, path);
  return binary != nullptr ? &binary->facts : nullptr;
}

}  // namespace cswbuild::imagebuild
