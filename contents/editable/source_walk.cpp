#include "contents/editable/source_walk.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "contents/editable/git.h"
#include "contents/secrets.h"
#include "scanner/folder_copies.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

// An ignored folder in a package is searched for build products, unless it is larger or deeper than this.
constexpr std::size_t most_ignored_children = 1000;
constexpr int deepest_ignored_folder = 2;

/// A folder's children by name, and whether each is a folder, a link or a file. It takes no `stat` call.
using FolderChildren = std::vector<std::pair<std::string, FileKind>>;

std::optional<FolderChildren> children_of(const std::string& folder, std::size_t most) {
  FolderChildren children;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    if (children.size() == most) {
      return std::nullopt;
    }
    std::error_code gone;
    const FileKind kind = it->is_symlink(gone)     ? FileKind::symlink
                          : it->is_directory(gone) ? FileKind::directory
                                                   : FileKind::regular;
    children.emplace_back(name_of(it->path().native()), kind);
  }
  std::ranges::sort(children);
  return error ? std::nullopt : std::optional(std::move(children));
}

bool has_child(const FolderChildren& children, std::string_view name) {
  return std::ranges::binary_search(children, name, std::less<>(), &FolderChildren::value_type::first);
}

/// A venv, a conda environment, a cache or an image layout.
bool is_made_by_a_tool(const FolderChildren& children) {
  return has_child(children, "pyvenv.cfg") || has_child(children, "conda-meta") ||
         has_child(children, "CACHEDIR.TAG") || has_child(children, "oci-layout");
}

/// What building a project leaves in its source, and importing it needs.
bool is_build_product(std::string_view name) {
  return name.ends_with(".so") || contains(name, ".so.") || name.ends_with("version.py") || name == "__version__.py" ||
         name.ends_with("_pb2.py") || name.ends_with("_pb2_grpc.py");
}

bool is_image_file(const Entry& entry, Memo& memo) {
  return (entry.path.ends_with(".tar") || entry.path.ends_with(".sif")) &&
         memo.get<bool>("image-file", entry.fingerprint, [&] {
           const std::string start = File::open(entry.host_path()).read_at(0, 64);
           return start.starts_with("oci-layout") || start.starts_with("blobs/") || contains(start, "SIF_MAGIC");
         });
}

class SourceWalk {
 public:
  SourceWalk(const Placement& placement, Memo& memo, Findings& findings)
      : placement_(placement), memo_(memo), findings_(findings) {}

  SourceListing run() && {
    for (const std::string& root : placement_.source.roots) {
      if (is_folder(root)) {
        add_folder(root, scope_above(root));
      } else {
        add_file(root);
      }
    }
    keep_inner_links();
    if (!ignored_modules_.empty()) {
      warn(Code::editable_ignored_code,
           fmt::format("the image will lack {}, which git ignores", quoted_list(ignored_modules_)),
           "if the workers import such a file, track it with `git add -f`");
    }
    return {std::move(entries_), std::move(ignored_data_), std::move(ignored_)};
  }

 private:
  /// What holds for the children of one folder.
  struct Scope {
    std::shared_ptr<const Checkout> checkout = std::make_shared<Checkout>();
    std::shared_ptr<const IgnoreRules> rules = std::make_shared<IgnoreRules>();
    bool heeds_git = true;
    bool in_package = false;
    int ignored_depth = 0;
  };

  void enter(const std::string& folder, bool has_git, bool has_ignore_file, Scope& scope) {
    if (has_git) {
      scope = {.checkout = std::make_shared<Checkout>(Checkout::read(folder, memo_))};
      scope.rules = std::make_shared<IgnoreRules>(scope.checkout->rules);
    }
    if (has_ignore_file && scope.heeds_git) {
      auto rules = std::make_shared<IgnoreRules>(*scope.rules);
      rules->add_file(folder, folder + "/.gitignore", memo_);
      scope.rules = std::move(rules);
    }
  }

  /// A root that is itself ignored, as a link farm in `build` is, ships whole.
  Scope scope_above(const std::string& root) {
    std::string top = root;
    while (!top.empty() && !stat_path(top + "/.git")) {
      top = parent_of(top);
    }
    Scope scope;
    std::string folder = top.empty() ? placement_.host_folder : top;
    for (const std::string_view name : split(relative_to(root, folder).value_or(""), "/")) {
      enter(folder, folder == top, true, scope);
      folder = join_path(folder, name);
      if (scope.rules->match(folder, true) && !scope.checkout->tracks(folder)) {
        return {.heeds_git = false};
      }
    }
    return scope;
  }

  void add_folder(const std::string& folder, Scope scope) {
    const bool is_root = std::ranges::binary_search(placement_.source.roots, folder);
    const bool may_give_up = scope.ignored_depth > 0 && !scope.checkout->tracks(folder);
    const auto children = children_of(folder, may_give_up ? most_ignored_children : SIZE_MAX);
    names_seen_ += children ? children->size() : 0;
    if (!children && !may_give_up) {
      refuse_unreadable(folder);
    } else if (!children) {
      note_ignored(folder, scope);
    }
    if (!children || (!is_root && is_made_by_a_tool(*children))) {
      return;
    }
    enter(folder, has_child(*children, ".git") && scope.ignored_depth == 0, has_child(*children, ".gitignore"), scope);
    scope.in_package =
        scope.in_package || has_child(*children, "__init__.py") || (is_root && folder != placement_.source.project);
    const bool is_venv = has_child(*children, "pyvenv.cfg");
    for (const auto& [name, kind] : *children) {
      const bool is_of_venv = is_venv && (name == "bin" || name == "lib" || name == "lib64" || name == "pyvenv.cfg");
      if (name != ".git" && name != ".hg" && name != ".svn" && name != "__pycache__" && !is_of_venv) {
        add_child(join_path(folder, name), kind, scope, is_root);
      }
    }
  }

  void add_child(const std::string& path, FileKind kind, Scope scope, bool in_root) {
    const bool is_folder = kind == FileKind::directory;
    if (has_secret_name(name_of(path))) {
      if (!stat_path(path + "/pyvenv.cfg")) {
        findings_.push_back(secret_left_out(path));
      }
      return;
    }
    if (name_of(path).starts_with(".wh.")) {
      warn(Code::unshippable_file, fmt::format("`{}` is left out: in a layer its name would order a deletion", path),
           "rename it");
      return;
    }
    if (in_root && path.ends_with(".egg-info")) {
      scope = {.heeds_git = false};
    }
    const bool ignored = scope.ignored_depth > 0 || scope.rules->match(path, is_folder);
    const bool wanted = !ignored || scope.checkout->tracks(path);
    if (is_folder) {
      scope.ignored_depth += ignored ? 1 : 0;
      if (wanted || (scope.in_package && scope.ignored_depth <= deepest_ignored_folder && name_of(path) != "build")) {
        add_folder(path, scope);
      } else {
        note_ignored(path, scope);
      }
    } else if (!wanted && !is_build_product(name_of(path))) {
      note_ignored(path, scope);
    } else if (kind == FileKind::symlink) {
      add_link(path, scope);
    } else {
      add_file(path);
    }
  }

  void note_ignored(const std::string& path, const Scope& scope) {
    (!scope.in_package ? ignored_ : (path.ends_with(".py") ? ignored_modules_ : ignored_data_)).push_back(path);
  }

  bool add_file(const std::string& path) {
    const auto stat = stat_path(path);
    if (!stat || stat->kind != FileKind::regular) {
      warn(Code::unshippable_file, fmt::format("`{}` is no regular file, and is left out", path), "remove it");
      return false;
    }
    if (stat->mode != 0644 && ::access(path.c_str(), R_OK) != 0) {
      refuse_unreadable(path);
      return false;
    }
    Entry entry = Entry::file(placement_.in_image(path), path, *stat);
    if (is_secret(entry, memo_)) {
      findings_.push_back(secret_left_out(path));
      return false;
    }
    if (is_image_file(entry, memo_)) {
      return false;
    }
    entries_.push_back(std::move(entry));
    return true;
  }

  void add_link(const std::string& path, const Scope& scope) {
    std::error_code error;
    const std::string real = fs::canonical(path, error);
    const auto stat = stat_path(real);
    const auto in_project = relative_to(real, placement_.source.project);
    if (!stat) {
      warn(Code::unshippable_file, fmt::format("`{}` is a broken link, and is left out", path),
           "remove it, or restore what it leads to");
    } else if (has_secret_name(in_project.value_or(name_of(real))) || has_secret_name(name_of(parent_of(real)))) {
      findings_.push_back(secret_left_out(path));
    } else if (stat->kind != FileKind::directory) {
      if (add_file(path) && placement_.in_roots(real)) {
        inner_links_.emplace_back(entries_.size() - 1, placement_.in_image(real));
      }
    } else if (placement_.in_roots(real)) {
      entries_.push_back(link_between(placement_.in_image(path), placement_.in_image(real)));
    } else if ((in_project || holds_modules(real)) && followed_.insert(real).second) {
      const std::size_t names_outside = std::exchange(names_seen_, 0);
      add_folder(path, scope);
      copies_.count(real, std::exchange(names_seen_, names_outside));
      followed_.erase(real);
    } else {
      entries_.push_back(Entry::symlink(placement_.in_image(path), real));
      warn(Code::editable_link, fmt::format("`{}` leads to the folder `{}`, which the image will lack", path, real),
           "mount that folder on the workers at the same path if they need it");
    }
  }

  static bool holds_modules(const std::string& folder) {
    return stat_path(folder + "/__init__.py") ||
           std::ranges::any_of(children_of(folder, most_ignored_children).value_or(FolderChildren()),
                               [](const auto& child) { return child.first.ends_with(".py"); });
  }

  static Entry link_between(const std::string& path, const std::string& target) {
    return Entry::symlink(path, path_from(parent_of(path), target));
  }

  /// A link to a file was listed as a copy. It stays a link if that file ships too.
  void keep_inner_links() {
    std::set<std::string> shipped;
    for (std::size_t i = 0; i < entries_.size() && !inner_links_.empty(); ++i) {
      shipped.insert(entries_[i].path);
    }
    for (const auto& [index, target] : inner_links_) {
      if (shipped.contains(target)) {
        entries_[index] = link_between(entries_[index].path, target);
      }
    }
  }

  void warn(Code code, std::string message, std::string hint) {
    findings_.push_back({.code = code, .message = std::move(message), .hint = std::move(hint)});
  }

  void refuse_unreadable(const std::string& path) {
    warn(Code::editable_unreadable, fmt::format("cannot read `{}`", path),
         "ask its owner to make it readable, or have git ignore it");
  }

  const Placement& placement_;
  Memo& memo_;
  Findings& findings_;
  Entries entries_;
  std::vector<std::pair<std::size_t, std::string>> inner_links_;
  std::vector<std::string> ignored_modules_;
  std::vector<std::string> ignored_data_;
  std::vector<std::string> ignored_;
  std::set<std::string> followed_;  ///< The linked folders that the walk is in now.
  std::size_t names_seen_ = 0;      ///< In the innermost of them.
  scanner::FolderCopies copies_;
};

}  // namespace

std::string Placement::in_image(std::string_view path) const {
  return join_path(image_folder, trim(path.substr(host_folder.size()), "/"));
}

bool Placement::in_roots(std::string_view path) const {
  return std::ranges::any_of(source.roots,
                             [&](const std::string& root) { return relative_to(path, root).has_value(); });
}

SourceListing list_source(const Placement& placement, Memo& memo, Findings& findings) {
  return SourceWalk(placement, memo, findings).run();
}

}  // namespace cswbuild::contents
