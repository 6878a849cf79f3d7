#include "cluster/job/mounts.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "support/file.h"
#include "support/path.h"
#include "support/text.h"

namespace cswbuild::cluster {
namespace {

/// Empty where the path leads nowhere.
std::string behind_links(const std::string& path) {
  std::error_code failure;
  return fs::canonical(path, failure).native();
}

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

/// The modules and regular packages directly in `folder`. A folder without `__init__.py` hides nothing.
std::set<std::string, std::less<>> importable_in(const std::string& folder) {
  std::set<std::string, std::less<>> names;
  for (const std::string& name : names_in_if_readable(folder)) {
    if (const std::string_view module = module_of_file(name); !module.empty()) {
      names.emplace(module);
    } else if (!contains(name, ".") && stat_path(fs::path(folder) / name / "__init__.py")) {
      names.insert(name);
    }
  }
  return names;
}

/// The package that holds each top-level name.
std::map<std::string_view, std::string_view> top_level_owners(const scanner::Environment& environment) {
  std::map<std::string_view, std::string_view> owners;
  for (const scanner::Distribution& distribution : environment.distributions) {
    const std::string_view site = parent_of(distribution.info_path);
    for (const scanner::OwnedFile& file : distribution.files) {
      const std::string_view path = relative_to(environment.files[file.index].path, site).value_or("");
      if (const std::string_view module = module_of_file(name_of(path)); !module.empty()) {
        owners.try_emplace(contains(path, "/") ? path.substr(0, path.find('/')) : module, distribution.name);
      }
    }
  }
  return owners;
}

}  // namespace

Findings check_python_paths(const Mounts& mounts) {
  Findings findings;
  for (const std::string& path : std::set(mounts.python_paths.begin(), mounts.python_paths.end())) {
    const std::string real = behind_links(path);
    if (real.empty()) {
      findings.push_back({.level = Level::error,
                          .code = "missing-python-path",
                          .message = fmt::format("the Python path `{}` does not exist", path),
                          .hint = "correct `--python_paths`, or `python_paths` in the params or the defaults"});
    } else if (!is_mounted(path, mounts.mount_dirs)) {
      findings.push_back({.level = Level::error,
                          .code = "unmounted-python-path",
                          .message = fmt::format("the Python path `{}`{} lies under no mount, so workers cannot see it",
                                                 path, real == path ? "" : fmt::format(", which is `{}`,", real)),
                          .hint = fmt::format("add `{}` to `--mount_dirs`", real)});
    }
  }
  return findings;
}

Findings find_shadowed_packages(const std::vector<std::string>& python_paths, const scanner::Environment& environment) {
  Findings findings;
  if (python_paths.empty()) {
    return findings;
  }
  const auto owners = top_level_owners(environment);
  for (const std::string& path : std::set(python_paths.begin(), python_paths.end())) {
    for (const std::string& name : importable_in(path)) {
      if (const auto owner = owners.find(name); owner != owners.end()) {
        findings.push_back({.code = "shadowed-package",
                            .package = std::string(owner->second),
                            .message = fmt::format("`{}` in the Python path `{}` shadows the package `{}` of the image",
                                                   name, path, owner->second),
                            .hint = "workers will import that copy: if you mean the venv's, take the path out of "
                                    "`--python_paths`"});
      }
    }
  }
  return findings;
}

}  // namespace cswbuild::cluster
