#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"
#include "cluster/site/site.h"
#include "support/error.h"

namespace cswbuild::cli {

/// What one source says of one option.
struct Assignment {
  const Option* option = nullptr;
  std::vector<std::string> values;  ///< Exactly one, unless the option is a list.
  std::string source;               ///< For messages: "`--jobs`", "`CSWBUILD_JOBS`". Empty for a default.
};

using Assignments = std::vector<Assignment>;

/// The value of each option, and where it came from. A name that is not in the table is a bug, and throws.
class Settings {
 public:
  /// `sources` are strongest first, from the flags on, and the defaults follow them. The strongest that sets an option
  /// sets all of it: lists are not merged. A value that does not suit its option is a usage error.
  explicit Settings(std::vector<Assignments> sources);

  [[nodiscard]] bool enabled(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> number(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] const std::vector<std::string>& list(std::string_view name) const;
  [[nodiscard]] const std::string& source(std::string_view name) const;

  /// These settings, with another value for one option.
  [[nodiscard]] Settings with(std::string_view name, std::string value, std::string source) const;

  /// These settings, with one option unset.
  [[nodiscard]] Settings without(std::string_view name) const;

  /// These settings, with one option as strong as if the command line had it.
  [[nodiscard]] Settings as_if_flag(std::string_view name) const;

  [[nodiscard]] bool is_flag(std::string_view name) const { return at(name).rank == 0; }
  [[nodiscard]] bool is_default(std::string_view name) const { return at(name).rank >= default_rank_; }

  /// Whether a stronger source set `name` than set `other`.
  [[nodiscard]] bool outranks(std::string_view name, std::string_view other) const;

  /// What Cerebras's files say. Its `files` begin with cswbuild's own.
  [[nodiscard]] const cluster::Site& site() const { return site_; }
  void set_site(cluster::Site site) { site_ = std::move(site); }

 private:
  struct Setting {
    Assignment assignment;
    std::size_t rank = 0;  ///< Lower is stronger.
  };

  [[nodiscard]] const Setting& at(std::string_view name) const { return settings_.at(name); }

  std::map<std::string_view, Setting> settings_;
  std::size_t default_rank_;
  cluster::Site site_;
};

/// Calls `action`, and puts `source` in front of the error that it may throw.
template <class Action>
auto attributed_to(const std::string& source, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw source.empty() ? error : error.within(source);
  }
}

/// What `convert` makes of each value of a setting. Its errors name the setting's source.
template <class Convert>
auto each_of(const Settings& settings, std::string_view name, Convert convert) {
  std::vector<decltype(convert(std::string()))> results;
  for (const std::string& value : settings.list(name)) {
    results.push_back(attributed_to(settings.source(name), [&] { return convert(value); }));
  }
  return results;
}

template <class Convert>
auto value_of(const Settings& settings, std::string_view name, Convert convert) {
  const auto results = each_of(settings, name, convert);
  return results.empty() ? std::nullopt : std::optional(results.front());
}

}  // namespace cswbuild::cli
