#include "pyspec/specifier.h"

#include "pyspec/lexing.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

Version without_local(Version version) {
  version.local.clear();
  return version;
}

bool shares_release_prefix(const Version& candidate, const Version& prefix, std::size_t length) {
  std::vector<std::uint64_t> padded = candidate.release;
  padded.resize(length);
  return candidate.epoch == prefix.epoch && std::equal(padded.begin(), padded.end(), prefix.release.begin());
}

// "<2" leaves out 2's own pre-releases.
bool is_below(const Version& candidate, Version bound) {
  if (!bound.pre && !bound.dev) {
    bound.dev = 0;
  }
  return candidate < bound;
}

// ">2" leaves out 2's own post-releases.
bool is_above(Version candidate, const Version& bound) {
  if (candidate.post && !bound.post && !bound.dev) {
    candidate.post.reset();
    candidate.dev.reset();
  }
  return candidate > bound;
}

}  // namespace

std::optional<Specifier> Specifier::parse(std::string_view text) {
  Specifier specifier;
  text = trim(text, white_space);
  specifier.operator_ = take_comparison(text);
  text = trim(text, white_space);
  specifier.operand_ = text;
  if (specifier.operator_.empty() || text.empty() || text.find_first_of(" \t\n\r\f\v;)") != std::string_view::npos) {
    return std::nullopt;
  }
  if (specifier.operator_ == "===") {
    return specifier;
  }
  specifier.wildcard_ = text.ends_with(".*");
  auto version = Version::parse(specifier.wildcard_ ? text.substr(0, text.size() - 2) : text);
  if (!version) {
    return std::nullopt;
  }
  const bool is_equality = specifier.operator_ == "==" || specifier.operator_ == "!=";
  const bool has_suffix = version->pre || version->post || version->dev || !version->local.empty();
  if ((specifier.wildcard_ && (!is_equality || has_suffix)) || (!version->local.empty() && !is_equality) ||
      (specifier.operator_ == "~=" && version->release.size() < 2)) {
    return std::nullopt;
  }
  specifier.version_ = std::move(*version);
  return specifier;
}

bool Specifier::equals(const Version& candidate) const {
  return wildcard_ ? shares_release_prefix(candidate, version_, version_.release.size()) : candidate == version_;
}

bool Specifier::contains(std::string_view version) const {
  if (operator_ == "===") {
    return to_lower(version) == to_lower(operand_);
  }
  const auto parsed = Version::parse(version);
  if (!parsed) {
    return false;
  }
  const Version candidate = version_.local.empty() ? without_local(*parsed) : *parsed;
  if (operator_ == "==" || operator_ == "!=") {
    return equals(candidate) == (operator_ == "==");
  }
  if (operator_ == "~=") {
    return candidate >= version_ && shares_release_prefix(candidate, version_, version_.release.size() - 1);
  }
  if (operator_ == "<") {
    return is_below(candidate, version_);
  }
  if (operator_ == ">") {
    return is_above(candidate, version_);
  }
  return operator_ == "<=" ? candidate <= version_ : candidate >= version_;
}

std::optional<SpecifierSet> SpecifierSet::parse(std::string_view text) {
  SpecifierSet set;
  for (const std::string_view part : split(text, ",")) {
    if (auto clause = Specifier::parse(part)) {
      set.clauses.push_back(std::move(*clause));
    } else if (!trim(part, white_space).empty()) {
      return std::nullopt;
    }
  }
  return set;
}

bool SpecifierSet::contains(std::string_view version) const {
  return std::ranges::all_of(clauses, [&](const Specifier& clause) { return clause.contains(version); });
}

std::string SpecifierSet::text() const {
  std::string text;
  for (const Specifier& clause : clauses) {
    text.append(text.empty() ? "" : ",").append(clause.text());
  }
  return text;
}

}  // namespace cswbuild::pyspec
