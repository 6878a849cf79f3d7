#include "contents/activation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "contents/prefix.h"
#include "contents/secrets.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

/// Scripts keep old values in such variables, to put them back.
bool is_bookkeeping(std::string_view name) {
  return name.starts_with('_') || name.starts_with('-') || contains(to_upper(name), "BACKUP");
}

/// The value of one shell word that has nothing to expand but the environment's path.
std::optional<std::string> plain_value(std::string_view word) {
  const bool is_quoted = word.size() > 1 && word.front() == word.back() && contains("'\"", word.substr(0, 1));
  std::string value(is_quoted ? word.substr(1, word.size() - 2) : word);
  if (is_quoted && word.front() == '\'') {
    return contains(value, "'") ? std::nullopt : std::optional(value);
  }
  for (const std::string_view spelling : {"${CONDA_PREFIX}", "$CONDA_PREFIX/"}) {
    value = replace_all(value, spelling, fmt::format("/{}{}", image_prefix, spelling.ends_with('/') ? "/" : ""));
  }
  value = value == "$CONDA_PREFIX" ? fmt::format("/{}", image_prefix) : value;
  const bool is_plain = value.find_first_of(is_quoted ? "$`\\\"" : "$`\\\"' \t;&|<>()~#") == std::string::npos;
  return is_plain ? std::optional(value) : std::nullopt;
}

int change_of_depth(std::string_view line) {
  static constexpr auto openers = std::to_array<std::string_view>({"if", "case", "for", "while", "until", "{"});
  static constexpr auto closers = std::to_array<std::string_view>({"fi", "esac", "done", "}"});
  int change = 0;
  for (const std::string_view word : split(line, " \t;()")) {
    change += static_cast<int>(std::ranges::count(openers, word) - std::ranges::count(closers, word));
  }
  return change;
}

Activation parse_variables(std::string_view text, bool is_state) {
  return read_json(text, "it", [&](const Json& json) {
    Activation activation;
    for (const auto& [name, value] :
         (is_state ? json.value("env_vars", Json::object()) : json).get<std::map<std::string, std::string>>()) {
      if (value != "***unset***") {
        activation.variables[name] = value;
      }
    }
    return activation;
  });
}

/// A value that may be a secret does not reach the memo.
Activation read_activation_file(const scanner::Environment& environment, const TreeFile& file, Memo& memo) {
  const Entry entry = environment.entry(file);
  return memo.get<Activation>("activation", entry.fingerprint, [&] {
    const std::string text = read_all(*entry.open(), MiB, fmt::format("`{}`", entry.host_path));
    Activation found;
    try {
      found = file.path.ends_with(".sh") ? parse_activation_script(text)
                                         : parse_variables(text, file.path == "conda-meta/state");
    } catch (const Error& error) {
      throw error.within(fmt::format("`{}`", entry.host_path));
    }
    Activation kept{.unknown = found.unknown};
    for (const auto& [name, value] : found.variables) {
      if (is_secret_variable(name, value) || name == "PATH") {
        kept.unknown[name];
      } else {
        kept.variables[name] = replace_all(value, environment.root.native(), fmt::format("/{}", image_prefix));
      }
    }
    return kept;
  });
}

}  // namespace

Activation parse_activation_script(std::string_view script) {
  Activation activation;
  int depth = 0;
  for (const std::string_view raw : lines(script)) {
    const std::string_view line = trim(raw.substr(0, raw.find(" #")));
    if (line.starts_with('#')) {
      continue;
    }
    const auto words = split(line, " \t;=\"'");
    for (auto word = words.begin();
         (word = std::find(word, words.end(), "export")) != words.end() && ++word != words.end();) {
      if (is_bookkeeping(*word) || contains(*word, "$")) {
        continue;
      }
      const std::string name(*word);
      const std::string start = fmt::format("export {}=", name);
      const auto value = depth == 0 && line.starts_with(start) ? plain_value(line.substr(start.size())) : std::nullopt;
      activation.variables.erase(name);
      activation.unknown.erase(name);
      value ? activation.variables.emplace(name, *value) : activation.unknown.emplace(name, "");
    }
    depth += line.starts_with("export ") || line.starts_with("echo ") ? 0 : change_of_depth(line);
  }
  return activation;
}

Activation read_activation(const scanner::Environment& environment, Memo& memo) {
  if (environment.own_python.empty()) {
    return {};
  }
  Activation all{.variables = {{"CONDA_PREFIX", fmt::format("/{}", image_prefix)}}};
  const auto add = [&](const TreeFile& file) {
    const auto [variables, unknown] = read_activation_file(environment, file, memo);
    for (const auto& [name, value] : variables) {
      all.variables[name] = value;
      all.unknown.erase(name);
    }
    for (const auto& [name, nowhere] : unknown) {
      all.variables.erase(name);
      all.unknown[name] = file.path;
    }
  };
  // In the order in which conda applies them.
  for (const auto& [folder, ending] :
       {std::pair("etc/conda/env_vars.d", ".json"), {"conda-meta", "/state"}, {"etc/conda/activate.d", ".sh"}}) {
    for (const TreeFile& file : environment.files_under(folder)) {
      if (file.path.ends_with(ending) && file.stat.kind == FileKind::regular && file.stat.size > 0) {
        add(file);
      }
    }
  }
  return all;
}

}  // namespace cswbuild::contents
