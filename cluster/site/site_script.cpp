#include "cluster/site/site_script.h"

#include <fmt/core.h>

#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

constexpr std::size_t shell_value_limit = 16384;
constexpr std::size_t shell_variable_limit = 1000;

/// One that is unset here has a value that only a shell could tell.
using ShellVariables = std::map<std::string, std::optional<std::string>, std::less<>>;

bool is_site_variable(std::string_view name) {
  return name == "SINGULARITY_IMAGE" || name == "MOUNT_DIRS" || name == "GRES_RESOURCE" || name == "GRES_NODE" ||
         name.starts_with("DEF_");
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

std::string_view take_shell_name(std::string_view& text) {
  const std::string_view name =
      text.substr(0, text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"));
  text.remove_prefix(name.size());
  return name;
}

/// What follows a `$`: `NAME`, `{NAME}` or `{NAME:-plain text}`.
std::optional<std::string> take_expansion(std::string_view& text, const ShellVariables& variables) {
  const bool braced = take_prefix(text, "{");
  const std::string name(take_shell_name(text));
  const auto own = variables.find(name);
  std::optional<std::string> value = own != variables.end() ? own->second : environment_variable(name);
  if (braced && take_prefix(text, ":-")) {
    const std::string_view fallback = text.substr(0, text.find_first_of("}$`'\"\\~"));
    text.remove_prefix(fallback.size());
    if (value ? value->empty() : own == variables.end()) {
      value = fallback;
    }
  }
  return name.empty() || (braced && !take_prefix(text, "}")) ? std::nullopt : value;
}

/// The value that `text` starts with, if nothing but a comment follows it.
std::optional<std::string> shell_value(std::string_view text, const ShellVariables& variables) {
  std::string value = take_prefix(text, "~/") ? environment_variable("HOME").value_or("~") + "/" : "";
  char quote = '\0';
  while (!text.empty() && (quote != '\0' || !contains(" \t;", text.substr(0, 1)))) {
    const char next = text.front();
    text.remove_prefix(1);
    if (quote != '\0' ? next == quote : (next == '\'' || next == '"')) {
      quote = quote != '\0' ? '\0' : next;
    } else if (quote != '\'' && next == '$') {
      const auto expansion = take_expansion(text, variables);
      if (!expansion || value.size() + expansion->size() > shell_value_limit) {
        return std::nullopt;
      }
      value += *expansion;
    } else if (quote != '\'' && next == '\\' && !text.empty()) {
      value += quote == '\0' || contains("$`\"\\", text.substr(0, 1)) ? "" : "\\";
      value += text.front();
      text.remove_prefix(1);
    } else if (next == '\0' || (quote != '\'' && contains(quote == '\0' ? "`\\()<>|&" : "`\\", {&next, 1}))) {
      return std::nullopt;
    } else {
      value += next;
    }
  }
  text = trim(text, " \t;");
  return quote == '\0' && (text.empty() || text.starts_with('#')) ? std::optional(value) : std::nullopt;
}

bool starts_compound_command(std::string_view line) {
  const std::string_view word = take_shell_name(line);
  return word == "function" || word == "if" || word == "for" || word == "while" || word == "case" ||
         (!word.empty() && trim(line).starts_with("()"));
}

}  // namespace

AdminDefaults parse_site_script(std::string_view text, const fs::path& file, Findings& findings) {
  AdminDefaults site{file};
  ShellVariables variables;
  bool has_begun = false;
  int number = 0;
  for (std::string_view line : lines(text)) {
    ++number;
    if (has_begun && starts_compound_command(line)) {
      break;
    }
    for (const char* keyword : {"export ", "readonly ", "declare ", "-r ", "-x "}) {
      take_prefix(line, keyword);
    }
    const std::string name(take_shell_name(line));
    const bool appends = take_prefix(line, "+");
    if (name.empty() || !take_prefix(line, "=")) {
      continue;
    }
    if (variables.size() == shell_variable_limit) {
      throw error_at(file, number, fmt::format("there are more than {} variables", shell_variable_limit),
                     "name the site's `csrun_cpu` with `--site-script`");
    }
    const auto value = shell_value(appends ? fmt::format("${{{}:-}}{}", name, line) : std::string(line), variables);
    variables[name] = value;
    if (!is_site_variable(name)) {
      continue;
    }
    has_begun = true;
    site.values[name] = {value.value_or(""), number};
    if (!value) {
      findings.push_back({.code = Code::site_script,
                          .message = fmt::format("{}: only a shell could tell the value of `{}`, so it is not used",
                                                 place_in(file, number), name),
                          .hint = "give the value in the file of `--admin-defaults`"});
    }
  }
  std::erase_if(site.values, [](const auto& entry) { return entry.second.text.empty(); });
  return site;
}

}  // namespace cswbuild::cluster
