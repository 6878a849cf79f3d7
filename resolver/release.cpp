#include "resolver/release.h"

#include <algorithm>
#include <array>

#include "pyspec/name.h"
#include "pyspec/tags.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

constexpr std::array<std::string_view, 6> source_archive_endings = {".tar.gz", ".zip", ".tar.bz2",
                                                                    ".tar.xz", ".tgz", ".tar"};

Release release_named(std::string_view name, std::string_view version) {
  return {.name = pyspec::normalise_name(name), .version = std::string(version), .written_name = std::string(name)};
}

/// Older archives leave the dashes in a project's name, so the version is the shortest ending that can be one.
std::optional<Release> release_of_source_archive(std::string_view stem) {
  for (auto dash = stem.rfind('-'); dash != std::string_view::npos && dash > 0; dash = stem.rfind('-', dash - 1)) {
    if (pyspec::Version::parse(stem.substr(dash + 1))) {
      return release_named(stem.substr(0, dash), stem.substr(dash + 1));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Release> Release::of_file(std::string_view file_name) {
  constexpr std::size_t name_size_limit = 512;
  if (file_name.size() > name_size_limit || contains(file_name, "/")) {
    return std::nullopt;
  }
  if (file_name.ends_with(".whl")) {
    const auto wheel = pyspec::WheelName::parse(file_name);
    return wheel ? std::optional(release_named(wheel->name, wheel->version.text())) : std::nullopt;
  }
  for (const std::string_view ending : source_archive_endings) {
    if (file_name.ends_with(ending)) {
      return release_of_source_archive(file_name.substr(0, file_name.size() - ending.size()));
    }
  }
  return std::nullopt;
}

bool Release::has_version(std::string_view other) const {
  return range ? range->contains(other) : pyspec::same_version(other, version);
}

KeepFile Release::own_files() const {
  // A page lists the dozens of wheels of each other version together, and only the first of them is parsed.
  return [release = *this, refused = std::string()](std::string_view file_name) mutable {
    const bool is_wheel = file_name.ends_with(".whl");
    if (is_wheel && !refused.empty() && file_name.starts_with(refused)) {
      return false;
    }
    const auto other = of_file(file_name);
    const bool own = other && other->name == release.name && release.has_version(other->version);
    if (is_wheel && other && !own) {
      refused = file_name.substr(0, file_name.find('-', file_name.find('-') + 1) + 1);
    }
    return own;
  };
}

std::vector<std::string> Release::folder_names() const {
  std::vector<std::string> names = {name};
  for (const std::string& spelling : {to_lower(written_name), written_name}) {
    if (pyspec::is_valid_name(spelling) && std::ranges::find(names, spelling) == names.end()) {
      names.push_back(spelling);
    }
  }
  return names;
}

bool is_repacked(std::string_view file_name) {
  const auto wheel = contains(file_name, repacked_build_tag) ? pyspec::WheelName::parse(file_name) : std::nullopt;
  return wheel && wheel->build == repacked_build_tag;
}

Answers sort_into_answers(const PublishedFiles& files, const Releases& releases) {
  Answers answers;
  std::map<std::string_view, const Release*> by_name;
  for (const Release& release : releases) {
    answers[release.name];
    by_name[release.name] = &release;
  }
  for (const PublishedFile& file : files) {
    const auto release = Release::of_file(file.name);
    const auto wanted = release ? by_name.find(release->name) : by_name.end();
    if (wanted != by_name.end() && wanted->second->has_version(held(release).version)) {
      answers[held(release).name].push_back(file);
    }
  }
  return answers;
}

}  // namespace cswbuild::resolver
