#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cli/settings/settings.h"

namespace cswbuild::cli {

/// A heading of the help, and the unit in which commands take options.
enum class Group {
  launch,
  job,
  always,
  worker,
  exec,
  analyze,
  base,
  image,
  additions,
  rehearsal,
  destination,
  tags,
  connection,
  indexes,
  mirror,
  difference,
  restoring,
  work,
  cache,
  pruning,
  queue,
  dry_run,
  config,
  output
};

std::string_view heading_of(Group group);

/// What completion offers for a value. Each is a word, `DIR`, `DIR,DIR`, `FILE`, or a prefix and a path: `oci:DIR`.
/// Any other in capitals stands for what only the user knows.
using Forms = std::vector<std::string_view>;

/// The ways to name an image in a layout or an archive, and then `others`.
Forms image_forms(const Forms& others = {});

/// One setting. Its flag, its variable, its YAML key, its help, its manual entry and its completion come from this.
struct Option {
  enum class Kind {
    boolean,
    number,
    text,
    list,
    repository,  ///< Text in which `{user}` is lower case, as registries demand.
  };

  std::string_view name;
  char short_flag = '\0';
  std::variant<Switch Settings::*, Number Settings::*, Text Settings::*, List Settings::*> field;
  Kind kind = static_cast<Kind>(field.index());
  std::string_view value_name;
  std::string_view help;
  std::string_view default_variable;  ///< Another tool's variable that gives the default.
  std::string_view default_value;
  std::string_view default_note;  ///< Describes a default that is worked out when it is needed.
  std::vector<std::string_view> choices;
  Forms forms;              ///< Where neither `choices` nor `value_name` says enough.
  std::uint64_t least = 1;  ///< These two bound a number.
  std::uint64_t most = 1024;
  Group group = Group::output;
  bool follows_file = false;  ///< Whether a relative path in a settings file starts from that file's folder.

  [[nodiscard]] const SettingText& in(const Settings& settings) const;

  /// "--cache-dir".
  [[nodiscard]] std::string flag() const;

  /// What switches a boolean off: "--no-offline" for "--offline", and "--cache" for "--no-cache".
  [[nodiscard]] std::string opposite_flag() const;

  /// "CSWBUILD_CACHE_DIR".
  [[nodiscard]] std::string variable() const;

  /// "DIR", or "gzip|zstd".
  [[nodiscard]] std::string shown_value() const;

  /// "$SOURCE_DATE_EPOCH, else 946684800". Empty if there is none.
  [[nodiscard]] std::string shown_default() const;
};

/// What one source says of one option.
struct Assignment {
  const Option* option = nullptr;
  std::vector<std::string> values;  ///< Exactly one, unless the option is a list.
  std::string source;               ///< For messages: "`--jobs`", "`CSWBUILD_JOBS`". Empty for a default.
  fs::path file;                    ///< Empty unless a settings file says it.
};

using Assignments = std::vector<Assignment>;

const std::vector<Option>& all_options();

/// Null if there is none of this name.
const Option* find_option(std::string_view name);

/// What to tell a user who wrote `name`, which no option has. `prefix` is what stands before a name there.
std::string hint_for_unknown_option(std::string_view name, std::string_view prefix);

}  // namespace cswbuild::cli
