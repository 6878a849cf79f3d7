#include "cli/settings/settings.h"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>

#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

std::string login_name() {
  passwd user{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  ::getpwuid_r(::getuid(), &user, strings.data(), strings.size(), &found);
  if (found != nullptr) {
    return user.pw_name;
  }
  for (const char* variable : {"USER", "LOGNAME"}) {
    if (const auto name = environment_variable(variable)) {
      return *name;
    }
  }
  throw Error(Failure::usage, "`{user}` stands for the login name, and this user has none", "set `USER`");
}

/// Fills in `{user}`, and a `~/` that no shell has seen.
std::string expanded(const Option& option, std::string value) {
  if (contains(value, "{user}")) {
    value =
        replace_all(value, "{user}", option.kind == Option::Kind::repository ? to_lower(login_name()) : login_name());
  }
  const bool is_place = option.name == "output" || option.name == "base" || option.name == "image";
  const std::size_t path_start = is_place ? value.find(':') + 1 : 0;
  if (value.compare(path_start, 2, "~/") == 0) {
    value.replace(path_start, 1, home_directory().value_or("~").native());
  }
  return value;
}

void check_value(const Option& option, const std::string& value) {
  if (option.kind == Option::Kind::boolean && !parse_boolean(value)) {
    throw Error(Failure::usage, fmt::format("`{}` is neither true nor false", value), "write `true` or `false`");
  }
  if (option.kind == Option::Kind::number) {
    const auto number = parse_unsigned(value);
    if (!number || *number < option.least || *number > option.most) {
      throw Error(Failure::usage,
                  fmt::format("`{}` is not a whole number from {} to {}", value, option.least, option.most),
                  "give a number in that range, in digits alone");
    }
  }
  if (!option.choices.empty() && std::ranges::count(option.choices, value) == 0) {
    const std::vector<std::string> choices(option.choices.begin(), option.choices.end());
    throw Error(Failure::usage, fmt::format("`{}` is not a choice", value),
                fmt::format("the choices are {}", quoted_list(choices, choices.size())));
  }
}

Assignment default_of(const Option& option) {
  if (const auto value = environment_variable(std::string(option.default_variable))) {
    return {&option, {*value}, fmt::format("`{}`", option.default_variable)};
  }
  return option.default_value.empty() ? Assignment{&option} : Assignment{&option, {std::string(option.default_value)}};
}

}  // namespace

Settings::Settings(std::vector<Assignments> sources) : default_rank_(sources.size()) {
  Assignments& defaults = sources.emplace_back();
  std::ranges::transform(all_options(), std::back_inserter(defaults), default_of);
  for (std::size_t rank = 0; rank < sources.size(); ++rank) {
    for (const Assignment& assignment : sources[rank]) {
      settings_.try_emplace(assignment.option->name, Setting{assignment, rank});
    }
  }
  for (auto& [name, setting] : settings_) {
    Assignment& assignment = setting.assignment;
    for (std::string& value : assignment.values) {
      attributed_to(assignment.source, [&] {
        value = expanded(*assignment.option, value);
        check_value(*assignment.option, value);
      });
    }
  }
}

bool Settings::enabled(std::string_view name) const { return parse_boolean(text(name).value_or("")).value_or(false); }

std::optional<std::uint64_t> Settings::number(std::string_view name) const {
  return parse_unsigned(text(name).value_or(""));
}

std::optional<std::string> Settings::text(std::string_view name) const {
  return list(name).empty() ? std::nullopt : std::optional(list(name).front());
}

const std::vector<std::string>& Settings::list(std::string_view name) const { return at(name).assignment.values; }

const std::string& Settings::source(std::string_view name) const { return at(name).assignment.source; }

Settings Settings::with(std::string_view name, std::string value, std::string source) const {
  Settings changed = *this;
  changed.settings_.at(name).assignment = {find_option(name), {std::move(value)}, std::move(source)};
  return changed;
}

Settings Settings::without(std::string_view name) const {
  Settings changed = *this;
  changed.settings_.at(name) = {{find_option(name)}, SIZE_MAX};
  return changed;
}

Settings Settings::as_if_flag(std::string_view name) const {
  Settings changed = *this;
  changed.settings_.at(name).rank = 0;
  return changed;
}

bool Settings::outranks(std::string_view name, std::string_view other) const { return at(name).rank < at(other).rank; }

}  // namespace cswbuild::cli
