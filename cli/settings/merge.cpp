#include "cli/settings/merge.h"

#include <fmt/core.h>

#include "scanner/pyvenv.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// Fills in `{user}`, and a `~/` that no shell has seen.
std::string expanded(const Option& option, std::string value) {
  if (contains(value, "{user}")) {
    const auto name = login_name();
    if (!name) {
      throw Error(Failure::usage, "`{user}` stands for the login name, and this user has none", "set `USER`");
    }
    value = replace_all(value, "{user}", option.kind == Option::Kind::repository ? to_lower(*name) : *name);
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
                fmt::format("the choices are {}", quoted_list(choices)));
  }
}

/// As uv does. Many shells start in conda's base environment, so that one says nothing of what the user means.
Assignment venv_at_hand(const Option& option) {
  const auto conda = environment_variable("CONDA_PREFIX");
  if (conda && !stat_path(fs::path(*conda) / "condabin") && environment_variable("CONDA_DEFAULT_ENV") != "base" &&
      environment_variable("MAMBA_ROOT_PREFIX") != conda) {
    return {&option, {*conda}, "`CONDA_PREFIX`"};
  }
  return scanner::is_environment(".venv") ? Assignment{&option, {".venv"}} : Assignment{&option};
}

Assignment default_of(const Option& option) {
  if (const auto value = environment_variable(std::string(option.default_variable))) {
    return {&option, {*value}, fmt::format("`{}`", option.default_variable)};
  }
  if (option.name == "venv") {
    return venv_at_hand(option);
  }
  return option.default_value.empty() ? Assignment{&option} : Assignment{&option, {std::string(option.default_value)}};
}

void take_value(Switch& setting) {
  setting.value = !setting.words.empty() && parse_boolean(setting.words.front()) == true;
}
void take_value(Number& setting) {
  setting.value = setting.words.empty() ? std::nullopt : parse_unsigned(setting.words.front());
}
void take_value(Text& setting) {
  setting.value = setting.words.empty() ? std::nullopt : std::optional(setting.words.front());
}
void take_value(List& setting) { setting.value = setting.words; }

SettingText strongest_of(const Option& option, const std::vector<Assignments>& sources) {
  for (std::size_t rank = 0; rank < sources.size(); ++rank) {
    if (const auto found = std::ranges::find(sources[rank], &option, &Assignment::option);
        found != sources[rank].end()) {
      return {found->source, found->values, rank, false};
    }
  }
  const Assignment fallback = default_of(option);
  return {fallback.source, fallback.values};
}

/// A setting keeps its `{python}` where there is no venv to ask, and is refused only if it is used.
std::string with_python(const std::string& word, const std::optional<fs::path>& venv) {
  if (!contains(word, "{python}") || !venv || !scanner::is_environment(*venv)) {
    return word;
  }
  try {
    Memo memo;
    return replace_all(word, "{python}", scanner::read_pyvenv(*venv, memo).python.text());
  } catch (const Error&) {
    return word;  // A command that reads the venv says what is wrong with it.
  }
}

}  // namespace

Settings merge_settings(const std::vector<Assignments>& sources, const std::optional<fs::path>& venv) {
  Settings settings;
  for (const Option& option : all_options()) {
    SettingText origin = strongest_of(option, sources);
    origin.words = each_of(origin, [&](const std::string& word) {
      std::string value = expanded(option, with_python(word, venv));
      check_value(option, value);
      return value;
    });
    std::visit([&](auto member) { take_value(settings.*member = {origin}); }, option.field);
  }
  return settings;
}

}  // namespace cswbuild::cli
