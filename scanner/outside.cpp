#include "scanner/outside.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "pyspec/name.h"
#include "scanner/editable.h"
#include "scanner/egg.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

struct SearchedFolder {
  fs::path path;
  ImportedFrom place = ImportedFrom::parent;
};

std::optional<fs::path> user_site_folder(const Environment& environment) {
  std::optional<fs::path> base = environment_variable("PYTHONUSERBASE");
  if (const auto home = base ? std::nullopt : home_directory()) {
    base = *home / ".local";
  }
  if (!base || environment_variable("PYTHONNOUSERSITE") ||
      (!environment.system_site_packages && environment.own_python.empty())) {
    return std::nullopt;
  }
  return *base / fmt::format("lib/python{}/site-packages", environment.python.text());
}

/// An editable's own `.pth` file leads to its source, which ships with it.
std::vector<std::string> folders_in_path_files(const Environment& environment, Memo& memo) {
  std::set<std::size_t> of_editables;
  for (const Distribution& distribution : environment.distributions) {
    for (const OwnedFile& owned :
         distribution.editable() ? std::span(distribution.files) : std::span<const OwnedFile>()) {
      of_editables.insert(owned.index);
    }
  }
  std::vector<std::string> folders;
  for (const TreeFile& file : environment.files) {
    if (is_path_file(environment, file) && !of_editables.contains(environment.index_of(file))) {
      const std::string_view text = memo.text_of(environment.entry(file), MiB);
      for (PathMention& mention : mentioned_paths(environment, file, text)) {
        if (mention.quote == 0 || contains(text, "addsitedir") || contains(text, "sys.path")) {
          folders.push_back(std::move(mention.path));
        }
      }
    }
  }
  return folders;
}

std::string_view text_if_readable(const fs::path& path, Memo& memo) {
  try {
    const auto file = Entry::on_disk(path);
    return file ? memo.text_of(*file, pyspec::record_size_limit) : "";
  } catch (const Error&) {
    return "";
  }
}

/// The plain lines of the `.pth` files in another site folder than the environment's.
std::vector<fs::path> folders_added_by(const fs::path& site, Memo& memo) {
  std::vector<fs::path> folders;
  for (const std::string& name : names_in_if_readable(site)) {
    for (const std::string_view line : lines(name.ends_with(".pth") ? text_if_readable(site / name, memo) : "")) {
      if (!trim(line).empty() && !line.starts_with('#') && !line.starts_with("import")) {
        folders.push_back(site / trim(line));
      }
    }
  }
  return folders;
}

std::vector<SearchedFolder> list_searched_folders(const Environment& environment, const std::vector<fs::path>& system,
                                                  Memo& memo) {
  std::vector<SearchedFolder> folders;
  const auto add = [&](const fs::path& path, ImportedFrom place) {
    std::error_code absent;
    const fs::path real = fs::canonical(path, absent);
    if (!absent && real != "/" && !relative_to(real.native(), environment.root.native()) &&
        std::ranges::count(folders, real, &SearchedFolder::path) == 0) {
      folders.push_back({real, place});
    }
  };
  const std::string python_path = environment_variable("PYTHONPATH").value_or("");
  std::ranges::for_each(split(python_path, ":"), [&](std::string_view path) { add(path, ImportedFrom::python_path); });
  std::ranges::for_each(folders_in_path_files(environment, memo),
                        [&](const std::string& path) { add(path, ImportedFrom::path_file); });
  const auto add_site = [&](const fs::path& site, ImportedFrom place) {
    add(site, place);
    std::ranges::for_each(folders_added_by(site, memo), [&](const fs::path& path) { add(path, place); });
  };
  if (const auto own = user_site_folder(environment)) {
    add_site(*own, ImportedFrom::user_site);
  }
  if (environment.system_site_packages) {
    std::ranges::for_each(system, [&](const fs::path& path) { add_site(path, ImportedFrom::parent); });
  }
  return folders;
}

struct Headline {
  std::string name;  ///< Empty for a folder that is no distribution's.
  std::string version;
  std::vector<std::string> requirements;
};

Headline read_headline(const fs::path& info, Memo& memo) {
  const bool is_egg_info = info.native().ends_with(".egg-info");
  auto file = Entry::on_disk(info / (is_egg_info ? "PKG-INFO" : "METADATA"));
  file = file || !is_egg_info ? file : Entry::on_disk(info);
  if (!file) {
    return {};
  }
  return memo.get<Headline>("headline", file->fingerprint, [&] {
    try {
      auto metadata = pyspec::Metadata::parse(read_file(file->host_path(), pyspec::metadata_size_limit));
      if (is_egg_info && metadata.requires_dist.empty()) {
        metadata.requires_dist = parse_egg_requirements(text_if_readable(info / "requires.txt", memo));
      }
      return Headline{pyspec::normalise_name(metadata.name), metadata.version, metadata.requires_dist};
    } catch (const Error&) {
      return Headline();
    }
  });
}

}  // namespace

OutsidePackages find_outside_packages(const Environment& environment, const std::vector<fs::path>& system_site_folders,
                                      Memo& memo) {
  OutsidePackages packages;
  std::set<std::string> seen;
  for (const auto& [folder, place] : list_searched_folders(environment, system_site_folders, memo)) {
    for (const std::string& info : names_in_if_readable(folder)) {
      const bool is_info = info.ends_with(".dist-info") || info.ends_with(".egg-info");
      auto [name, version, requirements] = is_info ? read_headline(folder / info, memo) : Headline();
      const auto own = std::ranges::find(environment.distributions, name, &Distribution::name);
      const bool has_own = own != environment.distributions.end() && own->is_python();
      // conda's Python looks in the user's folder first. An editable's source has metadata too.
      const bool is_ahead =
          place == ImportedFrom::python_path || (place == ImportedFrom::user_site && !environment.own_python.empty());
      if (!name.empty() && (!has_own || (is_ahead && !own->editable())) && seen.insert(name).second) {
        packages.push_back({name, version, std::move(requirements), place, folder, info, has_own});
      }
    }
  }
  return packages;
}

const OutsidePackage* owner_among(const OutsidePackages& packages, const std::string& real_path, Memo& memo) {
  const auto owner = std::ranges::find_if(packages, [&](const OutsidePackage& package) {
    const std::string_view path = relative_to(real_path, package.folder).value_or("");
    if (path.empty()) {
      return false;
    }
    const fs::path info = fs::path(package.folder) / package.info_name;
    if (const std::string_view record = text_if_readable(info / "RECORD", memo); !record.empty()) {
      return record.starts_with(fmt::format("{},", path)) || contains(record, fmt::format("\n{},", path));
    }
    const std::string_view top = path.substr(0, path.find_first_of("./"));
    return std::ranges::count(lines(text_if_readable(info / "top_level.txt", memo)), top) > 0 ||
           pyspec::normalise_name(top) == package.name;
  });
  return owner != packages.end() ? &*owner : nullptr;
}

}  // namespace cswbuild::scanner
