#include "pyspec/script.h"

#include <fmt/core.h>

#include "pyspec/lexing.h"
#include "support/error.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

constexpr std::string_view python_keywords =
    " False None True and as assert async await break class continue def del elif else except finally for from global"
    " if import in is lambda nonlocal not or pass raise return try while with yield ";

// These two are words of a trampoline's command.
constexpr std::string_view own_folder = R"sh("$(dirname -- "$(realpath -- "$0")")"/)sh";
constexpr std::string_view own_arguments = R"( "$0" "$@")";

// Python skips a form feed, and so takes this line for a comment. The shell fails to find a command, and goes on.
constexpr std::string_view comment_trampoline = "\f# 2>/dev/null; exec ";

bool is_dotted_identifier(std::string_view text) {
  do {
    const std::string_view word = take_while(text, [](char c) { return is_alphanumeric(c) || c == '_'; });
    if (word.empty() || is_digit(word.front()) || contains(python_keywords, fmt::format(" {} ", word))) {
      return false;
    }
  } while (take(text, "."));
  return text.empty();
}

bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20; }

bool is_launchable(const EntryPoint& entry_point) {
  const std::string& name = entry_point.name;
  return !name.empty() && name != "." && name != ".." && !contains(name, "/") &&
         std::ranges::none_of(name, is_control) && is_dotted_identifier(entry_point.module) &&
         is_dotted_identifier(entry_point.attribute);
}

// "name = module:attribute [extra]"
std::optional<EntryPoint> parse_entry_point(std::string_view line) {
  const auto sides = split_once(line, "=");
  const auto target = sides ? split_once(sides->second.substr(0, sides->second.find('[')), ":") : std::nullopt;
  if (!target) {
    return std::nullopt;
  }
  const EntryPoint entry_point{std::string(trim(sides->first)), std::string(trim(target->first)),
                               std::string(trim(target->second))};
  return is_launchable(entry_point) ? std::optional(entry_point) : std::nullopt;
}

// One word of a shell command, with its quotes taken off. Nothing is expanded.
std::optional<std::string> take_shell_word(std::string_view& text) {
  std::string word;
  char quote = 0;
  for (; !text.empty() && (quote != 0 || !is_blank(text.front())); text.remove_prefix(1)) {
    const char c = text.front();
    if (quote == 0 && c == '\\' && text.size() > 1) {
      text.remove_prefix(1);
      word += text.front();
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else {
      word += c;
    }
  }
  return quote == 0 && !word.empty() ? std::optional(word) : std::nullopt;
}

// What follows `#!/bin/sh`: a command to the shell, and a string or a comment to Python.
std::optional<Shebang> parse_trampoline(std::string_view text) {
  std::string_view command = take_line(text);
  const bool is_trampoline =
      take(command, comment_trampoline) || (take(command, "'''exec' ") && take_line(text) == "' '''");
  if (!is_trampoline || !command.ends_with(own_arguments)) {
    return std::nullopt;
  }
  command.remove_suffix(own_arguments.size());
  take(command, own_folder);
  auto interpreter = take_shell_word(command);
  return interpreter ? std::optional(Shebang{std::move(*interpreter), trim(command), text}) : std::nullopt;
}

}  // namespace

std::vector<EntryPoint> parse_entry_points(std::string_view text) {
  std::vector<EntryPoint> entry_points;
  bool in_scripts = false;
  for (std::string_view line : lines(text)) {
    line = trim(line);
    if (line.starts_with('[') && line.ends_with(']')) {
      const std::string_view group = trim(line, "[] \t");
      in_scripts = group == "console_scripts" || group == "gui_scripts";
    } else if (in_scripts && !line.starts_with('#') && !line.starts_with(';')) {
      if (auto entry_point = parse_entry_point(line)) {
        entry_points.push_back(std::move(*entry_point));
      }
    }
  }
  return entry_points;
}

std::string launcher_script(const EntryPoint& entry_point, std::string_view interpreter) {
  if (!is_launchable(entry_point)) {
    throw Error::malformed(fmt::format("the entry point `{}` names no Python function", entry_point.name));
  }
  if (!interpreter.starts_with('/') || contains(interpreter, " ") || std::ranges::any_of(interpreter, is_control)) {
    throw Error::malformed(fmt::format("`{}` cannot stand in a `#!` line", interpreter));
  }
  const std::string_view attribute = entry_point.attribute;
  return fmt::format(
      "#!{}\n"
      "import sys\n"
      "from {} import {}\n"
      "if __name__ == \"__main__\":\n"
      "    sys.exit({}())\n",
      interpreter, entry_point.module, attribute.substr(0, attribute.find('.')), attribute);
}

bool is_launcher_body(std::string_view body) {
  // It starts with `import sys from MODULE`, and ends with the function that it calls.
  const std::vector<std::string_view> words = split(body, " \n()");
  const EntryPoint entry_point{"any", std::string(words.size() > 3 ? words[3] : ""),
                               std::string(words.empty() ? "" : words.back())};
  return is_launchable(entry_point) && launcher_script(entry_point, "/python") == fmt::format("#!/python\n{}", body);
}

std::string format_script(const Shebang& script) {
  constexpr std::size_t longest_line = 127;  // Linux before 5.1 reads no more.
  const std::string& interpreter = script.interpreter;
  const std::string arguments = script.arguments.empty() ? "" : fmt::format(" {}", script.arguments);
  const std::string line = fmt::format("#!{}{}", interpreter, arguments);
  if (interpreter.starts_with('/') && !contains(interpreter, " ") && line.size() <= longest_line) {
    return fmt::format("{}\n{}", line, script.body);
  }
  // The string that pip uses for this would take the place of the script's docstring.
  return fmt::format("#!/bin/sh\n{}{}'{}'{}{}\n{}", comment_trampoline, interpreter.starts_with('/') ? "" : own_folder,
                     interpreter, arguments, own_arguments, script.body);
}

std::optional<Shebang> parse_shebang(std::string_view script) {
  if (!take(script, "#!")) {
    return std::nullopt;
  }
  std::string_view line = trim(take_line(script));
  if (auto trampoline = line == "/bin/sh" ? parse_trampoline(script) : std::nullopt) {
    return trampoline;
  }
  const std::string_view interpreter = take_while(line, [](char c) { return !is_blank(c); });
  return interpreter.empty() ? std::nullopt : std::optional(Shebang{std::string(interpreter), trim(line), script});
}

}  // namespace cswbuild::pyspec
