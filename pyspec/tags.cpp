#include "pyspec/tags.h"

#include <fmt/core.h>

#include <set>

#include "pyspec/lexing.h"
#include "pyspec/name.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

// Empty where any part would be empty.
std::vector<std::string_view> split_strictly(std::string_view text, char separator) {
  std::vector<std::string_view> parts = split(text, {&separator, 1});
  if (std::ssize(parts) != std::ranges::count(text, separator) + 1) {
    parts.clear();
  }
  return parts;
}

std::vector<std::string> platform_tags(const Target& target) {
  std::vector<std::string> platforms;
  const bool is_x86 = target.machine == "x86_64" || target.machine == "i686";
  const int newest = target.glibc && target.glibc->major == 2 ? target.glibc->minor : 0;
  for (int minor = newest; minor >= (is_x86 ? 5 : 17); --minor) {
    platforms.push_back(fmt::format("manylinux_2_{}_{}", minor, target.machine));
    for (const auto& [its_minor, alias] : {std::pair{5, 1}, {12, 2010}, {17, 2014}}) {
      if (minor == its_minor) {
        platforms.push_back(fmt::format("manylinux{}_{}", alias, target.machine));
      }
    }
  }
  platforms.push_back("linux_" + target.machine);
  return platforms;
}

// "py311-none", "py3-none", "py310-none" and so on down.
std::vector<std::string> generic_python_tags(MinorVersion python) {
  std::vector<std::string> tags;
  for (int minor = python.minor; minor >= 0; --minor) {
    tags.push_back(fmt::format("py{}{}-none", python.major, minor));
    if (minor == python.minor) {
      tags.push_back(fmt::format("py{}-none", python.major));
    }
  }
  return tags;
}

// With the stable ABI, the Python tag is the oldest version that will do.
std::vector<std::string> cpython_tags(const Target& target) {
  const auto [major, minor] = target.python;
  const std::string_view threading = target.free_threaded ? "t" : "";
  std::vector<std::string> tags{fmt::format("cp{0}{1}-cp{0}{1}{2}", major, minor, threading),
                                fmt::format("cp{}{}-abi3{}", major, minor, threading),
                                fmt::format("cp{}{}-none", major, minor)};
  for (int older = minor - 1; older >= 2; --older) {
    tags.push_back(fmt::format("cp{}{}-abi3{}", major, older, threading));
  }
  return tags;
}

}  // namespace

std::vector<std::string> expand_tags(std::string_view tag_set) {
  const std::string lower = to_lower(tag_set);
  const auto fields = split_strictly(lower, '-');
  if (fields.size() != 3 || !std::ranges::all_of(lower, is_name_character)) {
    return {};
  }
  const auto pythons = split_strictly(fields[0], '.');
  if (!std::ranges::all_of(pythons, [](std::string_view python) { return is_letter(python.front()); })) {
    return {};
  }
  const auto abis = split_strictly(fields[1], '.');
  const auto platforms = split_strictly(fields[2], '.');
  if (pythons.size() * abis.size() > tag_set_limit || pythons.size() * abis.size() * platforms.size() > tag_set_limit) {
    return {};
  }
  std::vector<std::string> tags;
  for (const std::string_view python : pythons) {
    for (const std::string_view abi : abis) {
      for (const std::string_view platform : platforms) {
        tags.push_back(fmt::format("{}-{}-{}", python, abi, platform));
      }
    }
  }
  return tags;
}

std::optional<WheelName> WheelName::parse(std::string_view filename) {
  constexpr std::string_view extension = ".whl";
  const auto allowed = [](char c) { return is_name_character(c) || c == '+' || c == '!'; };
  if (!filename.ends_with(extension) || !std::ranges::all_of(filename, allowed)) {
    return std::nullopt;
  }
  filename.remove_suffix(extension.size());
  const auto parts = split_strictly(filename, '-');
  const bool has_build = parts.size() == 6 && is_digit(parts[2].front());
  if ((parts.size() != 5 && !has_build) || !is_valid_name(parts[0])) {
    return std::nullopt;
  }
  auto version = Version::parse(parts[1]);
  auto tags = expand_tags({parts[parts.size() - 3].begin(), filename.end()});
  if (!version || tags.empty()) {
    return std::nullopt;
  }
  return WheelName{normalise_name(parts[0]), std::move(*version), std::string(has_build ? parts[2] : ""),
                   std::move(tags)};
}

bool WheelName::has_tags(const std::vector<std::string>& others) const {
  return std::set(tags.begin(), tags.end()) == std::set(others.begin(), others.end());
}

SupportedTags::SupportedTags(const Target& target) {
  const auto add = [&](const std::vector<std::string>& pythons, const std::vector<std::string>& platforms) {
    for (const std::string& python : pythons) {
      for (const std::string& platform : platforms) {
        ranks_.insert({python + "-" + platform, ranks_.size()});
      }
    }
  };
  add(cpython_tags(target), platform_tags(target));
  add(generic_python_tags(target.python), platform_tags(target));
  add({fmt::format("cp{}{}-none", target.python.major, target.python.minor)}, {"any"});
  add(generic_python_tags(target.python), {"any"});
}

std::optional<std::size_t> SupportedTags::rank(const std::vector<std::string>& tags) const {
  std::optional<std::size_t> best;
  for (const std::string& tag : tags) {
    if (const auto found = ranks_.find(tag); found != ranks_.end()) {
      best = std::min(best.value_or(found->second), found->second);
    }
  }
  return best;
}

}  // namespace cswbuild::pyspec
