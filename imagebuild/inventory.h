#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contents/contents.h"

namespace cswbuild::imagebuild {

/// For each path, its SHA-256 in hex, or the start of that.
using FileHashes = std::map<std::string, std::string>;

struct InventoryPackage {
  std::string version;
  std::string license;
  bool is_spdx = false;            ///< Whether the package gives `license` as an SPDX expression.
  std::vector<std::string> needs;  ///< The image's packages that it requires.
  FileHashes modified;             ///< The hand edits, as RECORD spells them.

  /// The SHA-256 of its RECORD in the image, followed by a line as `sha256sum` prints it for each file that RECORD does
  /// not vouch for: hand edits, and an editable's source. Empty in an image that predates it.
  std::string hash;
  std::uint64_t files = 0;  ///< These two leave out bytecode.
  std::uint64_t size = 0;

  std::map<std::string, std::string> cpu_only;  ///< How `--cpu-only` changed each file that it did.
  std::string purl;                             ///< Of one that conda installed. The others are PyPI's.
  std::string inherited_from;                   ///< The kind of place, for one from outside the venv.
  bool editable = false;
  std::optional<FileHashes> sources;  ///< An editable's, unless they are too many to list.
};

struct InventoryAddition {
  contents::Addition::Kind kind = contents::Addition::Kind::file;  ///< These three are those of a `contents::Addition`.
  std::string name;
  std::string value;
  std::string hash;  ///< The SHA-256 of a list of its files and their hashes.
  std::uint64_t files = 0;
  std::uint64_t size = 0;
  std::optional<FileHashes> sources;  ///< Of included code, unless they are too many to list.
};

struct InventoryLayer {
  std::string name;
  std::vector<std::string> packages;
};

/// What an image says of itself. It depends on nothing that the layers do not.
struct Inventory {
  std::string python;
  std::string base;  ///< The digest of its manifest, or "host".
  std::map<std::string, InventoryPackage> packages;
  std::optional<FileHashes> unowned;  ///< Unset where they are too many to list.
  std::vector<InventoryAddition> additions;
  std::optional<std::vector<std::string>> cpu_only;  ///< Set by that option: the packages that it dropped.
  std::size_t base_layers = 0;
  std::vector<InventoryLayer> layers;  ///< Those that follow the base's.

  /// From JSON, which may gain fields.
  static Inventory parse(std::string_view text);
  [[nodiscard]] std::string serialise() const;
};

pyspec::MinorVersion python_of(const Inventory& inventory);

}  // namespace cswbuild::imagebuild
