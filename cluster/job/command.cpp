#include "cluster/job/command.h"

#include <algorithm>

#include "scanner/environment.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

bool names_python(std::string_view word) {
  const std::string_view name = name_of(word);
  return name.starts_with("python") && name.find_first_not_of("0123456789.t", 6) == std::string_view::npos;
}

bool names_script(std::string_view word) { return word.ends_with(".py") || name_of(word) == "cszoo"; }

}  // namespace

std::size_t find_job_program(const Command& command) {
  for (std::size_t i = 0; i < command.size(); ++i) {
    const std::string& word = command[i];
    const bool is_assignment = word.find('=') < word.find('/');
    const bool precedes_python = i + 1 < command.size() && names_python(command[i + 1]);  // `srun -J python python`.
    if (!word.starts_with('-') && !is_assignment && !precedes_python && (names_python(word) || names_script(word))) {
      return i;
    }
  }
  return 0;
}

std::optional<fs::path> venv_of_job(const Command& command) {
  const std::string& program = command.at(find_job_program(command));
  const auto path = contains(program, "/") ? std::optional<fs::path>(program) : find_program(program);
  if (!path || !(names_python(program) || name_of(program) == "cszoo")) {
    return std::nullopt;
  }
  // The interpreter itself is a link that leaves the venv, so only its folder is resolved.
  std::error_code failure;
  const fs::path venv = fs::canonical(path->parent_path(), failure).parent_path();
  return !failure && scanner::is_environment(venv) ? std::optional(venv) : std::nullopt;
}

std::optional<fs::path> script_of_job(const Command& command) {
  const auto script = std::ranges::find_if(command, [](const std::string& word) { return word.ends_with(".py"); });
  return script != command.end() ? std::optional<fs::path>(*script) : std::nullopt;
}

std::string isolating_options(const Command& command) {
  std::string letters;
  std::size_t word = find_job_program(command);
  if (!names_python(command.at(word))) {
    return letters;
  }
  for (++word; word < command.size() && command[word].starts_with('-'); ++word) {
    const std::string& text = command[word];
    const std::size_t valued = text.starts_with("--") ? std::string::npos : text.find_first_of("cmWX");
    std::ranges::copy_if(text.substr(0, valued), std::back_inserter(letters),
                         [](char letter) { return letter == 'I' || letter == 'E' || letter == 'S'; });
    if (valued != std::string::npos && (text[valued] == 'c' || text[valued] == 'm')) {
      break;
    }
    word += valued == text.size() - 1 || text == "--check-hash-based-pycs" ? 1 : 0;
  }
  return letters;
}

Command with_option_value(Command command, std::string_view option, const std::string& value) {
  const std::string joined = std::string(option) + "=";
  for (std::size_t i = find_job_program(command); i < command.size() && command[i] != "--"; ++i) {
    if (command[i] == option && i + 1 < command.size()) {
      command[++i] = value;
    } else if (command[i].starts_with(joined)) {
      command[i] = joined + value;
    }
  }
  return command;
}

}  // namespace cswbuild::cluster
