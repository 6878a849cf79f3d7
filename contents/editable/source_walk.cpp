#include "contents/editable/source_walk.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>
#include <utility>

#include "contents/editable/git.h"
#include "contents/restored.h"
#include "contents/screening.h"
#include "scanner/folder_copies.h"
#include "support/fs/path.h"
#include "support/stat_many.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

// The Cerebras client makes this folder in a job's model folder, and is writing in it while the job's packages are
// taken.
constexpr std::string_view job_logs_folder = "cerebras_logs";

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

struct FolderNames {
  std::optional<FolderChildren> children;
  std::vector<std::string> cached_extensions;  ///< cffi keeps those that it compiles in `__pycache__`.
};

FolderNames read_folder(const std::string& folder, std::size_t most) {
  FolderNames names{children_of(folder, most)};
  if (names.children && has_child(*names.children, "__pycache__")) {
    for (const std::string& name : names_in_if_readable(folder + "/__pycache__")) {
      if (name.ends_with(".so")) {
        names.cached_extensions.push_back("__pycache__/" + name);
      }
    }
  }
  return names;
}

/// A venv, a conda environment, a cache, an image layout or a folder of snapshots.
bool is_made_by_a_tool(const FolderChildren& children) {
  return has_child(children, "pyvenv.cfg") || has_child(children, "conda-meta") ||
         has_child(children, "CACHEDIR.TAG") || has_child(children, "oci-layout") ||
         has_child(children, "cswbuild-dir");
}

/// What building a project leaves in its source, and importing it needs.
bool is_build_product(std::string_view name) {
  return name.ends_with(".so") || contains(name, ".so.") || name.ends_with("version.py") || name == "__version__.py" ||
         name.ends_with("_pb2.py") || name.ends_with("_pb2_grpc.py");
}

/// What the walk needs to know of a file.
struct SourceFile {
  std::optional<FileStat> stat;
  bool is_denied = false;
};

StatAnswer stat_through_links(const std::string& path) {
  const auto stat = fresh_stat(AT_FDCWD, path.c_str(), 0);
  return {stat, stat ? 0 : errno};
}

/// A failure that says nothing about the file, as of a server, is an error: the file must not be left out for it.
SourceFile examine_file(const std::string& path, const StatAnswer& answer) {
  constexpr std::uint32_t readable_by_all = 0444;
  const auto& [stat, cause] = answer;
  if (!stat && cause == EACCES) {
    return {.is_denied = true};
  }
  if (!stat && cause != ENOENT && cause != ENOTDIR && cause != ELOOP) {
    throw Error::system("read", path, cause);
  }
  return {stat, stat && (stat->mode & readable_by_all) != readable_by_all && ::access(path.c_str(), R_OK) != 0};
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
  SourceWalk(const Placement& placement, Memo& memo, unsigned jobs, Findings& findings)
      : placement_(placement),
        memo_(memo),
        threads_(threads_for_files_in(placement.host_folder, jobs)),
        findings_(findings) {}

  SourceListing run() && {
    for (const std::string& root : placement_.source.roots) {
      if (is_folder(root)) {
        add_tree({root, root, scope_above(root)});
      } else {
        add_file(root);
      }
    }
    add_plain_files();
    keep_inner_links();
    std::ranges::sort(ignored_modules_);
    std::ranges::sort(ignored_data_);
    std::ranges::sort(ignored_);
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
    WorkTree* git = nullptr;  ///< Null where nothing counts as ignored.
    bool in_package = false;
    int ignored_depth = 0;
  };

  struct Child {
    std::string path;  ///< As it ships, through any link that the walk has followed.
    std::string real;  ///< As git knows it.
    Scope scope;
    FileKind kind = FileKind::directory;
  };

  WorkTree& work_tree_at(const std::string& top) {
    return work_trees_.try_emplace(top, top, memo_, findings_).first->second;
  }

  /// The first folder on the way down to `folder` that git ignores, and in which it tracks nothing.
  static std::optional<std::string> first_ignored(WorkTree& git, const std::string& folder) {
    std::vector<WorkTree::Child> way;
    for (const std::string_view name : split(relative_to(folder, git.top()).value_or(""), "/")) {
      const std::string above = way.empty() ? git.top() : way.back().path;
      git.enter(above);
      way.push_back({join_path(above, name), true});
    }
    for (const std::string& path : git.ignored_among(way)) {
      if (!git.tracks(path)) {
        return path;
      }
    }
    return std::nullopt;
  }

  /// Returns whether `folder` is in a restored venv that lies below the top of its `checkout`, if it has one.
  bool note_restored_files(std::string folder, const std::string& checkout) {
    for (; folder != checkout; folder = parent_of(folder)) {
      if (auto sources = restored_sources(folder)) {
        restored_.merge(*sources);
        return true;
      }
    }
    return false;
  }

  /// A project that a checkout around it ignores is no part of that checkout. A root that its own project ignores, as
  /// it does a link farm in `build`, ships whole. Code in a restored venv is no part of a checkout around that venv.
  Scope scope_above(const std::string& real_folder) {
    const std::string own = relative_to(real_folder, placement_.host_folder) ? placement_.host_folder : real_folder;
    const std::string checkout = checkout_holding(real_folder);
    const std::string top = note_restored_files(real_folder, checkout) ? "" : checkout;
    WorkTree* git = &work_tree_at(top.empty() ? own : top);
    auto ignored = first_ignored(*git, real_folder);
    if (ignored && relative_to(own, *ignored)) {
      git = &work_tree_at(own);
      ignored = first_ignored(*git, real_folder);
    }
    return {.git = ignored ? nullptr : git};
  }

  /// Goes down level by level, so that git is asked once about all the names of a level.
  void add_tree(Child top) {
    for (std::vector<Child> folders{std::move(top)}; !folders.empty();) {
      std::vector<Child> children;
      const std::vector<FolderNames> names = read_folders(folders);
      for (std::size_t i = 0; i < folders.size(); ++i) {
        append(children, list_children(folders[i], names[i]));
      }
      const std::set<std::string> ignored = ask_git(children);
      folders.clear();
      for (Child& child : children) {
        const bool is_ignored =
            child.scope.git != nullptr && (child.scope.ignored_depth > 0 || ignored.contains(child.real));
        add_child(std::move(child), is_ignored, folders);
      }
    }
  }

  static std::set<std::string> ask_git(const std::vector<Child>& children) {
    std::map<std::string, std::pair<WorkTree*, std::vector<WorkTree::Child>>> questions;
    for (const Child& child : children) {
      if (WorkTree* git = child.scope.git; git != nullptr && child.scope.ignored_depth == 0) {
        auto& [asked, paths] = questions[git->top()];
        asked = git;
        paths.push_back({child.real, child.kind == FileKind::directory});
      }
    }
    std::set<std::string> ignored;
    for (const auto& [top, question] : questions) {
      ignored.merge(question.first->ignored_among(question.second));
    }
    return ignored;
  }

  /// A restored file has shipped before, although the repository that may have tracked it is gone.
  [[nodiscard]] bool is_tracked(const Child& child) const {
    const auto below = restored_.lower_bound(child.real + "/");
    return restored_.contains(child.real) || (below != restored_.end() && relative_to(*below, child.real)) ||
           (child.scope.git != nullptr && child.scope.git->tracks(child.real));
  }

  [[nodiscard]] bool may_give_up_on(const Child& folder) const {
    return folder.scope.ignored_depth > 0 && !is_tracked(folder);
  }

  [[nodiscard]] std::vector<FolderNames> read_folders(const std::vector<Child>& folders) const {
    std::vector<std::size_t> limits;
    std::ranges::transform(folders, std::back_inserter(limits), [this](const Child& folder) {
      return may_give_up_on(folder) ? most_ignored_children : SIZE_MAX;
    });
    std::vector<FolderNames> names(folders.size());
    parallel_for(folders.size(), threads_, [&](std::size_t i) { names[i] = read_folder(folders[i].path, limits[i]); });
    return names;
  }

  std::vector<Child> list_children(const Child& folder, const FolderNames& listed) {
    Scope scope = folder.scope;
    const bool is_root = std::ranges::binary_search(placement_.source.roots, folder.path);
    const bool may_give_up = may_give_up_on(folder);
    const auto& names = listed.children;
    names_seen_ += names ? names->size() : 0;
    if (!names && !may_give_up) {
      refuse_unreadable(folder.path);
    } else if (!names) {
      note_ignored(folder.path, scope);
    }
    if (!names || (!is_root && is_made_by_a_tool(*names))) {
      return {};
    }
    if (has_child(*names, ".git") && !may_give_up && is_checkout(folder.real)) {
      scope = {.git = &work_tree_at(folder.real)};
    }
    if (has_child(*names, ".gitignore") && scope.git != nullptr) {
      scope.git->enter(folder.real);
    }
    scope.in_package =
        scope.in_package || has_child(*names, "__init__.py") || (is_root && folder.path != placement_.source.project);
    const bool is_venv = has_child(*names, "pyvenv.cfg");
    std::vector<Child> children;
    for (const auto& [name, kind] : *names) {
      const bool is_of_venv = is_venv && (name == "bin" || name == "lib" || name == "lib64" || name == "pyvenv.cfg");
      if (name == "__pycache__") {
        for (const std::string& path : listed.cached_extensions) {
          children.push_back({join_path(folder.path, path), join_path(folder.real, path), scope, FileKind::regular});
        }
      } else if (name != ".git" && name != ".hg" && name != ".svn" && name != job_logs_folder && !is_of_venv) {
        const bool is_metadata = is_root && name.ends_with(".egg-info");
        children.push_back(
            {join_path(folder.path, name), join_path(folder.real, name), is_metadata ? Scope() : scope, kind});
      }
    }
    return children;
  }

  /// A folder that is to be walked joins `folders`.
  void add_child(Child child, bool is_ignored, std::vector<Child>& folders) {
    const std::string& path = child.path;
    Scope& scope = child.scope;
    const std::string_view name = name_of(path);
    if (name.starts_with(".wh.")) {
      warn(Code::unshippable_file, fmt::format("`{}` is left out: in a layer its name would order a deletion", path),
           "rename it");
      return;
    }
    const bool wanted = !is_ignored || is_tracked(child);
    if (child.kind == FileKind::directory) {
      scope.ignored_depth += is_ignored ? 1 : 0;
      if (wanted || (scope.in_package && scope.ignored_depth <= deepest_ignored_folder && name != "build")) {
        folders.push_back(std::move(child));
      } else {
        note_ignored(path, scope);
      }
    } else if (!wanted && !is_build_product(name) && name != ".env") {
      // Code reads `.env` without naming it, so that one goes on to the screening, which tells the user of it.
      note_ignored(path, scope);
    } else if (child.kind == FileKind::symlink) {
      add_link(path, scope);
    } else {
      plain_files_.push_back(path);
    }
  }

  void note_ignored(const std::string& path, const Scope& scope) {
    (!scope.in_package ? ignored_ : (path.ends_with(".py") ? ignored_modules_ : ignored_data_)).push_back(path);
  }

  void add_plain_files() {
    const std::vector<StatAnswer> answers = stat_many(plain_files_, threads_);
    std::vector<SourceFile> files(answers.size());
    parallel_for(files.size(), threads_, [&](std::size_t i) {
      const auto& stat = answers[i].stat;
      files[i] = examine_file(
          plain_files_[i], stat && stat->kind == FileKind::symlink ? stat_through_links(plain_files_[i]) : answers[i]);
    });
    for (std::size_t i = 0; i < files.size(); ++i) {
      add_file(plain_files_[i], files[i]);
    }
  }

  bool add_file(const std::string& path) { return add_file(path, examine_file(path, stat_through_links(path))); }

  bool add_file(const std::string& path, const SourceFile& file) {
    const auto& [stat, is_denied] = file;
    if (is_denied && (!stat || stat->kind == FileKind::regular)) {
      refuse_unreadable(path);
      return false;
    }
    if (!stat || stat->kind != FileKind::regular) {
      warn(Code::unshippable_file, fmt::format("`{}` is no regular file, and is left out", path), "remove it");
      return false;
    }
    Entry entry = Entry::file(placement_.in_image(path), path, *stat);
    if (is_image_file(entry, memo_)) {
      return false;
    }
    entries_.push_back(std::move(entry));
    return true;
  }

  void add_link(const std::string& path, const Scope& scope) {
    std::error_code error;
    const std::string real = fs::canonical(path, error);
    const auto stat = examine_file(path, error ? StatAnswer{.cause = error.value()} : stat_through_links(real)).stat;
    const auto in_project = relative_to(real, placement_.source.project);
    if (!stat) {
      warn(Code::unshippable_file, fmt::format("`{}` is a broken link, and is left out", path),
           "remove it, or restore what it leads to");
    } else if (stat->kind != FileKind::directory) {
      if (add_file(path) && placement_.in_roots(real)) {
        inner_links_.emplace_back(entries_.size() - 1, placement_.in_image(real));
      }
    } else if (placement_.in_roots(real)) {
      entries_.push_back(link_between(placement_.in_image(path), placement_.in_image(real)));
    } else if ((in_project || holds_modules(real)) && !has_secret_name(name_of(real)) &&
               followed_.insert(real).second) {
      const std::size_t names_outside = std::exchange(names_seen_, 0);
      add_tree({path, real, {.git = scope_above(real).git, .in_package = scope.in_package}});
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

  /// A colleague keeps a login to themselves, and it would not ship anyway.
  void refuse_unreadable(const std::string& path) {
    if (has_secret_name(placement_.in_image(path))) {
      findings_.push_back(unreadable_login(path));
      return;
    }
    warn(Code::editable_unreadable, fmt::format("cannot read `{}`", path),
         "ask its owner to make it readable, or have git ignore it");
  }

  const Placement& placement_;
  Memo& memo_;
  unsigned threads_;
  Findings& findings_;
  std::map<std::string, WorkTree> work_trees_;
  Entries entries_;
  std::vector<std::string> plain_files_;  ///< They are to ship, and are all asked about at the end.
  std::vector<std::pair<std::size_t, std::string>> inner_links_;
  std::vector<std::string> ignored_modules_;
  std::vector<std::string> ignored_data_;
  std::vector<std::string> ignored_;
  std::set<std::string> restored_;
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

SourceListing list_source(const Placement& placement, Memo& memo, unsigned jobs, Findings& findings) {
  return SourceWalk(placement, memo, jobs, findings).run();
}

}  // namespace cswbuild::contents
