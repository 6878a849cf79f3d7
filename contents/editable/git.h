#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/cache/memo.h"
#include "support/finding.h"
#include "support/fs/temporary.h"

namespace cswbuild::contents {

// The real git says what is ignored and what is tracked. A checkout may be a colleague's, and its configuration can
// name programs that git would run, so git is let into it only to say where its files are, and to print its settings
// and its commit. The questions themselves go to an empty repository in a temporary folder, which is given the ignore
// files and a copy of the index. That also keeps git from writing in the checkout. Each answer is remembered under all
// that it depends on, so a build with no change starts no git.

using Deadline = std::chrono::steady_clock::time_point;

/// Whether a folder has a `.git` that is a repository, or that leads to one.
bool is_checkout(const std::string& folder);

/// The nearest checkout that is this folder or holds it. Empty if there is none.
std::string checkout_holding(std::string folder);

/// What git needs to know of a checkout's repository and of the user's settings.
struct GitSettings {
  std::string folder;         ///< That of the index.
  std::string common_folder;  ///< That of `info/exclude`, which work trees share.
  std::string excludes_file;
  std::string object_format;
  std::string ignores_case;
  std::string has_sparse_index;
  std::set<std::string> included_files;  ///< Where further settings may have come from.
};

/// A checkout, or a folder that is in none and may still have `.gitignore` files. Paths are absolute and have no link
/// above their last name. Where git cannot answer, an error joins `findings`, and the answer is no.
class WorkTree {
 public:
  struct Child {
    std::string path;
    bool is_folder = false;
  };

  struct Tracked {
    std::string object;  ///< The hash by which git knows its contents, or a submodule's commit.
    bool is_submodule = false;
    bool is_skipped = false;  ///< Whether it has the `skip-worktree` flag.
  };
  using Index = std::map<std::string, Tracked, std::less<>>;

  WorkTree(std::string top, Memo& memo, Findings& findings);

  [[nodiscard]] const std::string& top() const { return top_; }

  /// Call it for a folder before asking about anything in it.
  void enter(const std::string& folder);

  /// Those that the rules ignore, be they tracked or not. It costs one process, so ask about many at once.
  std::set<std::string> ignored_among(const std::vector<Child>& children);

  /// Whether this file, or any file in this folder, is tracked.
  bool tracks(const std::string& path);

  // The answers below are for a job's record. They are not remembered, and where git cannot give one it is an `Error`.

  /// A question that git has not answered by then is such an `Error`.
  void give_up_at(Deadline deadline) { deadline_ = deadline; }

  /// The commit that is checked out.
  std::string head();

  /// All that is tracked in a folder.
  Index index_under(const std::string& folder);

  bool ignores_all(const std::vector<Child>& children);

  /// Whether `git status` shows a change to a tracked file in `folder`, but for one inside a submodule. It looks at
  /// no file that is known to be `as_tracked`. `index` is from `index_under`.
  bool differs_from(const std::string& commit, const std::string& folder, const Index& index,
                    const std::vector<Child>& as_tracked);

 private:
  [[nodiscard]] std::string path_list(const std::vector<Child>& children) const;
  void copy_index();
  std::vector<std::string> ask_ignored(const std::string& question);
  std::vector<std::string> ask_tracked();
  std::string ask(const std::vector<std::string>& arguments, std::string_view input, std::string_view index);
  const fs::path& own_repository();
  void report(const Error& error);

  std::string top_;
  Memo& memo_;
  Findings& findings_;
  std::optional<GitSettings> settings_;  ///< Unset outside a checkout.
  std::optional<Fingerprint> rules_;     ///< Of all the ignore files so far. Unset while there is none.
  std::optional<std::vector<std::string>> tracked_;
  std::unique_ptr<TemporaryDirectory> own_repository_;
  std::optional<Deadline> deadline_;
  bool has_reported_ = false;
};

}  // namespace cswbuild::contents
