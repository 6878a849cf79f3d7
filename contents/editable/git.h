#pragma once

#include "support/cache/memo.h"

namespace cswbuild::contents {

// Git's files are read directly, since git may be absent or may refuse a folder that another user owns.
// The user's own `core.excludesFile` is not read: the digest must not depend on who builds.

/// The ignore rules in force in one folder. Paths are absolute.
class IgnoreRules {
 public:
  /// Adds the text of a `.gitignore` in `folder`. Later rules win.
  void add(const std::string& folder, std::string_view text);
  void add_file(const std::string& folder, const std::string& path, Memo& memo);

  /// Whether the rules name this very path. Its folders are the caller's to ask about.
  [[nodiscard]] bool match(std::string_view path, bool is_folder) const;

 private:
  struct Rule {
    std::string folder;
    std::vector<std::string> parts;
    bool negated = false;
    bool anchored = false;
    bool folders_only = false;
  };
  std::vector<Rule> rules_;
};

/// The paths in a git index of version 2, 3 or 4. A damaged one is an error.
std::vector<std::string> parse_git_index(std::string_view bytes, std::size_t hash_size);

/// What a work tree's `.git` says.
struct Checkout {
  IgnoreRules rules;                 ///< From `info/exclude`.
  std::vector<std::string> tracked;  ///< Absolute and sorted.

  static Checkout read(const std::string& folder, Memo& memo);

  /// Whether this file, or any file in this folder, is tracked.
  [[nodiscard]] bool tracks(const std::string& path) const;
};

}  // namespace cswbuild::contents
