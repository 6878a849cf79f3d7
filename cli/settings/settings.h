#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"
#include "cluster/site.h"
#include "support/error.h"
#include "support/finding.h"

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
  /// `sources` are strongest first, and the defaults follow them. The strongest that sets an option sets all of it:
  /// lists are not merged. A value that does not suit its option is a usage error.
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
  cluster::Site site_;
};

/// The flags, then the variables, the user's file and the site's; and Cerebras's files beside them.
Settings load_settings(Assignments flags);

/// A boolean as the variables and files have it, passing over any of them that cannot be read.
bool is_enabled_despite_errors(std::string_view name);

/// What the `CSWBUILD_<NAME>` variables say. An empty one says nothing.
Assignments read_variables();

/// A warning for each variable that is nearly one of cswbuild's.
Findings find_misspelt_variables();

/// Takes "true", "yes", "on", "1" and their opposites, in any case.
std::optional<bool> parse_boolean(std::string_view text);

/// Calls `action`, and puts `source` in front of the error that it may throw.
template <class Action>
auto attributed_to(const std::string& source, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw source.empty() ? error : error.within(source);
  }
}

}  // namespace cswbuild::cli
