#include "check/system_site.h"

#include <fmt/core.h>

#include "pyspec/name.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::check {
namespace {

std::optional<fs::path> user_site_folder(pyspec::MinorVersion python) {
  std::optional<fs::path> base = environment_variable("PYTHONUSERBASE");
  if (const auto home = base ? std::nullopt : home_directory()) {
    base = *home / ".local";
  }
  if (!base || environment_variable("PYTHONNOUSERSITE")) {
    return std::nullopt;
  }
  return *base / fmt::format("lib/python{}/site-packages", python.text());
}

struct NameAndVersion {
  std::string name;  ///< Empty for a folder that is no distribution's.
  std::string version;
};

NameAndVersion name_and_version_in(const fs::path& info, Memo& memo) {
  const bool is_egg = info.native().ends_with(".egg-info");
  if (!is_egg && !info.native().ends_with(".dist-info")) {
    return {};
  }
  for (const fs::path& path : {info / (is_egg ? "PKG-INFO" : "METADATA"), info}) {
    if (const auto stat = stat_path(path); stat && stat->kind == FileKind::regular) {
      return memo.get<NameAndVersion>("name-and-version", Fingerprint::of_file(path.native(), *stat), [&] {
        try {
          const auto metadata = pyspec::Metadata::parse(read_file(path, pyspec::metadata_size_limit));
          return NameAndVersion{pyspec::normalise_name(metadata.name), metadata.version};
        } catch (const Error&) {
          return NameAndVersion();
        }
      });
    }
  }
  return {};
}

}  // namespace

std::map<std::string, std::string> system_site_versions(const scanner::Interpreter& interpreter, Memo& memo) {
  std::vector<fs::path> folders = interpreter.system_site_folders;
  if (const auto own = user_site_folder(interpreter.target.python)) {
    folders.insert(folders.begin(), *own);
  }
  std::map<std::string, std::string> versions;
  for (const fs::path& folder : folders) {
    for (const std::string& name : names_in_if_readable(folder)) {
      if (const auto found = name_and_version_in(folder / name, memo); !found.name.empty()) {
        versions.emplace(found.name, found.version);
      }
    }
  }
  return versions;
}

}  // namespace cswbuild::check
