#include "cli/settings/settings_file.h"

#include <fmt/core.h>

#include <set>

#include "support/fs/file.h"
#include "support/text/lexing.h"
#include "support/text/text.h"
#include "support/yaml.h"

namespace cswbuild::cli {
namespace {

constexpr std::string_view settings_shape = "write one `name: value` on each line, such as `jobs: 4`";
constexpr std::string_view quoting_hint = "put quotes around a value that starts with `{` or holds `: `";

const Option& option_of(const Yaml& pair, const fs::path& file) {
  if (pair.key.empty()) {
    throw error_at(file, pair.line, "a value has no name", settings_shape);
  }
  const std::string name = replace_all(pair.key, "_", "-");
  const Option* option = find_option(name);
  if (option == nullptr) {
    throw error_at(file, pair.line, fmt::format("there is no setting `{}`", pair.key),
                   hint_for_unknown_option(name, ""));
  }
  return *option;
}

std::string with_absolute_path(std::string_view value, const Option& option, const fs::path& file) {
  const bool names_secret = option.name == "allow" && take(value, allowed_secret_prefix);
  const bool is_name =
      value.empty() || (option.value_name.ends_with("|PATH") && !contains(value, "/") && !names_secret);
  const bool is_relative =
      (option.follows_file || names_secret) && !is_name && !value.starts_with('/') && !value.starts_with("~/");
  return std::string(names_secret ? allowed_secret_prefix : "") +
         (is_relative ? (fs::absolute(file).parent_path() / value).native() : std::string(value));
}

std::vector<std::string> values_in(const Yaml& pair, const Option& option, const fs::path& file) {
  if (pair.kind == Yaml::Kind::mapping) {
    throw error_at(file, pair.line, "a setting cannot hold a mapping",
                   option.name == "env" ? "write a list: `env: [NAME=VALUE]`" : quoting_hint);
  }
  if (pair.kind == Yaml::Kind::list && option.kind != Option::Kind::list) {
    throw error_at(file, pair.line, fmt::format("`{}` takes one value, not a list", option.name), settings_shape);
  }
  if (const auto item = std::ranges::find(pair.items, Yaml::Kind::mapping, &Yaml::kind); item != pair.items.end()) {
    throw error_at(file, item->line, "a list is never closed, or holds a mapping", quoting_hint);
  }
  std::vector<std::string> values;
  for (const std::string& text : strings_of(pair, file)) {
    const std::string_view value = trim(text);
    if (std::ranges::any_of(value, [](unsigned char c) { return c < ' '; })) {
      throw error_at(file, pair.line, "a value holds a line break or a control character", settings_shape);
    }
    if (!value.empty()) {
      values.push_back(with_absolute_path(value, option, file));
    }
  }
  return values;
}

Assignments assignments_in(const Yaml& document, const fs::path& file) {
  if (document.kind == Yaml::Kind::scalar) {
    throw error_at(file, document.line, "this is no `name: value` pair", settings_shape);
  }
  if (document.kind == Yaml::Kind::list) {
    throw error_at(file, document.line, "a list cannot stand here", settings_shape);
  }
  Assignments assignments;
  std::set<const Option*> seen;
  for (const Yaml& pair : document.items) {
    const Option& option = option_of(pair, file);
    if (!seen.insert(&option).second) {
      throw error_at(file, pair.line, fmt::format("`{}` is set twice", pair.key), "keep one of the two");
    }
    if (auto values = values_in(pair, option, file); !values.empty() || pair.kind == Yaml::Kind::list) {
      assignments.push_back(
          {&option, std::move(values), fmt::format("{}: `{}`", place_in(file, pair.line), pair.key), file});
    }
  }
  return assignments;
}

}  // namespace

Assignments parse_settings(std::string_view yaml, const fs::path& file) {
  return assignments_in(parse_yaml(yaml, file), file);
}

Assignments read_settings_file(const fs::path& file) {
  return stat_path(file) ? assignments_in(read_yaml(file, settings_size_limit), file) : Assignments{};
}

}  // namespace cswbuild::cli
