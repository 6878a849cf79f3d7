#include "resolver/wheel_choice.h"

#include <algorithm>
#include <tuple>

#include "support/text/text.h"

namespace cswbuild::resolver {

const PublishedFile* best_wheel(const PublishedFiles& files, const pyspec::Target& target,
                                const std::vector<std::string>& preferred_tags) {
  const pyspec::SupportedTags supported(target);
  const PublishedFile* best = nullptr;
  std::tuple<bool, bool, std::int64_t, std::uint64_t, std::string> best_merit;
  for (const PublishedFile& file : files) {
    const auto wheel = pyspec::WheelName::parse(file.name);
    const auto rank = wheel ? supported.rank(wheel->tags) : std::nullopt;
    if (!rank) {
      continue;
    }
    const std::string build_number = wheel->build.substr(0, wheel->build.find_first_not_of("0123456789"));
    const std::tuple merit(wheel->has_tags(preferred_tags), !file.yanked, -static_cast<std::int64_t>(*rank),
                           parse_unsigned(build_number).value_or(0), wheel->build);
    if (best == nullptr || merit > best_merit) {
      best = &file;
      best_merit = merit;
    }
  }
  return best;
}

const PublishedFile* exact_wheel(const PublishedFiles& files, const std::vector<std::string>& tags,
                                 std::string_view build) {
  const auto found = std::ranges::find_if(files, [&](const PublishedFile& file) {
    const auto wheel = pyspec::WheelName::parse(file.name);
    return wheel && wheel->build == build && wheel->has_tags(tags);
  });
  return found != files.end() ? &*found : nullptr;
}

std::vector<WheelCandidate> candidate_wheels(const PublishedFiles& files, const std::vector<std::string>& tags,
                                             const pyspec::SupportedTags& supported) {
  std::vector<WheelCandidate> candidates;
  for (const PublishedFile& file : files) {
    if (const auto wheel = pyspec::WheelName::parse(file.name)) {
      const auto rank = supported.rank(wheel->tags);
      if (rank || std::ranges::find_first_of(wheel->tags, tags) != wheel->tags.end()) {
        candidates.push_back({!wheel->has_tags(tags), rank.value_or(SIZE_MAX), &file});
      }
    }
  }
  std::ranges::sort(candidates, {}, [](const WheelCandidate& c) { return std::tie(c.has_other_tags, c.rank, c.file); });
  return candidates;
}

}  // namespace cswbuild::resolver
