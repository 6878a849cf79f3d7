#pragma once

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// A path that a `.pth` file, an egg-link or a generated module names.
struct PathMention {
  std::string_view spelling;  ///< Points into the file's text.
  std::string path;           ///< Absolute.
  char quote = 0;             ///< Around it, where it is a Python string.
};

/// Whether Python runs this file of the venv at start-up. A large `.pth` is a PyTorch checkpoint.
bool is_path_file(const Environment& environment, const TreeFile& file);

/// The paths in `text`, which is that of `file`: its path lines, and the absolute paths among its Python strings.
std::vector<PathMention> mentioned_paths(const Environment& environment, const TreeFile& file, std::string_view text);

/// Where an editable install imports from. Paths are absolute, and `project` has no link in it.
struct EditableSource {
  std::string project;
  std::string project_as_installed;   ///< As the installer spelled it.
  std::vector<std::string> roots;     ///< Folders and files that exist, sorted, none inside another.
  std::vector<std::string> missing;   ///< What it names and the disk lacks.
  std::vector<std::size_t> pointers;  ///< The files of the venv that name the roots.

  /// `path` in the spelling of `roots`.
  [[nodiscard]] std::string resolve(const std::string& path) const;
};

EditableSource find_editable_source(const Environment& environment, const Distribution& distribution, Memo& memo);

/// Whether `setup.py develop` installed it. Its `info_path` is then the link, and its egg-info lies in its source.
inline bool is_egg_link(const Distribution& distribution) { return distribution.info_path.ends_with(".egg-link"); }

}  // namespace cswbuild::scanner
