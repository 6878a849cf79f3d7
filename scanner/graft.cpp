#include "scanner/graft.h"

#include <fmt/core.h>

#include <algorithm>

#include "scanner/conda.h"
#include "scanner/edits.h"
#include "support/fs/path.h"
#include "support/lookup.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

std::string graft_folder(const Environment& environment, std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return c <= ' ' || c == '/' || c > '~'; }, '_');
  std::string folder = "inherited/" + name;
  while (!environment.files_under(folder).empty() ||
         std::ranges::count(environment.grafts, folder, &Graft::folder) > 0) {
    folder += "+";
  }
  return folder;
}

/// The packages that are not Python's, and that these depend on by conda's records. Python itself is the base's.
void add_conda_libraries(const Environment& source, std::set<std::string>& names) {
  std::vector<std::string> due;
  for (const Distribution& distribution : source.distributions) {
    if (distribution.conda && names.contains(distribution.name)) {
      append(due, distribution.conda->depends);
    }
  }
  while (!due.empty()) {
    const std::string name = std::move(due.back());
    due.pop_back();
    for (const Distribution& each : source.distributions) {
      if (each.conda && each.conda->name == name && name != "python" && !each.is_python() &&
          names.insert(each.name).second) {
        append(due, each.conda->depends);
      }
    }
  }
}

bool lists_its_files(const Environment& source, const Distribution& distribution) {
  const auto is_code = [&](const OwnedFile& owned) {
    return !relative_to(source.files[owned.index].path, distribution.info_path);
  };
  const TreeFile* record = find_file(source.files, distribution.info_path + "/RECORD");
  const bool has_damaged_record = std::ranges::any_of(source.findings, [&](const Finding& finding) {
    return finding.code == Code::invalid_metadata && finding.package == distribution.name;
  });
  return (record != nullptr && !has_damaged_record) || std::ranges::any_of(distribution.files, is_code);
}

Finding describe_unlisted(const OutsidePackage& package) {
  return {.code = Code::unlisted_package,
          .package = package.name,
          .message = fmt::format("`--inherit` cannot ship it: `{}/{}` has no list of its files", package.folder,
                                 package.info_name),
          .hint = fmt::format("run `pip install --ignore-installed {}=={}` in the venv, or give `--exclude {}`",
                              package.name, package.version, package.name)};
}

/// Makes room in `environment` for files that all sort at one place, and returns the index of the first.
std::size_t insert_files(Environment& environment, const std::string& folder, std::vector<TreeFile> files) {
  const auto place = std::ranges::lower_bound(environment.files, folder + "/", {}, &TreeFile::path);
  const auto first = static_cast<std::size_t>(place - environment.files.begin());
  const auto shift = [&](std::size_t& index) { index += index >= first ? files.size() : 0; };
  for (Distribution& distribution : environment.distributions) {
    std::ranges::for_each(distribution.files, shift, &OwnedFile::index);
  }
  std::ranges::for_each(environment.unowned, shift);
  environment.files.insert(place, std::make_move_iterator(files.begin()), std::make_move_iterator(files.end()));
  return first;
}

/// The folders below the site folder that hold a file of `packages`, at any depth.
std::set<std::string_view> folders_of(const Environment& source, std::span<const Distribution> packages) {
  std::set<std::string_view> folders;
  for (const Distribution& package : packages) {
    for (const OwnedFile& owned : package.files) {
      std::string_view folder = parent_of(source.files[owned.index].path);
      while (!relative_to(folder, source.site_folders.front()).value_or("").empty() && folders.insert(folder).second) {
        folder = parent_of(folder);
      }
    }
  }
  return folders;
}

/// The unowned files that somebody put among those of `packages`. `all_folders` are those of every package there.
std::vector<std::size_t> files_added_to(const Environment& source, std::span<const Distribution> packages,
                                        const std::set<std::string_view>& all_folders) {
  const std::set<std::string_view> theirs = folders_of(source, packages);
  std::vector<std::size_t> added;
  std::ranges::copy_if(source.unowned, std::back_inserter(added), [&](std::size_t index) {
    std::string_view folder = parent_of(source.files[index].path);
    while (!folder.empty() && !all_folders.contains(folder)) {
      folder = parent_of(folder);
    }
    return theirs.contains(folder);
  });
  return added;
}

/// An installer writes the metadata along with the rest, so only a file of another size or a later time is read.
bool has_edited_file(const Environment& source, const Distribution& package, Memo& memo) {
  const TreeFile* record = find_file(source.files, package.info_path + "/RECORD");
  return record != nullptr && std::ranges::any_of(package.files, [&](const OwnedFile& owned) {
           const FileStat& stat = source.files[owned.index].stat;
           return (stat.size != owned.row.size.value_or(stat.size) || stat.ctime_ns > record->stat.ctime_ns) &&
                  differs_from_record(source, owned, memo);
         });
}

/// A `.pth` file is about to lead to the packages' copy, which will lack these.
Findings find_loose_modules(const Environment& source, const std::set<std::string_view>& all_folders,
                            const std::string& folder) {
  const std::vector<std::size_t> shipped = files_added_to(source, source.distributions, all_folders);
  std::vector<std::string> paths;
  for (const std::size_t index : source.unowned) {
    if (source.files[index].path.ends_with(".py") && !std::ranges::binary_search(shipped, index)) {
      paths.emplace_back(relative_to(source.files[index].path, source.site_folders.front()).value_or(""));
    }
  }
  std::erase(paths, "");
  if (paths.empty()) {
    return {};
  }
  return {{.code = Code::dangling_path,
           .message = fmt::format("a `.pth` file puts `{}` on Python's path, and no package there owns {}", folder,
                                  quoted_list(paths)),
           .hint = "`--inherit` ships only packages: give `--include` for the rest and `--allow dangling-path`"}};
}

/// Leaves in `source` only the distributions and the unowned files that are to ship.
Findings choose_in(Environment& source, std::span<const OutsidePackage> offered, const std::set<std::string>& chosen) {
  Findings findings;
  std::set<std::string> names;
  for (const OutsidePackage& package : offered) {
    if (chosen.contains(package.name)) {
      const auto found = std::ranges::find(source.distributions, package.name, &Distribution::name);
      if (found != source.distributions.end() && lists_its_files(source, *found)) {
        names.insert(package.name);
      } else {
        findings.push_back(describe_unlisted(package));
      }
    }
  }
  add_conda_libraries(source, names);
  const std::set<std::string_view> all_folders = folders_of(source, source.distributions);
  std::erase_if(source.distributions, [&](const Distribution& each) { return !names.contains(each.name); });
  if (offered.front().place == ImportedFrom::path_file) {
    append(findings, find_loose_modules(source, all_folders, offered.front().folder));
  }
  source.unowned = files_added_to(source, source.distributions, all_folders);
  // A damaged record may be that of a library which one of them needs.
  std::ranges::copy_if(source.findings, std::back_inserter(findings), [&](const Finding& finding) {
    return finding.code == Code::damaged_record || names.contains(finding.package);
  });
  return findings;
}

}  // namespace

const Environment& OutsideScans::of(const std::string& folder) {
  const auto known = scans_.find(folder);
  return known != scans_.end() ? known->second
                               : scans_.emplace(folder, scan_site_folder(folder, python_, memo_, jobs_)).first->second;
}

std::vector<OutsidePart> select_outside(const OutsidePackages& outside, const std::set<std::string>& chosen,
                                        OutsideScans& scans) {
  std::vector<OutsidePart> parts;
  for (auto first = outside.begin(); first != outside.end();) {
    const auto end =
        std::find_if(first, outside.end(), [&](const OutsidePackage& each) { return each.folder != first->folder; });
    const std::span offered(first, end);
    if (std::ranges::any_of(offered, [&](const OutsidePackage& each) { return chosen.contains(each.name); })) {
      Environment source = scans.of(first->folder);
      const bool is_one_of_many = first->place == ImportedFrom::python_path || first->place == ImportedFrom::path_file;
      std::string name = is_one_of_many && !source.distributions.empty() ? source.distributions.front().name
                                                                         : std::string(place_name(first->place));
      Findings findings = choose_in(source, offered, chosen);
      parts.push_back({std::move(source), first->place, std::move(name), std::move(findings)});
    }
    first = end;
  }
  return parts;
}

std::set<std::string> find_changed_by_hand(const OutsidePackages& packages, OutsideScans& scans, Memo& memo) {
  std::map<std::string, std::set<std::string>> by_folder;
  for (const OutsidePackage& package : packages) {
    by_folder[package.folder].insert(package.name);
  }
  std::set<std::string> changed;
  for (const auto& [folder, names] : by_folder) {
    const Environment& source = scans.of(folder);
    const std::set<std::string_view> all_folders = folders_of(source, source.distributions);
    for (const Distribution& package : source.distributions) {
      if (names.contains(package.name) && lists_its_files(source, package) &&
          (!files_added_to(source, std::span(&package, 1), all_folders).empty() ||
           has_edited_file(source, package, memo))) {
        changed.insert(package.name);
      }
    }
  }
  return changed;
}

Environment with_graft(Environment environment, OutsidePart part) {
  Environment& source = part.source;
  const std::string folder = graft_folder(environment, part.name);
  std::map<std::size_t, std::size_t> new_indexes;
  for (const Distribution& distribution : source.distributions) {
    std::ranges::for_each(distribution.files, [&](const OwnedFile& owned) { new_indexes[owned.index]; });
  }
  std::ranges::for_each(source.unowned, [&](std::size_t index) { new_indexes[index]; });
  std::vector<TreeFile> files;
  for (auto& [old_index, new_index] : new_indexes) {
    new_index = files.size();
    TreeFile& file = files.emplace_back(std::move(source.files[old_index]));
    const Relocation* relocation = value_at(source.relocations, file.path);
    file.path = join_path(folder, file.path);
    if (relocation != nullptr) {
      (environment.relocations[file.path] = *relocation).folder = folder;
    }
  }
  const std::size_t offset = insert_files(environment, folder, std::move(files));
  for (Distribution& distribution : source.distributions) {
    std::ranges::for_each(distribution.files,
                          [&](OwnedFile& owned) { owned.index = offset + new_indexes.at(owned.index); });
    distribution.info_path = join_path(folder, distribution.info_path);
    distribution.place = part.place;
    insert_distribution(environment.distributions, std::move(distribution));
  }
  for (const std::size_t index : source.unowned) {
    environment.unowned.push_back(offset + new_indexes.at(index));
  }
  std::ranges::sort(environment.unowned);
  const std::string& site = environment.site_folders.emplace_back(join_path(folder, source.site_folders.front()));
  const bool is_ahead = part.place == ImportedFrom::python_path ||
                        (part.place == ImportedFrom::user_site && !environment.own_python.empty());
  environment.grafts.push_back({folder, source.root, site, is_ahead});
  return environment;
}

}  // namespace cswbuild::scanner
