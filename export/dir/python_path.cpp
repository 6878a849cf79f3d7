#include "export/dir/python_path.h"

#include <fmt/core.h>

#include <map>

#include "contents/entries.h"
#include "contents/prefix.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

using contents::image_prefix;

/// The places of modules, as entries spell them, by their dotted names.
using ModuleMap = std::map<std::string, std::string>;

bool is_dotted_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && !name.ends_with('.') && !contains(name, "..") &&
         name.find_first_of("/\\ \n") == std::string_view::npos;
}

/// Finders hold `'name': '/path'` (setuptools, scikit-build-core) or `'name', '/path'` (editables).
ModuleMap mapped_modules(std::string_view finder) {
  const std::string prefix = fmt::format("/{}/", image_prefix);
  ModuleMap modules;
  for (std::size_t at = finder.find(prefix, 1); at != std::string_view::npos; at = finder.find(prefix, at + 1)) {
    const char quote = finder[at - 1];
    std::string_view before = trim(finder.substr(0, at - 1), " :,");
    if ((quote != '\'' && quote != '"') || !before.ends_with(quote)) {
      continue;
    }
    before.remove_suffix(1);
    const std::string_view name = before.substr(before.rfind(quote) + 1);
    const std::string_view path = finder.substr(at + 1, finder.find(quote, at) - at - 1);
    if (is_dotted_name(name)) {
      modules.emplace(name, name_of(path) == "__init__.py" ? parent_of(path) : path);
    }
  }
  return modules;
}

class PythonPathPlanner {
 public:
  PythonPathPlanner(const Entries& entries, const std::vector<std::string>& site_folders,
                    const std::vector<contents::Addition>& additions, Memo& memo)
      : entries_(entries), site_folders_(site_folders), additions_(additions), memo_(memo) {}

  PythonPath run() && {
    for (const contents::Addition& addition : additions_) {
      if (addition.kind == contents::Addition::Kind::code) {
        add_folder(addition.value.substr(1));
      }
    }
    for (const std::string& site : site_folders_) {
      const std::string folder = join_path(image_prefix, site);
      add_folder(folder);
      for (const Entry& entry : contents::entries_starting(entries_, folder + "/")) {
        if (entry.path.ends_with(".pth") && parent_of(entry.path) == folder && entry.kind == FileKind::regular &&
            entry.size <= MiB && !name_of(entry.path).starts_with('.')) {
          read_path_file(entry);
        }
      }
    }
    if (!links_.empty()) {
      python_path_.folders.push_back(links_folder_);
    }
    std::erase(uncovered_, "distutils-precedence.pth");  // Nearly every venv has it, and few loaders need it.
    if (!uncovered_.empty()) {
      report_uncovered();
    }
    return std::move(python_path_);
  }

 private:
  void add_folder(const std::string& path) {
    if (contents::has_path(entries_, path) && std::ranges::count(python_path_.folders, path) == 0) {
      python_path_.folders.push_back(path);
    }
  }

  void read_path_file(const Entry& file) {
    const std::string name(name_of(file.path));
    const std::string site(parent_of(file.path));
    bool covered = true;
    for (const std::string_view line : lines(memo_.text_of(file, MiB))) {
      if (line.starts_with("import ") || line.starts_with("import\t")) {
        // Without their `-nspkg.pth`, such packages are native namespace packages.
        covered = (name.ends_with("-nspkg.pth") || name == contents::guard_file_name ||
                   name == contents::base_hook_file_name || name == contents::included_file_name ||
                   link_finder(site, line)) &&
                  covered;
      } else if (!line.starts_with('#') && !trim(line).empty()) {
        const std::string path = join_path("/" + site, trim(line)).substr(1);
        add_folder(path);
        covered = covered && relative_to(path, image_prefix);
      }
    }
    if (!covered) {
      uncovered_.push_back(name);
    }
  }

  /// Whether the line imports an editable finder, and links do all that it does.
  bool link_finder(const std::string& site, std::string_view line) {
    const auto words = split(line, " \t;");
    const Entry* finder =
        words.size() < 2 ? nullptr : contents::find_entry(entries_, fmt::format("{}/{}.py", site, words[1]));
    if (finder == nullptr || finder->kind != FileKind::regular || finder->size > MiB) {
      return false;
    }
    const ModuleMap modules = mapped_modules(memo_.text_of(*finder, MiB));
    bool covered = !modules.empty();
    for (const auto& [name, path] : modules) {
      covered = link_module(replace_all(name, ".", "/"), path) && covered;
    }
    return covered;
  }

  bool link_module(const std::string& name, const std::string& path) {
    if (!contents::entries_starting(entries_, path + "/").empty()) {
      return add_link(name, path);
    }
    bool found = false;  // setuptools leaves out a module's suffix.
    for (const Entry& entry : contents::entries_starting(entries_, path)) {
      const std::string_view rest = std::string_view(entry.path).substr(path.size());
      const std::string_view file = name_of(entry.path);
      if ((rest.empty() || rest.starts_with('.')) && !contains(rest, "/") && contains(file, ".")) {
        found = add_link(name + std::string(file.substr(file.find('.'))), entry.path) || found;
      }
    }
    return found;
  }

  /// No link can be made inside another, or in the place of a folder of links.
  bool add_link(const std::string& name, const std::string& target) {
    for (std::string_view above = name; !above.empty(); above = parent_of(above)) {
      if (const auto link = links_.find(std::string(above)); link != links_.end()) {
        return link->second + name.substr(above.size()) == target;
      }
    }
    if (const auto below = links_.lower_bound(name + "/"); below != links_.end() && relative_to(below->first, name)) {
      return false;
    }
    links_.emplace(name, target);
    const std::string path = join_path(links_folder_, name);
    python_path_.entries.push_back(Entry::symlink(path, path_from(parent_of(path), target)));
    return true;
  }

  void report_uncovered() {
    python_path_.findings.push_back(
        {.code = Code::pth_not_run,
         .message = fmt::format("the code in {} runs only if the Python paths are in `PYTHONPATH` as a worker starts",
                                quoted_list(uncovered_)),
         .hint = "a cluster is expected to put them there"});
  }

  const Entries& entries_;
  const std::vector<std::string>& site_folders_;
  const std::vector<contents::Addition>& additions_;
  Memo& memo_;
  const std::string links_folder_ = join_path(image_prefix, editable_links_folder);
  std::map<std::string, std::string> links_;
  std::vector<std::string> uncovered_;
  PythonPath python_path_;
};

}  // namespace

PythonPath plan_python_path(const Entries& entries, const std::vector<std::string>& site_folders,
                            const std::vector<contents::Addition>& additions, Memo& memo) {
  return PythonPathPlanner(entries, site_folders, additions, memo).run();
}

}  // namespace cswbuild::exports
