#include "pyspec/version.h"

#include <initializer_list>
#include <tuple>

#include "pyspec/lexing.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

// A number beyond 64 bits is left in the text, where it fails the whole version.
std::optional<std::uint64_t> take_number(std::string_view& text, std::string_view prefix = {}) {
  std::string_view rest = text;
  const auto number = take(rest, prefix) ? parse_unsigned(take_while(rest, is_digit)) : std::nullopt;
  if (number) {
    text = rest;
  }
  return number;
}

void skip_separator(std::string_view& text) { text.remove_prefix(!text.empty() && is_separator(text[0]) ? 1 : 0); }

// ".post1", "-rev_1" or "r": a spelling that starts with another must come before it.
std::optional<std::uint64_t> take_labelled(std::string_view& text, std::initializer_list<std::string_view> spellings) {
  std::string_view rest = text;
  skip_separator(rest);
  if (std::ranges::none_of(spellings, [&](std::string_view label) { return take(rest, label); })) {
    return std::nullopt;
  }
  skip_separator(rest);
  text = rest;
  return take_number(text).value_or(0);
}

std::optional<Version::PreRelease> take_pre_release(std::string_view& text) {
  if (const auto number = take_labelled(text, {"alpha", "a"})) {
    return Version::PreRelease{'a', *number};
  }
  if (const auto number = take_labelled(text, {"beta", "b"})) {
    return Version::PreRelease{'b', *number};
  }
  if (const auto number = take_labelled(text, {"rc", "c", "preview", "pre"})) {
    return Version::PreRelease{'r', *number};
  }
  return std::nullopt;
}

bool is_numeric(std::string_view part) { return std::ranges::all_of(part, is_digit); }

std::optional<std::vector<std::string>> parse_local(std::string_view text) {
  std::vector<std::string> parts;
  while (true) {
    const std::string_view part = take_while(text, is_alphanumeric);
    if (part.empty()) {
      return std::nullopt;
    }
    parts.emplace_back(part.substr(is_numeric(part) ? std::min(part.find_first_not_of('0'), part.size() - 1) : 0));
    if (text.empty()) {
      return parts;
    }
    skip_separator(text);
  }
}

std::weak_ordering compare_releases(const std::vector<std::uint64_t>& a, const std::vector<std::uint64_t>& b) {
  for (std::size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    if (const auto order = (i < a.size() ? a[i] : 0) <=> (i < b.size() ? b[i] : 0); std::is_neq(order)) {
      return order;
    }
  }
  return std::weak_ordering::equivalent;
}

// 1.0.dev1 < 1.0a1 < 1.0rc1 < 1.0 < 1.0.post1.dev1 < 1.0.post1
auto suffix_order(const Version& version) {
  const char plain_phase = version.dev && !version.post ? '0' : 'z';
  const auto pre = version.pre.value_or(Version::PreRelease{plain_phase, 0});
  return std::tuple(pre.phase, pre.number, version.post, !version.dev, version.dev);
}

// Words come before numbers, and numbers have no leading zeros.
auto local_order(std::string_view part) { return std::pair(is_numeric(part) ? part.size() : 0, part); }

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  const std::string lower = to_lower(trim(text, white_space));
  std::string_view rest = lower;
  take(rest, "v");

  Version version;
  auto number = take_number(rest);
  if (number && take(rest, "!")) {
    version.epoch = *number;
    number = take_number(rest);
  }
  for (; number; number = take_number(rest, ".")) {
    version.release.push_back(*number);
  }
  version.pre = take_pre_release(rest);
  version.post = take_number(rest, "-");
  if (!version.post) {
    version.post = take_labelled(rest, {"post", "rev", "r"});
  }
  version.dev = take_labelled(rest, {"dev"});
  if (auto local = rest.starts_with('+') ? parse_local(rest.substr(1)) : std::nullopt) {
    version.local = std::move(*local);
    rest = {};
  }
  return rest.empty() && !version.release.empty() ? std::optional(std::move(version)) : std::nullopt;
}

std::string Version::text() const {
  std::string text = epoch == 0 ? "" : std::to_string(epoch) + "!";
  for (std::size_t i = 0; i < release.size(); ++i) {
    text.append(i == 0 ? "" : ".").append(std::to_string(release[i]));
  }
  if (pre) {
    text.append(1, pre->phase).append(pre->phase == 'r' ? "c" : "").append(std::to_string(pre->number));
  }
  if (post) {
    text.append(".post").append(std::to_string(*post));
  }
  if (dev) {
    text.append(".dev").append(std::to_string(*dev));
  }
  for (std::size_t i = 0; i < local.size(); ++i) {
    text.append(i == 0 ? "+" : ".").append(local[i]);
  }
  return text;
}

std::weak_ordering Version::operator<=>(const Version& other) const {
  if (epoch != other.epoch) {
    return epoch <=> other.epoch;
  }
  if (const auto order = compare_releases(release, other.release); std::is_neq(order)) {
    return order;
  }
  if (const auto order = suffix_order(*this) <=> suffix_order(other); std::is_neq(order)) {
    return order;
  }
  return std::lexicographical_compare_three_way(
      local.begin(), local.end(), other.local.begin(), other.local.end(),
      [](std::string_view a, std::string_view b) { return local_order(a) <=> local_order(b); });
}

bool same_version(std::string_view a, std::string_view b) {
  if (a == b) {
    return true;
  }
  const auto version = Version::parse(a);
  return version && version == Version::parse(b);
}

}  // namespace cswbuild::pyspec
