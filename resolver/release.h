#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pyspec/specifier.h"

namespace cswbuild::resolver {

/// Says of a file's name whether to keep it. A page may list tens of thousands.
using KeepFile = std::function<bool(std::string_view file_name)>;

/// One version of one project, or a range of them.
struct Release {
  std::string name;  ///< Normalised.
  std::string version;
  std::string written_name;                   ///< As the project spells it: "zope.interface".
  std::optional<pyspec::SpecifierSet> range;  ///< Where it is set, `version` is its text.

  [[nodiscard]] bool has_version(std::string_view other) const;

  /// What a wheel or a source archive is a file of, by its name. Nothing for any other file.
  static std::optional<Release> of_file(std::string_view file_name);

  /// Keeps the files of this release, for one thread. "2.7.1+cpu" is never "2.7.1".
  [[nodiscard]] KeepFile own_files() const;

  /// What an index may call the project's folder, the standard name first. Static mirrors keep the older ones.
  [[nodiscard]] std::vector<std::string> folder_names() const;
};

using Releases = std::vector<Release>;

/// A wheel or a source archive that an index or a folder offers. No field holds a control character.
struct PublishedFile {
  std::string name;
  std::string url;   ///< Without credentials. One from the cache has lost its query too, which may hold a signature.
  std::string hash;  ///< "sha256=" and hex digits, another algorithm where that is all there is, or empty.
  std::optional<std::uint64_t> size;
  std::optional<std::string> yanked;  ///< The reason, which may be empty.
  std::string requires_python;        ///< One from the cache has lost it.

  bool operator==(const PublishedFile&) const = default;
};

using PublishedFiles = std::vector<PublishedFile>;

constexpr std::string_view repacked_build_tag = "0repacked";

/// Whether a file's name says that `mirror --repack` made it. Such a wheel is no proof that a package is published.
bool is_repacked(std::string_view file_name);

/// What one place says, by normalised name. No files means "not here"; no entry means that it could not say.
using Answers = std::map<std::string, PublishedFiles>;

/// Deals out a list of many projects' files, and so answers for each of `releases`.
Answers sort_into_answers(const PublishedFiles& files, const Releases& releases);

}  // namespace cswbuild::resolver
