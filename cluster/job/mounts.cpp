#include "cluster/job/mounts.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "scanner/editable.h"
#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

/// For each module or package, such as "numpy" or "cerebras/modelzoo", the distribution that has it.
using ModuleOwners = std::map<std::string, std::string>;

/// Whether `path` is one of `mount_dirs` or lies under one, once the links in both are followed.
bool is_mounted(const std::string& path, const std::vector<std::string>& mount_dirs) {
  const std::string real = behind_links(path);
  return std::ranges::any_of(mount_dirs, [&](const std::string& mount_dir) {
    const std::string mount = behind_links(mount_dir);
    return mount == "/" || (!mount.empty() && relative_to(real, mount));
  });
}

/// "a" of "a.py" and of "a.abi3.so"; empty for a file that is no module.
std::string_view module_of_file(std::string_view name) {
  return name.ends_with(".py") || name.ends_with(".so") ? name.substr(0, name.find('.')) : std::string_view();
}

/// The modules and regular packages in `folder`, and in the namespace packages that are directly in it.
std::set<std::string> importable_in(const std::string& folder, bool is_namespace = false) {
  std::set<std::string> names;
  for (const std::string& name : names_in_if_readable(folder)) {
    if (const std::string_view module = module_of_file(name); !module.empty()) {
      names.emplace(module);
    } else if (!contains(name, ".") && stat_path(fs::path(folder) / name / "__init__.py")) {
      names.insert(name);
    } else if (!contains(name, ".") && !is_namespace) {
      for (const std::string& inner : importable_in(join_path(folder, name), true)) {
        names.insert(name + "/" + inner);
      }
    }
  }
  return names;
}

/// A namespace package hides nothing of a regular one, so only one that is installed as such counts with its parts.
void add_installed_modules(const scanner::Environment& environment, const scanner::Distribution& distribution,
                           ModuleOwners& owners) {
  const std::string_view site = parent_of(distribution.info_path);
  std::set<std::string> names;
  for (const scanner::OwnedFile& file : distribution.files) {
    const std::string_view path = relative_to(environment.files[file.index].path, site).value_or("");
    if (!module_of_file(name_of(path)).empty()) {
      names.emplace(path.substr(0, std::min(path.find('/', path.find('/') + 1), path.find('.'))));
    }
  }
  for (const std::string& name : names) {
    const std::string top = name.substr(0, name.find('/'));
    owners.try_emplace(top, distribution.name);
    if (!names.contains(top + "/__init__")) {
      owners.try_emplace(name, distribution.name);
    }
  }
}

/// Whether Python could import nothing from `folder` but `names`, and what every project has at its top.
bool holds_only(const std::string& folder, std::set<std::string> names) {
  names.insert({"setup", "conftest", "noxfile", "test", "tests", "doc", "docs", "build", "examples"});
  return std::ranges::all_of(importable_in(folder),
                             [&](const std::string& name) { return names.contains(name.substr(0, name.find('/'))); });
}

/// A `.pth` file names an import root. A finder names single modules, and then their folder is one only if the workers
/// would miss nothing else of it.
void add_editable(const scanner::EditableSource& source, const std::string& name, ModuleOwners& import_roots,
                  ModuleOwners& owners) {
  std::map<std::string, std::set<std::string>> mapped;
  for (const std::string& root : source.roots) {
    if (is_folder(root) && !stat_path(fs::path(root) / "__init__.py")) {
      import_roots.try_emplace(behind_links(root), name);
      for (const std::string& module : importable_in(root)) {
        owners.try_emplace(module, name);
      }
    } else {
      const std::string module(name_of(root).substr(0, name_of(root).find('.')));
      mapped[std::string(parent_of(root))].insert(module);
      owners.try_emplace(module, name);
    }
  }
  for (const auto& [folder, modules] : mapped) {
    if (holds_only(folder, modules)) {
      import_roots.try_emplace(behind_links(folder), name);
    }
  }
}

/// One for each package that is hidden.
Findings find_shadowed_packages(const std::string& path, const ModuleOwners& owners) {
  Findings findings;
  for (const std::string& name : importable_in(path)) {
    const auto owner = owners.find(name);
    if (owner != owners.end() && std::ranges::count(findings, owner->second, &Finding::package) == 0) {
      findings.push_back({.code = Code::shadowed_package,
                          .package = owner->second,
                          .message = fmt::format("`{}` in the Python path `{}` shadows the package `{}` of the image",
                                                 replace_all(name, "/", "."), path, owner->second),
                          .hint = "workers will import that copy: if you mean the venv's, take the path out of "
                                  "`--python_paths`"});
    }
  }
  return findings;
}

}  // namespace

std::string behind_links(const std::string& path) {
  std::error_code failure;
  return fs::canonical(path, failure).native();
}

Findings check_python_paths(const std::vector<std::string>& python_paths, const std::vector<std::string>& mount_dirs) {
  Findings findings;
  for (const std::string& path : std::set(python_paths.begin(), python_paths.end())) {
    const std::string real = behind_links(path);
    if (real.empty()) {
      findings.push_back({.code = Code::missing_python_path,
                          .message = fmt::format("the Python path `{}` does not exist", path),
                          .hint = "correct `--python_paths`, or `python_paths` in the params or the defaults"});
    } else if (!is_mounted(path, mount_dirs)) {
      findings.push_back({.code = Code::unmounted_python_path,
                          .message = fmt::format("the Python path `{}`{} lies under no mount, so workers cannot see it",
                                                 path, real == path ? "" : fmt::format(", which is `{}`,", real)),
                          .hint = fmt::format("add `{}` to `--mount_dirs`", real)});
    }
  }
  return findings;
}

PathVerdict judge_python_paths(const std::vector<std::string>& python_paths, const scanner::Environment& environment,
                               const std::vector<std::string>& shipped, bool give_way, Memo& memo) {
  ModuleOwners owners;
  ModuleOwners import_roots;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (std::ranges::count(shipped, distribution.name) == 0) {
      continue;
    }
    if (distribution.editable()) {
      add_editable(scanner::find_editable_source(environment, distribution, memo), distribution.name, import_roots,
                   owners);
    } else if (!python_paths.empty()) {
      add_installed_modules(environment, distribution, owners);
    }
  }
  if (!give_way) {
    import_roots.clear();
  }
  PathVerdict verdict;
  for (const auto& [root, name] : import_roots) {
    verdict.bundled.push_back(root);
  }
  for (const std::string& path : std::set(python_paths.begin(), python_paths.end())) {
    if (const auto root = import_roots.find(behind_links(path)); root != import_roots.end()) {
      verdict.findings.push_back(
          {.code = Code::python_path_bundled,
           .package = root->second,
           .message = fmt::format("the Python path `{}` gives way to the copy that was made of this editable", path),
           .hint = "workers will not see later edits there; you can leave it out of `--python_paths`"});
    } else {
      verdict.staying.push_back(path);
      append(verdict.findings, find_shadowed_packages(path, owners));
    }
  }
  return verdict;
}

}  // namespace cswbuild::cluster
