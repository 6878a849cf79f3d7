#include "contents/scaffolding.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "contents/restored.h"
#include "contents/worker_report.h"
#include "pyspec/startup.h"
#include "scanner/editable.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view site_hook_source =
#include "embedded/site_hook.py.inc"
    ;
constexpr std::string_view home_hook_source =
#include "embedded/home_hook.py.inc"
    ;

/// A `.pth` file runs only single lines that start with `import`. A JSON string is a Python string too.
std::string site_hook(std::string_view call, std::string_view source = site_hook_source) {
  return fmt::format("import sys; exec({}, {{}})\n", to_text(fmt::format("{}{}\n", source, call)));
}

/// In ASCII, since Python reads a `.pth` file in the locale's encoding.
std::string python_literal(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

std::string guard_hooks(const BasePython& base) {
  return site_hook(fmt::format("put_last({})", python_literal(base.python_path))) +
         site_hook(fmt::format("settle_in({})", python_literal(base.home)), home_hook_source) + image_report_line();
}

std::string base_site_hook(const PrefixLayout& layout, const BasePython& base) {
  Json folders = Json::array();
  for (const std::string& site : layout.site_folders) {
    folders.push_back(fmt::format("/{}/{}", image_prefix, site));
  }
  return site_hook(fmt::format("put_first({}, {})", python_literal(folders), python_literal(base.python_path)));
}

std::string pyvenv_cfg(const PrefixLayout& layout, const BasePython& base) {
  return fmt::format("home = {}\ninclude-system-site-packages = true\nversion = {}\n", parent_of(base.executable),
                     layout.python.text());
}

std::string activate_script() {
  return fmt::format("export VIRTUAL_ENV=/{}\nexport PATH=\"$VIRTUAL_ENV/bin${{PATH:+:$PATH}}\"\nunset PYTHONHOME\n",
                     image_prefix);
}

/// Code may look for a folder with nothing in it, but not for those that come with a venv or that installers forget.
bool may_be_needed(std::string_view empty_folder) {
  return !relative_to(empty_folder, "include") && name_of(empty_folder) != "__pycache__" &&
         name_of(empty_folder) != "site-packages" && !contains(empty_folder, ".dist-info") &&
         !contains(empty_folder, "/site-packages/~");
}

/// conda's own notes and settings, and what activates an environment by the user's own account. Any may hold a token.
bool is_condas_scaffolding(std::string_view path) {
  static constexpr auto names = std::to_array<std::string_view>(
      {".condarc", ".mambarc", ".messages.txt", "conda-meta", "condarc", "condarc.d", "etc/conda/activate.d",
       "etc/conda/deactivate.d", "etc/conda/env_vars.d", "var/cache"});
  return std::ranges::any_of(names, [&](std::string_view name) { return relative_to(path, name).has_value(); });
}

Entries venv_scaffolding(const PrefixLayout& layout, const BasePython& base) {
  return {Entry::bytes(under_prefix("pyvenv.cfg"), pyvenv_cfg(layout, base)),
          Entry::bytes(under_prefix("bin/activate"), activate_script()),
          Entry::symlink(under_prefix("bin/python"), base.executable),
          Entry::symlink(under_prefix("bin/python3"), "python"),
          Entry::symlink(under_prefix("bin/python" + layout.python.text()), "python")};
}

bool lacks_a_start_file(const scanner::Environment& environment) {
  return std::ranges::any_of(environment.files, [&](const TreeFile& file) {
    return scanner::is_path_file(environment, file) &&
           find_file(environment.files, file.path.substr(0, file.path.rfind('.')) + ".start") == nullptr;
  });
}

/// The venv's own `.pth` files import modules, such as an editable's finder, so the guard must run before them. Python
/// 3.15 runs the `import` lines of all `.pth` files before any `.start` file, so beside those the guard gets none.
Entries guard_entries(const PrefixLayout& layout, const BasePython& base) {
  Entries entries =
      startup_entries(under_prefix(layout.own_site_folder), guard_file_name, guard_hooks(base), layout.python);
  if (entries.size() > 1 && layout.has_pth_without_start_file) {
    std::erase_if(entries, [](const Entry& entry) { return name_of(entry.path) != guard_file_name; });
  }
  return entries;
}

/// Whether a new file at `path` would collide with none of the environment's files and none of `taken`.
bool is_free_path(const scanner::Environment& environment, const std::set<std::string>& taken,
                  const std::string& path) {
  for (std::string_view above = path; !above.empty(); above = parent_of(above)) {
    if (find_file(environment.files, above) != nullptr || taken.contains(std::string(above))) {
      return false;
    }
  }
  const auto below = taken.lower_bound(path + "/");
  return environment.files_under(path).empty() && std::ranges::count(environment.empty_folders, path) == 0 &&
         (below == taken.end() || !relative_to(*below, path));
}

/// An inherited package's data lies beside its `lib`, as it did outside. Code also looks for it under `sys.prefix`.
Entries inherited_data_links(const scanner::Environment& environment) {
  Entries links;
  std::set<std::string> taken;
  for (const scanner::Distribution& package : environment.distributions) {
    const scanner::Graft* graft = package.is_python() ? environment.graft_of(package.info_path) : nullptr;
    for (const scanner::OwnedFile& owned :
         graft != nullptr ? std::span(package.files) : std::span<const scanner::OwnedFile>()) {
      const std::string& target = environment.files[owned.index].path;
      const std::string path(relative_to(target, graft->folder).value_or(""));
      if ((path.starts_with("share/") || path.starts_with("etc/")) && !is_condas_scaffolding(path) &&
          is_free_path(environment, taken, path)) {
        taken.insert(path);
        links.push_back(Entry::symlink(under_prefix(path), path_from(parent_of(path), target)));
      }
    }
  }
  return links;
}

}  // namespace

Entries startup_entries(std::string_view folder, std::string_view name, std::string text, pyspec::MinorVersion python) {
  Entries entries;
  for (auto& [other, content] : pyspec::start_files(name, text, python)) {
    entries.push_back(Entry::bytes(join_path(folder, other), std::move(content)));
  }
  entries.push_back(Entry::bytes(join_path(folder, name), std::move(text)));
  return entries;
}

bool is_host_scaffolding(const scanner::Environment& environment, std::string_view path) {
  static constexpr auto in_root = std::to_array<std::string_view>(
      {"pyvenv.cfg", "lib64", "pip.conf", "uv.toml", "cswbuild.yaml", ".env", "CACHEDIR.TAG", ".gitignore", ".lock"});
  static constexpr auto in_bin =
      std::to_array<std::string_view>({"activate", "Activate.ps1", "activate_this.py", "pydoc.bat"});
  const std::string_view folder = parent_of(path);
  const std::string_view name = name_of(path);
  if (is_restored_scaffolding(environment, path)) {
    return true;
  }
  if (const scanner::Graft* graft = environment.graft_of(path)) {
    return is_condas_scaffolding(held(relative_to(path, graft->folder)));
  }
  if (!environment.own_python.empty()) {
    return is_condas_scaffolding(path) || std::ranges::count(in_root, path) > 0;
  }
  if (folder.empty()) {
    return std::ranges::count(in_root, name) > 0;
  }
  if (folder == "bin") {
    return std::ranges::count(in_bin, name) > 0 || name.starts_with("activate.") || name.starts_with("deactivate.") ||
           scanner::is_interpreter(path);
  }
  if (folder == "lib") {
    return name.starts_with("libpython3") && contains(name, ".so");  // virtualenv copies it with the interpreter.
  }
  return (name.starts_with("_virtualenv.") || name.ends_with(".virtualenv") || name == ".lock") &&
         std::ranges::count(environment.site_folders, folder) > 0;
}

bool is_seed_package(std::string_view name) { return name == "pip" || name == "setuptools" || name == "wheel"; }

PrefixLayout PrefixLayout::of(const scanner::Environment& environment) {
  return {environment.python, environment.own_python, environment.site_folders.front(), environment.search_order(),
          environment.python >= pyspec::MinorVersion{3, 15} && lacks_a_start_file(environment)};
}

Entries python_scaffolding(const PrefixLayout& layout, const BasePython& base) {
  Entries entries = layout.own_python.empty() ? venv_scaffolding(layout, base) : Entries();
  append(entries, startup_entries(join_path("/", base.site_folder).substr(1), base_hook_file_name,
                                  base_site_hook(layout, base), layout.python));
  append(entries, guard_entries(layout, base));
  return entries;
}

std::string hook_functions() { return fmt::format("{}\n\n{}", site_hook_source, home_hook_source); }

Entries make_scaffolding(const scanner::Environment& environment, const BasePython& base) {
  Entries entries = python_scaffolding(PrefixLayout::of(environment), base);
  if (environment.own_python.empty() && environment.files_under("lib64").empty()) {
    entries.push_back(Entry::symlink(under_prefix("lib64"), "lib"));
  }
  append(entries, inherited_data_links(environment));
  for (const std::string& site : environment.site_folders) {
    entries.push_back(Entry::directory(under_prefix(site)));
  }
  const bool has_lib64 = !environment.files_under("lib64").empty();
  // They are here, and not with their packages, because uv makes a wheel's empty folders and pip does not.
  for (const std::string& folder : environment.empty_folders) {
    if (may_be_needed(folder) && !is_condas_scaffolding(folder) && (has_lib64 || !relative_to(folder, "lib64"))) {
      entries.push_back(Entry::directory(under_prefix(folder)));
    }
  }
  return entries;
}

}  // namespace cswbuild::contents
