#include "contents/wheels/install.h"

#include <algorithm>

#include "contents/prefix.h"
#include "contents/wheels/listing.h"
#include "scanner/script.h"
#include "support/fs/path.h"
#include "support/held.h"

namespace cswbuild::contents {
namespace {

/// Installers spell the package's name in the headers' folder each in its own way, so the venv's spelling is kept.
std::string headers_folder(const scanner::Environment& environment, const scanner::Distribution& installed) {
  const std::string parent = "include/site/python" + environment.python.text();
  for (const scanner::OwnedFile& owned : installed.files) {
    if (const auto inside = relative_to(environment.files[owned.index].path, parent)) {
      return join_path(parent, inside->substr(0, inside->find('/')));
    }
  }
  return join_path(parent, installed.name);
}

/// pip replaces the whole `#!python` line of a script, options and all.
std::string script_for(const ListedMember& member, std::string_view python) {
  pyspec::Shebang script = held(pyspec::parse_shebang(held(member.script)));
  if (member.file.scheme == resolver::Scheme::scripts) {
    script.arguments = {};
  }
  return scanner::with_interpreter(script, python);
}

/// The launchers of old wheels, which pip leaves out in favour of its own.
bool is_old_launcher(const resolver::WheelFile& file, const std::vector<pyspec::EntryPoint>& entry_points) {
  return file.scheme == resolver::Scheme::scripts &&
         std::ranges::any_of(entry_points, [&](const pyspec::EntryPoint& entry_point) {
           const std::string& name = entry_point.name;
           return file.path == name + ".exe" || file.path == name + "-script.py" || file.path == name + ".pya";
         });
}

/// Only the venv knows which of its owners wrote a shared file last, and what names the installer gave the launchers
/// of pip and easy_install, which carry Python's version.
void keep_what_the_installer_chose(WheelInstall& install, const scanner::Environment& environment,
                                   const scanner::Distribution& installed, const std::vector<bool>& is_shared) {
  const bool has_versioned_launchers = installed.name == "pip" || installed.name == "setuptools";
  if (has_versioned_launchers) {
    std::erase_if(install.files, [](const auto& placed) { return parent_of(placed.first) == "bin"; });
  }
  for (const scanner::OwnedFile& owned : installed.files) {
    const std::string& path = environment.files[owned.index].path;
    const auto placed = is_shared[owned.index] ? install.files.find(path) : install.files.end();
    const bool is_same =
        placed != install.files.end() &&
        (placed->second.text || pyspec::recorded_sha256(placed->second.row) == pyspec::recorded_sha256(owned.row));
    if (is_same || (has_versioned_launchers && parent_of(path) == "bin")) {
      install.files.erase(path);
      install.kept.push_back(&owned);
    }
  }
}

}  // namespace

WheelInstall install_wheel(std::string file_name, WheelListing listing, const scanner::Environment& environment,
                           const scanner::Distribution& installed, const std::vector<bool>& is_shared) {
  const std::string python = prefix_python();
  const resolver::InstallFolders folders{std::string(parent_of(installed.info_path)),
                                         headers_folder(environment, installed)};
  WheelInstall install{.file_name = std::move(file_name), .info_path = join_path(folders.site, listing.dist_info)};
  for (ListedMember& member : listing.members) {
    std::string path = folders.path_of(member.file);
    if (!scanner::is_cached_bytecode(path) && !is_old_launcher(member.file, listing.entry_points)) {
      auto text = member.script ? std::optional(script_for(member, python)) : std::nullopt;
      install.files[std::move(path)] = {std::move(member.file.row), std::move(member.content), std::move(text)};
    }
  }
  for (const pyspec::EntryPoint& entry_point : listing.entry_points) {
    install.files["bin/" + entry_point.name] = {.text = pyspec::launcher_script(entry_point, python)};
  }
  keep_what_the_installer_chose(install, environment, installed, is_shared);
  return install;
}

}  // namespace cswbuild::contents
