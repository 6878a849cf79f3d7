#pragma once

#include <map>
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

/// What conda's record says of a package.
struct CondaPackage {
  std::string name;
  std::string version;
  std::string build;
  std::string subdir;
  std::string channel;  ///< Its name alone: a URL may hold a token.
  std::string license;
  std::vector<std::string> depends;  ///< By their names in conda.
};

/// Where Python finds a package.
enum class ImportedFrom : std::uint8_t { venv, python_path, path_file, user_site, parent };

/// As the report spells it: "user-site".
std::string_view place_name(ImportedFrom place);

/// "on `PYTHONPATH`".
std::string_view place_in_words(ImportedFrom place);

struct Distribution {
  std::string name;  ///< Normalised.
  pyspec::Metadata metadata;
  std::string info_path;  ///< Its dist-info, egg-info or egg, or else its conda record, relative to the venv.
  std::string installer;
  std::vector<std::string> tags;
  std::vector<pyspec::EntryPoint> entry_points;
  std::optional<DirectUrl> direct_url;
  std::vector<OwnedFile> files;       ///< Sorted by index, each once. All in its dist-info is here, listed or not.
  std::vector<std::string> missing;   ///< What RECORD lists and the venv lacks, as RECORD spells it.
  std::optional<CondaPackage> conda;  ///< Then its files are those of that record.
  ImportedFrom place = ImportedFrom::venv;

  [[nodiscard]] bool editable() const { return direct_url && direct_url->editable; }

  /// Whether pip would list it.
  [[nodiscard]] bool is_python() const { return !info_path.ends_with(".json"); }
};

/// A file in which an installer may have written the path of its environment.
struct Relocation {
  enum class Mode : std::uint8_t {
    text,
    binary,
    either,
    text_or_none,  ///< Nothing says that there is room for a change in a binary.
  };

  Mode mode = Mode::either;
  std::size_t room = 0;                ///< The longest path that a binary can take.
  std::vector<std::string> spellings;  ///< Of that path, the longest first.
  std::string folder;                  ///< Where that environment is in this one: empty, or a graft's.
};

/// Packages from outside, which the environment holds as if they were in a folder of its own.
struct Graft {
  std::string folder;     ///< Relative to the root: "inherited/parent".
  std::string source;     ///< The real folder that it stands for.
  std::string site;       ///< Among the `site_folders`.
  bool is_ahead = false;  ///< Whether Python looks there before it looks in the environment.
};

/// A venv or a conda environment, as it is on disk.
struct Environment {
  fs::path root;  ///< Absolute, with no link in it.
  pyspec::MinorVersion python;
  fs::path home;  ///< The folder of the base interpreter, from pyvenv.cfg.
  bool system_site_packages = false;
  std::string own_python;  ///< "bin/python3.11", where the interpreter and its library are among the files.
  std::vector<std::string> site_folders;  ///< Relative to the root, each once: "lib/python3.11/site-packages".

  /// Regular files and links, sorted by path, relative to the root. A link that stays in the venv is relative. One
  /// that leaves it, other than the interpreter's, is listed as what it leads to.
  std::vector<TreeFile> files;
  std::vector<Distribution> distributions;  ///< Sorted by name.
  std::vector<std::size_t> unowned;         ///< Files that no distribution lists, other than bytecode.
  std::vector<std::string> empty_folders;
  std::map<std::string, Relocation, std::less<>> relocations;  ///< By path.
  std::vector<Graft> grafts;
  Findings findings;

  /// The graft that one of its paths lies in, if any.
  [[nodiscard]] const Graft* graft_of(std::string_view path) const;

  /// Where this machine has one of its paths.
  [[nodiscard]] std::string host_path(std::string_view path) const;

  /// The reverse. Of a graft's source, only what was taken counts.
  [[nodiscard]] std::optional<std::string> path_of(std::string_view host_path) const;

  /// The `site_folders`, in the order in which Python is to search them.
  [[nodiscard]] std::vector<std::string> search_order() const;

  /// One of `files`, to be read or shipped as `path`. Its fingerprint is the one that a memo knows it by.
  [[nodiscard]] Entry entry(const TreeFile& file, std::string path = {}) const;

  /// The same in less memory, but only for as long as the environment stays where it is and keeps its `files`.
  [[nodiscard]] Entry borrowed_entry(const TreeFile& file, std::string path) const;

  /// Those of `files` that are in `folder`, at any depth.
  [[nodiscard]] std::span<const TreeFile> files_under(std::string_view folder) const;

  [[nodiscard]] std::size_t index_of(const TreeFile& file) const { return &file - files.data(); }
};

/// Whether a path is what Python or Numba keeps in a `__pycache__` and makes again by itself. Such a file is neither
/// owned nor unowned. Anything else there, such as an extension that cffi compiled, is an ordinary file.
bool is_cached_bytecode(std::string_view path);

/// Whether a path is `bin/python` or one of its other names.
bool is_interpreter(std::string_view path);

/// Whether a folder is a venv or a conda environment.
bool is_environment(const fs::path& folder);

/// Reads one without running anything, and opens no file that `memo` knows.
Environment scan(const fs::path& venv, Memo& memo, unsigned jobs);

/// The same for one folder of packages, wherever it is. The root is the prefix that it was installed in.
Environment scan_site_folder(const fs::path& folder, pyspec::MinorVersion python, Memo& memo, unsigned jobs);

}  // namespace cswbuild::scanner
