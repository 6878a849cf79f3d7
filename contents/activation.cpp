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

/// The variables that one command of a line exports.
std::vector<std::string> exported_by(std::string_view command) {
  const auto words = split(command, " \t");
  auto word = std::ranges::find_if_not(words, may_precede_a_command);
  if (word != words.end() && (*word == "declare" || *word == "typeset")) {
    word = std::find(word, words.end(), "-x");
  } else if (word != words.end() && *word != "export") {
    word = words.end();
  }
  if (word == words.end()) {
    return {};
  }
  if (const auto next = std::next(word); next != words.end() && (*next == "-f" || *next == "-n")) {
    return {};  // Functions, or an export that is taken back.
  }
  std::vector<std::string> names;
  for (bool has_quote = false; ++word != words.end();
       has_quote = has_quote || word->find_first_of("\"'(") != word->npos) {
    const std::string_view name = trim(word->substr(0, word->find('=')), "\"'");
    if (is_variable_name(name) && (!has_quote || contains(*word, "="))) {
      names.emplace_back(name);
    }
  }
  return names;
}

/// `folder` is the environment that `entry` belongs to, and `place` that in the image. A value that may be a secret
/// does not reach the memo.
Activation read_activation_file(const Entry& entry, const std::string& folder, const std::string& place, Memo& memo) {
  return memo.get<Activation>("activation", entry.fingerprint.with(place), [&] {
    const std::string text = read_all(*entry.open(), MiB, fmt::format("`{}`", entry.host_path()));
    Activation found;
    try {
      found = entry.host_path().ends_with(".sh") ? parse_activation_script(text, place)
                                                 : parse_variables(text, entry.host_path().ends_with("/state"));
    } catch (const Error& error) {
      throw error.within(fmt::format("`{}`", entry.host_path()));
    }
    Activation kept{.unknown = found.unknown};
    for (const auto& [name, value] : found.variables) {
      if (is_secret_variable(name, value) || name == "PATH") {
        kept.unknown[name];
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
      const auto [variables, unknown] =
          read_activation_file(*entry, source, "/" + join_path(image_prefix, graft), memo);
      for (const auto& [name, value] : variables) {
        all.variables[name] = value;
        all.unknown.erase(name);
      }
      for (const auto& [name, nowhere] : unknown) {
        all.variables.erase(name);
        all.unknown[name] = file.path;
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

Activation parse_activation_script(std::string_view script, std::string_view prefix) {
  Activation activation;
  const auto set = [&](const std::string& name, const std::optional<std::string>& value) {
    activation.variables.erase(name);
    activation.unknown.erase(name);
    value ? activation.variables.emplace(name, *value) : activation.unknown.emplace(name, "");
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
      if (const std::string name(command.substr(0, command.find('='))); activation.variables.contains(name)) {
        set(name, std::nullopt);
      }
      if (command.starts_with(". ") || command.starts_with("source ")) {
        set(std::string(sourced_variables), std::nullopt);
      }
    }
    depth += line.starts_with("export ") || line.starts_with("echo ") ? 0 : change_of_depth(line);
  }
  const auto is_the_scripts_own = [](const auto& named) { return is_bookkeeping(named.first); };
  std::erase_if(activation.variables, is_the_scripts_own);
  std::erase_if(activation.unknown, is_the_scripts_own);
  return activation;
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
