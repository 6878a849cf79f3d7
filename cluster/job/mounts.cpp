#include "cluster/job/mounts.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "scanner/modules.h"
#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

/// For each module or package, such as "numpy" or "cerebras/modelzoo", the distribution that has it.
using ModuleOwners = std::map<std::string, std::string>;

/// A namespace package hides nothing of a regular one, so only one that is installed as such counts with its parts.
void add_modules(const std::set<std::string>& modules, const std::string& distribution, ModuleOwners& owners) {
  for (const std::string& name : modules) {
    owners.try_emplace(name.substr(0, name.find('/')), distribution);
    owners.try_emplace(name, distribution);
  }
}

/// Whether Python could import nothing from `folder` but `names`, and what every project has at its top.
bool holds_only(const std::string& folder, std::set<std::string> names) {
  names.insert({"setup", "conftest", "noxfile", "test", "tests", "doc", "docs", "build", "examples"});
  return std::ranges::all_of(scanner::modules_in(folder),
                             [&](const std::string& name) { return names.contains(name.substr(0, name.find('/'))); });
}

/// A `.pth` file names an import root. A finder names single modules, and then their folder is one only if the workers
/// would miss nothing else of it.
void add_editable(const scanner::EditableSource& source, const std::string& name, ModuleOwners& import_roots,
                  ModuleOwners& owners) {
  std::map<std::string, std::set<std::string>> mapped;
  for (const std::string& root : source.roots) {
    if (scanner::is_import_root(root)) {
      import_roots.try_emplace(behind_links(root), name);
    } else {
      mapped[std::string(parent_of(root))].emplace(name_of(root).substr(0, name_of(root).find('.')));
    }
  }
  for (const std::string& module : scanner::modules_of(source)) {
    owners.try_emplace(module, name);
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
  for (const std::string& name : scanner::modules_in(path)) {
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

/// Whether a line of `script` is an import statement that names `module` first.
bool imports(std::string_view script, std::string_view module) {
  return std::ranges::any_of(lines(script), [&](std::string_view line) {
    const auto words = split(line, " \t,");
    const auto is_module = [&](std::string_view word) { return word.substr(0, word.find('.')) == module; };
    return words.size() > 1 &&
           (words[0] == "from" ? is_module(words[1]) : words[0] == "import" && std::ranges::any_of(words, is_module));
  });
}

}  // namespace

bool is_mounted(const std::string& path, const std::vector<std::string>& mount_dirs) {
  const std::string real = behind_links(path);
  return std::ranges::any_of(mount_dirs, [&](const std::string& mount_dir) {
    const std::string mount = behind_links(mount_dir);
    return mount == "/" || (!mount.empty() && relative_to(real, mount));
  });
}

Findings check_own_modules(const fs::path& script, const std::vector<std::string>& reached) {
  const std::string folder(parent_of(behind_links(script)));
  const auto stat = stat_file(script);
  if (!stat || stat->size > 4 * MiB || is_mounted(folder, reached)) {
    return {};
  }
  const std::string text = read_file(script, 4 * MiB);
  std::vector<std::string> modules;
  std::ranges::copy_if(scanner::modules_in(folder), std::back_inserter(modules),
                       [&](const std::string& module) { return imports(text, module.substr(0, module.find('/'))); });
  if (modules.empty()) {
    return {};
  }
  return {{.code = Code::missing_code,
           .level = Level::warning,
           .message = fmt::format("`{}` imports {} from its own folder, which is on no mount and not in the image",
                                  script.native(), quoted_list(modules)),
           .hint = fmt::format("if the loader is there, give `--include {}`", shell_word(folder))}};
}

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
                               const std::vector<std::string>& shipped, const std::vector<std::string>& included,
                               bool give_way, Memo& memo) {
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
      add_modules(scanner::modules_of(environment, distribution), distribution.name, owners);
    }
  }
  if (!give_way) {
    import_roots.clear();
  }
  for (const std::string& folder : included) {
    import_roots.try_emplace(behind_links(folder));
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
           .message = fmt::format("the Python path `{}` gives way to the copy that was made {}", path,
                                  root->second.empty() ? "for `--include`" : "of this editable"),
           .hint = "workers will not see later edits there; you can leave it out of `--python_paths`"});
    } else {
      verdict.staying.push_back(path);
      append(verdict.findings, find_shadowed_packages(path, owners));
    }
  }
  return verdict;
}

}  // namespace cswbuild::cluster
