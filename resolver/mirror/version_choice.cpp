#include "resolver/mirror/version_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "pyspec/tags.h"
#include "pyspec/version.h"

namespace cswbuild::resolver {
namespace {

/// As pip does, it passes over a `Requires-Python` that is malformed.
bool admits_python(const PublishedFile& file, const pyspec::Target& target) {
  const auto pythons = pyspec::SpecifierSet::parse(file.requires_python);
  return !pythons || pythons->contains(fmt::format("{}.{}", target.python.text(), target.python_patch));
}

std::set<pyspec::Version> versions_with_wheels(const PublishedFiles& files, const pyspec::Target& target) {
  const pyspec::SupportedTags supported(target);
  std::set<pyspec::Version> versions;
  for (const PublishedFile& file : files) {
    const auto wheel = file.yanked ? std::nullopt : pyspec::WheelName::parse(file.name);
    if (wheel && supported.rank(wheel->tags) && admits_python(file, target)) {
      versions.insert(wheel->version);
    }
  }
  return versions;
}

}  // namespace

std::optional<std::string> choose_version(const PublishedFiles& files, const std::vector<pyspec::Target>& targets,
                                          const Releases& constraints) {
  std::map<pyspec::Version, std::size_t> served;
  for (const pyspec::Target& target : targets) {
    for (const pyspec::Version& version : versions_with_wheels(files, target)) {
      if (&target == &targets.front() || served.contains(version)) {
        ++served[version];
      }
    }
  }
  std::optional<std::string> best;
  std::tuple<bool, std::size_t> best_merit;
  for (const auto& [version, count] : served) {
    const std::string text = version.text();
    const std::tuple merit(!version.pre && !version.dev, count);
    if (merit >= best_merit &&
        std::ranges::all_of(constraints, [&](const Release& allowed) { return allowed.has_version(text); })) {
      best = text;
      best_merit = merit;
    }
  }
  return best;
}

}  // namespace cswbuild::resolver
