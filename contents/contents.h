#pragma once

#include <array>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "contents/prefix.h"
#include "scanner/environment.h"
#include "support/entry.h"

namespace cswbuild::contents {

class Record;

/// Entries that belong together. No path is in two bundles.
struct Bundle {
  enum class Kind {
    package,
    inherited,    ///< A package from outside the venv.
    scaffolding,  ///< What makes it a venv, and the seed packages: all that differs by installer.
    editable,     ///< One editable install with its source.
    unowned,
    added_binaries,  ///< These three are what options add from outside the venv.
    added_files,
    added_code,
  };

  Kind kind = Kind::package;
  std::vector<std::string> packages;                   ///< Normalised names, sorted.
  Entries entries;                                     ///< Sorted by path. Parent folders are implied.
  std::string name;                                    ///< Of an addition.
  std::vector<std::shared_ptr<const Record>> records;  ///< What its `RECORD` entries are made from.

  [[nodiscard]] bool is_added() const { return kind >= Kind::added_binaries; }
};

/// A file or a folder of an editable's project, which its code may read.
struct LeftOut {
  std::string package;
  std::string path;
  std::string option;  ///< The one that would ship it.
};

/// What ships of a venv, relocated to the prefix. It holds no bytecode: that is derived from the sources.
struct Contents {
  std::vector<Bundle> bundles;  ///< In the order of their kinds, then of their names. None is empty.
  Findings findings;
  std::vector<LeftOut> left_out;
  std::set<std::string> withheld;  ///< The paths of the entries that were taken out for the credentials in them.
};

/// One thing that an option adds.
struct Addition {
  enum class Kind : std::uint8_t { program, library, file, code, variable };

  Kind kind = Kind::file;
  std::string name;
  std::string value;         ///< A variable's, or where the image has the thing.
  Entries entries;           ///< With what it brought along. Bundles have them too.
  std::string program_path;  ///< That of a program that was named by its path, and so may be run by that.
};

/// As the inventory and the report spell them, in the order of the kinds.
inline constexpr std::array<std::string_view, 5> addition_kind_names{"program", "library", "file", "code", "variable"};

inline std::string_view name_of_kind(Addition::Kind kind) {
  return addition_kind_names.at(static_cast<std::size_t>(kind));
}

/// The base's Python, by absolute paths in the image.
struct BasePython {
  std::string executable;                ///< "/usr/bin/python3.11".
  std::string site_folder;               ///< One whose `.pth` files it runs.
  std::vector<std::string> python_path;  ///< The folders of the base's own `PYTHONPATH`.
  std::string home;                      ///< The base's own `HOME`, if it sets one.
};

}  // namespace cswbuild::contents
