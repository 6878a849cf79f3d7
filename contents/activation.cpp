#include "contents/activation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "contents/prefix.h"
#include "contents/relocation.h"
#include "contents/secrets.h"
#include "pyspec/lexing.h"
#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view command_ends = ";&|";

bool is_variable_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) { return pyspec::is_alphanumeric(c) || c == '_'; });
}

/// Scripts keep old values in such variables, to put them back.
bool is_bookkeeping(std::string_view name) { return name.starts_with('_') || contains(to_upper(name), "BACKUP"); }

/// The value of one shell word that has nothing to expand but the environment's path.
std::optional<std::string> plain_value(std::string_view word, std::string_view prefix) {
  const bool is_quoted = word.size() > 1 && word.front() == word.back() && contains("'\"", word.substr(0, 1));
  std::string value(is_quoted ? word.substr(1, word.size() - 2) : word);
  if (is_quoted && word.front() == '\'') {
    return contains(value, "'") ? std::nullopt : std::optional(value);
  }
  for (const std::string_view spelling : {"${CONDA_PREFIX}", "$CONDA_PREFIX/"}) {
    value = replace_all(value, spelling, fmt::format("{}{}", prefix, spelling.ends_with('/') ? "/" : ""));
  }
  value = value == "$CONDA_PREFIX" ? std::string(prefix) : value;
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

ActivationStep parse_variables(std::string_view text, bool is_state) {
  return read_json(text, "it", [&](const Json& json) {
    ActivationStep step;
    for (const auto& [name, value] :
         (is_state ? json.value("env_vars", Json::object()) : json).get<std::map<std::string, std::string>>()) {
      if (value != "***unset***") {
        step.variables[name] = value;
      }
    }
    return step;
  });
}

/// A line of a script without its comment.
std::string_view code_of(std::string_view line) {
  line = trim(line.substr(0, line.find(" #")));
  return line.starts_with('#') ? std::string_view() : line;
}

/// A keyword, a pattern of a `case`, a function's head or an assignment.
bool may_precede_a_command(std::string_view word) {
  static constexpr auto keywords = std::to_array<std::string_view>({"then", "else", "do", "builtin", "command"});
  return std::ranges::count(keywords, word) > 0 || word.find_first_of("=){") != std::string_view::npos;
}

/// The words of a command that follow `export` or `declare -x`, if it is one of those.
std::vector<std::string_view> export_arguments(std::string_view command) {
  const auto words = split(command, " \t");
  auto word = std::ranges::find_if_not(words, may_precede_a_command);
  if (word != words.end() && *word != "export") {
    word = *word == "declare" || *word == "typeset" ? std::find(word, words.end(), "-x") : words.end();
  }
  return {word == words.end() ? word : std::next(word), words.end()};
}

/// The variables that one command of a line exports.
std::vector<std::string> exported_by(std::string_view command) {
  const auto words = export_arguments(command);
  if (words.empty() || words.front() == "-f" || words.front() == "-n") {
    return {};  // `-f` is for functions, and `-n` takes an export back.
  }
  std::vector<std::string> names;
  bool has_quote = false;
  for (const std::string_view word : words) {
    const std::string_view name = trim(word.substr(0, word.find('=')), "\"'");
    if (is_variable_name(name) && (!has_quote || contains(word, "="))) {
      names.emplace_back(name);
    }
    has_quote = has_quote || word.find_first_of("\"'(") != std::string_view::npos;
  }
  return names;
}

/// `folder` is the environment that `entry` belongs to, and `place` that in the image. A value that may be a secret
/// does not reach the memo.
ActivationStep read_activation_file(const Entry& entry, const std::string& folder, const std::string& place,
                                    Memo& memo) {
  return memo.get<ActivationStep>("activation", entry.fingerprint.with(place), [&] {
    const std::string path = entry.host_path();
    const std::string what = fmt::format("`{}`", path);
    const std::string text = read_all(*entry.open(), MiB, what);
    ActivationStep found;
    try {
      found = path.ends_with(".sh") ? parse_activation_script(text, place)
                                    : parse_variables(text, path.ends_with("/state"));
    } catch (const Error& error) {
      throw error.within(what);
    }
    ActivationStep kept{.unknown = found.unknown, .sources_a_script = found.sources_a_script};
    for (const auto& [name, value] : found.variables) {
      if (is_secret_variable(name, value) || name == "PATH") {
        kept.unknown.insert(name);
      } else {
        kept.variables[name] = respelt(value, {scanner::Relocation::Mode::text_or_none, 0, {folder}}, place);
      }
    }
    return kept;
  });
}

/// `graft` is that part of the environment, or empty for its own files.
void add_activation(const scanner::Environment& environment, const std::string& graft, const std::string& source,
                    Memo& memo, Activation& all) {
  // In the order in which conda applies them.
  for (const auto& [folder, ending] :
       {std::pair("etc/conda/env_vars.d", ".json"), {"conda-meta", "/state"}, {"etc/conda/activate.d", ".sh"}}) {
    for (const TreeFile& file : environment.files_under(join_path(graft, folder))) {
      const auto entry = file.path.ends_with(ending) ? Entry::on_disk(environment.host_path(file.path)) : std::nullopt;
      if (!entry || entry->size == 0) {
        continue;
      }
      const auto [variables, unknown, sources_a_script] =
          read_activation_file(*entry, source, "/" + join_path(image_prefix, graft), memo);
      for (const auto& [name, value] : variables) {
        all.variables[name] = value;
        all.unknown.erase(name);
      }
      for (const std::string& name : unknown) {
        all.variables.erase(name);
        all.unknown[name] = file.path;
      }
      if (sources_a_script) {
        all.sourcing_scripts.insert(file.path);
      }
    }
  }
}

}  // namespace

std::vector<std::string> exported_in_line(std::string_view line) {
  std::vector<std::string> names;
  for (const std::string_view command : split(code_of(line), command_ends)) {
    append(names, exported_by(command));
  }
  return names;
}

ActivationStep parse_activation_script(std::string_view script, std::string_view prefix) {
  ActivationStep step;
  const auto set = [&](const std::string& name, const std::optional<std::string>& value) {
    if (is_bookkeeping(name)) {
      return;
    }
    if (value) {
      step.variables[name] = *value;
      step.unknown.erase(name);
    } else {
      step.variables.erase(name);
      step.unknown.insert(name);
    }
  };
  int depth = 0;
  for (const std::string_view raw : lines(script)) {
    const std::string_view line = code_of(raw);
    for (const std::string_view piece : split(line, command_ends)) {
      const std::string_view command = trim(piece);
      for (const std::string& name : exported_by(command)) {
        const std::string start = fmt::format("export {}=", name);
        set(name,
            depth == 0 && line.starts_with(start) ? plain_value(line.substr(start.size()), prefix) : std::nullopt);
      }
      if (const std::string name(command.substr(0, command.find('='))); step.variables.contains(name)) {
        set(name, std::nullopt);
      }
      if (command.starts_with(". ") || command.starts_with("source ")) {
        step.sources_a_script = true;
      }
    }
    depth += line.starts_with("export ") || line.starts_with("echo ") ? 0 : change_of_depth(line);
  }
  return step;
}

Activation read_activation(const scanner::Environment& environment, Memo& memo) {
  Activation all;
  for (const scanner::Graft& graft : environment.grafts) {
    add_activation(environment, graft.folder, graft.source, memo, all);
  }
  if (!environment.own_python.empty()) {
    all.variables["CONDA_PREFIX"] = fmt::format("/{}", image_prefix);
    add_activation(environment, "", environment.root, memo, all);
  }
  return all;
}

}  // namespace cswbuild::contents
