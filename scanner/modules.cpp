#include "scanner/modules.h"

#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

/// "a" of "a.py" and of "a.abi3.so"; empty for a file that is no module.
std::string_view module_of_file(std::string_view name) {
  return name.ends_with(".py") || name.ends_with(".so") ? name.substr(0, name.find('.')) : std::string_view();
}

std::set<std::string> importable_in(const std::string& folder, bool is_namespace) {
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

}  // namespace

std::set<std::string> modules_in(const std::string& folder) { return importable_in(folder, false); }

bool is_import_root(const std::string& root) { return is_folder(root) && !stat_path(fs::path(root) / "__init__.py"); }

std::set<std::string> modules_of(const EditableSource& source) {
  std::set<std::string> names;
  for (const std::string& root : source.roots) {
    if (is_import_root(root)) {
      names.merge(modules_in(root));
    } else {
      names.emplace(name_of(root).substr(0, name_of(root).find('.')));
    }
  }
  return names;
}

std::set<std::string> modules_of(const Environment& environment, const Distribution& distribution) {
  const std::string_view site = parent_of(distribution.info_path);
  const auto is_package = [&](std::string_view name) {
    return find_file(environment.files, join_path(site, name) + "/__init__.py") != nullptr;
  };
  std::set<std::string> names;
  for (const OwnedFile& file : distribution.files) {
    const std::string_view path = relative_to(environment.files[file.index].path, site).value_or("");
    const std::string_view top = path.substr(0, path.find('/'));
    if (module_of_file(name_of(path)).empty() || names.contains(std::string(top))) {
      continue;
    }
    const std::string_view inner = path.substr(0, path.find('/', top.size() + 1));
    if (top == path) {
      names.emplace(module_of_file(path));
    } else if (!contains(top, ".")) {
      names.emplace(is_package(top) ? top : inner.substr(0, inner.find('.')));
    }
  }
  return names;
}

}  // namespace cswbuild::scanner
