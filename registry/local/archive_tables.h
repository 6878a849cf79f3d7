#pragma once

#include <map>
#include <set>
#include <string>

#include "registry/image_tree.h"
#include "registry/location.h"

namespace cswbuild::registry {

/// The small files that say what an archive holds, by name.
using ArchiveTables = std::map<std::string, std::string>;

/// A Docker archive is an OCI archive with one table more.
ArchiveTables archive_tables(const Location& archive, const ImageTree& tree, const std::set<std::string>& tags);

/// "TAG", or "REPO:TAG" where the archive's location has a repository.
std::string name_in_archive(const Location& archive, const std::string& tag);

/// The one of `tags` that other tools see in an OCI archive: that in the archive's name, else the first of the user's.
std::string leading_tag(const Location& archive, const Digest& image, const std::set<std::string>& tags);

}  // namespace cswbuild::registry
