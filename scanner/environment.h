#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pyspec/metadata.h"
#include "pyspec/record.h"
#include "pyspec/script.h"
#include "pyspec/target.h"
#include "support/cache/memo.h"
#include "support/finding.h"
#include "support/walk.h"

namespace cswbuild::scanner {

/// A file that a distribution's RECORD lists and the disk has.
struct OwnedFile {
  std::size_t index = 0;  ///< In `Environment::files`.
  pyspec::RecordRow row;
};

/// What direct_url.json says of an install from a URL, a path or a repository.
struct DirectUrl {
  std::string url;  ///< Without credentials, and without a query, which may hold some.
  bool editable = false;
  std::string vcs;
  std::string commit_id;
  std::string subdirectory;
};

struct Distribution {
  std::string name;  ///< Normalised.
  pyspec::Metadata metadata;
  std::string info_path;  ///< Its dist-info, egg-info or egg, relative to the venv.
  std::string installer;
  std::vector<std::string> tags;
  std::vector<pyspec::EntryPoint> entry_points;
  std::optional<DirectUrl> direct_url;
  std::vector<OwnedFile> files;      ///< Sorted by index, each once. All in its dist-info is here, listed or not.
  std::vector<std::string> missing;  ///< What RECORD lists and the venv lacks, as RECORD spells it.

  [[nodiscard]] bool editable() const { return direct_url && direct_url->editable; }
};

/// A venv as it is on disk.
struct Environment {
  fs::path root;  ///< Absolute, with no link in it.
  pyspec::MinorVersion python;
  fs::path home;  ///< The folder of the base interpreter, from pyvenv.cfg.
  bool system_site_packages = false;
  std::vector<std::string> site_folders;  ///< Relative to the root, each once: "lib/python3.11/site-packages".

  /// Regular files and links, sorted by path, relative to the root. A link that stays in the venv is relative. One
  /// that leaves it, other than the interpreter's, is listed as what it leads to.
  std::vector<TreeFile> files;
  std::vector<Distribution> distributions;  ///< Sorted by name.
  std::vector<std::size_t> unowned;         ///< Files that no distribution lists, other than bytecode.
  std::vector<std::string> empty_folders;
  Findings findings;

  /// One of `files`, to be read or shipped as `path`. Its fingerprint is the one that a memo knows it by.
  [[nodiscard]] Entry entry(const TreeFile& file, std::string path = {}) const;

  /// Those of `files` that are in `folder`, at any depth.
  [[nodiscard]] std::span<const TreeFile> files_under(std::string_view folder) const;

  [[nodiscard]] std::size_t index_of(const TreeFile& file) const { return &file - files.data(); }
};

/// Whether a path is in a `__pycache__`. Such a file is neither owned nor unowned.
bool is_cached_bytecode(std::string_view path);

/// Whether a path is `bin/python` or one of its other names.
bool is_interpreter(std::string_view path);

/// Reads a venv without running anything, and opens no file that `memo` knows.
Environment scan(const fs::path& venv, Memo& memo, unsigned jobs);

}  // namespace cswbuild::scanner
