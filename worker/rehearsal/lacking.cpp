#include "worker/rehearsal/lacking.h"

#include "support/finding.h"
#include "support/fs/path.h"

namespace cswbuild::worker {
namespace {

bool covers(const Use& known, const Use& use) {
  return known.kind == use.kind &&
         (known.kind == Use::Kind::native ? known.path == use.path : relative_to(use.name, known.name).has_value());
}

void gather_files(Uses& uses, const std::vector<std::string>& broad, const IsLacking& is_lacking) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    std::map<std::string, std::vector<const Use*>> by_folder;
    for (const Use& use : uses) {
      if (use.kind == Use::Kind::file && !hub_folder_of(use.path)) {
        by_folder[std::string(parent_of(use.path))].push_back(&use);
      }
    }
    Uses folders;
    for (const auto& [path, files] : by_folder) {
      const Use folder{Use::Kind::file, path, path, files.front()->by};
      const auto is_inside = [&](const std::string& each) { return relative_to(each, folder.path).has_value(); };
      if (files.size() > 1 && std::ranges::none_of(broad, is_inside) && is_lacking(folder)) {
        folders.push_back(folder);
      }
    }
    has_changed = std::erase_if(uses, [&](const Use& use) { return is_among(use, folders); }) > 0;
    append(uses, std::move(folders));
  }
}

}  // namespace

bool is_among(const Use& use, const Uses& all) {
  return std::ranges::any_of(all, [&](const Use& known) { return covers(known, use); });
}

Uses newly_lacking(const Uses& uses, const Uses& known, const std::vector<std::string>& broad,
                   const IsLacking& is_lacking) {
  Uses lacking;
  std::set<std::pair<Use::Kind, std::string>> seen;
  for (Use use : uses) {
    if (!use.is_found_on_disk() || use.kind == Use::Kind::binary || is_among(use, known) || !is_lacking(use)) {
      continue;
    }
    if (const auto model = use.kind == Use::Kind::file ? hub_folder_of(use.path) : std::nullopt) {
      use.name = use.path = *model;
    }
    if (seen.emplace(use.kind, use.kind == Use::Kind::native ? use.path : use.name).second) {
      lacking.push_back(std::move(use));
    }
  }
  gather_files(lacking, broad, is_lacking);
  Uses outermost;
  std::ranges::copy_if(lacking, std::back_inserter(outermost), [&](const Use& use) {
    const auto is_above = [&](const Use& other) { return &other != &use && covers(other, use); };
    return std::ranges::none_of(lacking, is_above);
  });
  return outermost;
}

}  // namespace cswbuild::worker
