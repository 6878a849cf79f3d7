#include "contents/exclusions.h"

#include <algorithm>
#include <set>

#include "elf/elf.h"
#include "support/fs/path.h"

namespace cswbuild::contents {
namespace {

/// Whether all the files nearest to an empty folder are marked. Left alone, it would import as a namespace package.
bool is_among_marked_files(const scanner::Environment& environment, std::string_view folder,
                           const std::vector<bool>& marked) {
  while (!folder.empty() && environment.files_under(folder).empty()) {
    folder = parent_of(folder);
  }
  return !folder.empty() && std::ranges::all_of(environment.files_under(folder), [&](const TreeFile& file) {
    return marked[environment.index_of(file)] || scanner::is_cached_bytecode(file.path);
  });
}

std::vector<std::string> library_names_of(const scanner::Distribution& distribution,
                                          const scanner::Environment& environment) {
  std::vector<std::string> names;
  for (const scanner::OwnedFile& owned : distribution.files) {
    if (const std::string& path = environment.files[owned.index].path; elf::is_library_name(path)) {
      names.emplace_back(name_of(path));
    }
  }
  return names;
}

}  // namespace

Exclusions find_exclusions(const scanner::Environment& environment, const std::vector<std::string>& names) {
  Exclusions exclusions;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (std::ranges::count(names, distribution.name) > 0) {
      exclusions.push_back(
          {distribution.name, distribution.metadata.version, library_names_of(distribution, environment)});
    }
  }
  return exclusions;
}

scanner::Environment without_distributions(scanner::Environment environment, const std::vector<std::string>& names) {
  std::set<std::string> going;
  std::vector<bool> marked(environment.files.size());
  const auto mark = [&](const scanner::Distribution& distribution, bool value) {
    for (const scanner::OwnedFile& owned : distribution.files) {
      marked[owned.index] = value;
    }
  };
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (std::ranges::count(names, distribution.name) > 0) {
      going.insert(distribution.name);
      mark(distribution, true);
    }
  }
  std::erase_if(environment.distributions,
                [&](const scanner::Distribution& each) { return going.contains(each.name); });
  std::erase_if(environment.findings, [&](const Finding& finding) { return going.contains(finding.package); });
  for (const scanner::Distribution& distribution : environment.distributions) {
    mark(distribution, false);
  }
  std::erase_if(environment.empty_folders,
                [&](const std::string& folder) { return is_among_marked_files(environment, folder, marked); });
  return without_files(std::move(environment), marked);
}

scanner::Environment without_files(scanner::Environment environment, const std::vector<bool>& marked) {
  std::vector<TreeFile> kept;
  std::vector<std::size_t> new_indexes(marked.size());
  for (std::size_t i = 0; i < marked.size(); ++i) {
    new_indexes[i] = kept.size();
    if (!marked[i]) {
      kept.push_back(std::move(environment.files[i]));
    }
  }
  environment.files = std::move(kept);
  for (scanner::Distribution& distribution : environment.distributions) {
    std::erase_if(distribution.files, [&](const scanner::OwnedFile& owned) { return marked[owned.index]; });
    for (scanner::OwnedFile& owned : distribution.files) {
      owned.index = new_indexes[owned.index];
    }
  }
  std::erase_if(environment.unowned, [&](std::size_t index) { return marked[index]; });
  for (std::size_t& index : environment.unowned) {
    index = new_indexes[index];
  }
  return environment;
}

}  // namespace cswbuild::contents
