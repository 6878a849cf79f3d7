#pragma once

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// What conda-build has left room for since 2016. mamba does not record a package's own.
constexpr std::size_t usual_placeholder_size = 255;

constexpr std::uint64_t conda_record_size_limit = 128 * MiB;

/// A file as it was installed.
struct CondaFile {
  std::string path;                   ///< Relative to the environment.
  std::string hash;                   ///< As RECORD spells one, or empty.
  std::optional<std::uint64_t> size;  ///< Unset where it depends on the environment's path.
  bool names_prefix = false;
  Relocation::Mode mode = Relocation::Mode::either;
  std::uint64_t room = 0;
};

/// One file of `conda-meta`.
struct CondaRecord {
  CondaPackage package;
  std::vector<CondaFile> files;  ///< Without bytecode.
  std::string damage;            ///< Why it could not be read, if so.
};

/// As conda, mamba or pixi writes it. `site` is the environment's site folder.
CondaRecord parse_conda_record(std::string_view text, std::string_view site);

/// A record that says what the package is, and nothing of where it was installed.
std::string format_conda_record(const CondaPackage& package, const std::vector<std::string>& files);

}  // namespace cswbuild::scanner
