#include "contents/activation/shell.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "support/fs/path.h"
#include "support/lookup.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view shell_prelude =
#include "embedded/activation/shell.sh.inc"
    ;

constexpr std::chrono::seconds activation_timeout(30);
constexpr std::string_view tool_folders = ":/usr/bin:/bin";

Command clean_shell(const std::string& prefix, Persona persona) {
  Command command{"/usr/bin/env",
                  "-i",
                  "CONDA_PREFIX=" + prefix,
                  "CONDA_SHLVL=1",
                  "PYTHONDONTWRITEBYTECODE=cswbuild",  // No script sets this value, so one that sets its own is seen.
                  fmt::format("PATH={}/bin:{}{}", prefix, inherited_folders, tool_folders),
                  fmt::format("LD_LIBRARY_PATH={}", inherited_folders),
                  fmt::format("PYTHONPATH={}", inherited_folders)};
  if (persona == Persona::user) {
    command.push_back("HOME=" + home_directory().value_or("/").native());
    command.push_back("USER=" + environment_variable("USER").value_or("user"));
  } else {
    command.insert(command.end(), {"HOME=/nonexistent", "USER=stranger", "UID=65533", "HOSTNAME=elsewhere"});
  }
  command.insert(command.end(), {"/bin/bash", "--noprofile", "--norc", "-s"});
  return command;
}

/// It goes to the shell's input, since other users can read a command line.
std::string shell_input(const std::vector<ActivationStep>& steps, Persona persona) {
  std::string input =
      fmt::format("cd {}\n{}cswbuild_end_step\n", persona == Persona::user ? "/" : "/usr", shell_prelude);
  for (const ActivationStep& step : steps) {
    if (persona == Persona::stranger) {
      for (const std::string& name : step.inputs) {
        input += fmt::format(": \"${{{}=stranger}}\"\n", name);
      }
    }
    input += fmt::format("{{ {}\n}} </dev/null\ncswbuild_end_step\n", step.command);
  }
  return input;
}

Variables changes_between(const Variables& before, const Variables& after) {
  Variables changed = after;
  std::erase_if(changed, [&](const auto& variable) {
    const std::string* old = value_at(before, variable.first);
    return old != nullptr && *old == variable.second;
  });
  return changed;
}

/// Takes the text before the next NUL off `text`.
std::string_view take_record(std::string_view& text) {
  const std::string_view record = text.substr(0, text.find('\0'));
  text.remove_prefix(std::min(text.size(), record.size() + 1));
  return record;
}

ShellOutcome read_shell_report(std::string_view output, std::string_view errors) {
  ShellOutcome outcome;
  std::vector<Variables> states;
  Variables state;
  StepOutcome step;
  while (!output.empty()) {
    const std::string_view record = take_record(output);
    if (record == ".") {
      // That is how bash's own messages look. None is shown, since it may quote a secret.
      step.is_whole = !contains(take_record(errors), ": line ") && step.is_whole;
      if (!states.empty()) {
        step.changed = changes_between(states.back(), state);
        outcome.steps.push_back(step);
      }
      step = {};
      states.push_back(std::exchange(state, {}));
    } else if (record == "!") {
      step.is_whole = false;
    } else if (record.starts_with('+')) {
      step.scripts.emplace(record.substr(1));
    } else if (const auto parts = split_once(record, "="); parts && is_variable_name(parts->first)) {
      state.emplace(parts->first, replace_all(parts->second, fmt::format("{}{}", inherited_folders, tool_folders),
                                              inherited_folders));
    }
  }
  if (states.empty()) {
    throw Error(Failure::unfinished, "`/bin/bash` did not start");
  }
  outcome.variables = changes_between(states.front(), states.back());
  return outcome;
}

}  // namespace

ShellOutcome run_in_shell(const std::vector<ActivationStep>& steps, const std::string& prefix, Persona persona) {
  const Process::Result result = run(clean_shell(prefix, persona), shell_input(steps, persona), activation_timeout);
  return read_shell_report(result.output, result.errors);
}

}  // namespace cswbuild::contents
