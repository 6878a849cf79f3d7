#include "scanner/ownership.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

/// The file at a path that has a link among its folders, such as `lib64`.
const TreeFile* find_behind_link(const std::vector<TreeFile>& files, std::string_view path, int links_left = 8) {
  for (auto folder = parent_of(path); !folder.empty() && links_left > 0; folder = parent_of(folder)) {
    if (const TreeFile* link = find_file(files, folder); link != nullptr && link->stat.kind == FileKind::symlink) {
      const std::string real =
          join_path(join_path(parent_of(folder), link->link_target), held(relative_to(path, folder)));
      const TreeFile* file = find_file(files, real);
      return file != nullptr ? file : find_behind_link(files, real, links_left - 1);
    }
  }
  return nullptr;
}

/// The file that a row names, if it is plainly spelled and comes soon after the previous row's, as most do.
const TreeFile* find_nearby(std::span<const TreeFile> site_files, std::size_t site_length, const TreeFile* previous,
                            std::string_view row_path) {
  const TreeFile* end = site_files.data() + site_files.size();
  if (previous == nullptr || previous < site_files.data() || previous >= end) {
    return nullptr;
  }
  for (const TreeFile* file = previous + 1; file < end && file - previous <= 4; ++file) {
    if (std::string_view(file->path).substr(site_length + 1) == row_path) {
      return file;
    }
  }
  return nullptr;
}

/// Relative to the venv; nothing for a row that leaves it.
std::optional<std::string> path_in_venv(const Environment& environment, std::string_view site, std::string_view row) {
  std::string path = join_path(site, row);
  if (!path.starts_with('/') && !path.starts_with("..")) {
    return path;
  }
  path = join_path(environment.root.native(), path);
  const auto inside = relative_to(path, environment.root.native());
  return inside ? std::optional<std::string>(*inside) : std::nullopt;
}

/// `pip install --target` moves scripts and data from a prefix of its own into the site folder, and leaves their rows
/// as they were: "../../bin/tool".
const TreeFile* find_moved_by_target(const Environment& environment, std::string_view site, std::string_view row) {
  const auto moved = relative_to(row, "../..");
  return moved && !moved->starts_with("..") ? find_file(environment.files, join_path(site, *moved)) : nullptr;
}

/// Installers leave rows for bytecode that is gone, for folders, and for files that they moved out of `x.data`.
bool may_be_absent(const Environment& environment, std::string_view row, std::string_view path) {
  return row.ends_with(".pyc") || row.ends_with('/') || row.substr(0, row.find('/')).ends_with(".data") ||
         !environment.files_under(path).empty();
}

/// Adds what is in the dist-info and not in RECORD, and puts the files in order.
void complete_claim(const Environment& environment, Distribution& distribution) {
  std::vector<OwnedFile>& files = distribution.files;
  for (const TreeFile& file : environment.files_under(distribution.info_path)) {
    if (!is_cached_bytecode(file.path)) {
      files.push_back({environment.index_of(file), {.path = path_from(parent_of(distribution.info_path), file.path)}});
    }
  }
  std::ranges::stable_sort(files, {}, &OwnedFile::index);
  const auto repeats = std::ranges::unique(files, {}, &OwnedFile::index);
  files.erase(repeats.begin(), repeats.end());
}

}  // namespace

Findings describe_gaps(const Distribution& distribution, const std::vector<std::string>& outside) {
  Findings findings;
  if (!distribution.missing.empty()) {
    findings.push_back(
        {.code = Code::missing_files,
         .package = distribution.name,
         .message = fmt::format("the venv lacks {} that RECORD lists: {}",
                                count_of(distribution.missing.size(), "file"), quoted_list(distribution.missing)),
         .hint = fmt::format("reinstall `{}`, unless that is on purpose", distribution.name)});
  }
  if (!outside.empty()) {
    findings.push_back({.code = Code::files_outside_venv,
                        .package = distribution.name,
                        .message = fmt::format("the image will lack {} that RECORD lists outside the venv: {}",
                                               count_of(outside.size(), "file"), quoted_list(outside)),
                        .hint = "put them in the base image if the workers need them"});
  }
  return findings;
}

Findings claim_files(const Environment& environment, std::vector<pyspec::RecordRow> rows, Distribution& distribution) {
  const std::string_view site = parent_of(distribution.info_path);
  const auto site_files = environment.files_under(site);
  std::vector<std::string> outside;
  const TreeFile* file = nullptr;
  distribution.files.reserve(std::min(rows.size(), environment.files.size()) +
                             environment.files_under(distribution.info_path).size());
  for (pyspec::RecordRow& row : rows) {
    if (is_cached_bytecode(row.path)) {
      continue;
    }
    file = find_nearby(site_files, site.size(), file, row.path);
    file = file != nullptr ? file : find_moved_by_target(environment, site, row.path);
    if (file == nullptr) {
      const auto path = path_in_venv(environment, site, row.path);
      if (!path) {
        outside.push_back(row.path);
        continue;
      }
      file = find_file(environment.files, *path);
      file = file != nullptr ? file : find_behind_link(environment.files, *path);
      if (file == nullptr && !may_be_absent(environment, row.path, *path)) {
        distribution.missing.push_back(std::move(row.path));
        continue;
      }
    }
    if (file != nullptr) {
      distribution.files.push_back({environment.index_of(*file), std::move(row)});
    }
  }
  // With `PYTHONPYCACHEPREFIX` set, pip lists bytecode that it wrote elsewhere.
  std::erase_if(outside, [](const std::string& path) { return path.ends_with(".pyc"); });
  complete_claim(environment, distribution);
  return describe_gaps(distribution, outside);
}

Findings find_conflicts(const Environment& environment) {
  struct Claim {
    const Distribution* owner = nullptr;
    const pyspec::RecordRow* row = nullptr;
  };
  std::vector<Claim> claims(environment.files.size());
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> conflicts;
  for (const Distribution& distribution : environment.distributions) {
    for (const OwnedFile& owned : distribution.files) {
      if (owned.row.hash.empty() || distribution.conda) {
        continue;
      }
      Claim& first = claims[owned.index];
      if (first.owner == nullptr) {
        first = {&distribution, &owned.row};
      } else if (pyspec::recorded_sha256(*first.row) != pyspec::recorded_sha256(owned.row)) {
        conflicts[{first.owner->name, distribution.name}].push_back(owned.row.path);
      }
    }
  }
  Findings findings;
  for (const auto& [owners, paths] : conflicts) {
    findings.push_back(
        {.code = Code::conflicting_files,
         .package = owners.first,
         .message = fmt::format("`{}` and `{}` both install {}, with different contents; what is on disk ships",
                                owners.first, owners.second, quoted_list(paths)),
         .hint = "if they are variants of one package, uninstall both and install one"});
  }
  return findings;
}

}  // namespace cswbuild::scanner
