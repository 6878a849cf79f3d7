#include "cluster/job/job.h"

#include <algorithm>
#include <array>

#include "support/finding.h"
#include "support/path.h"
#include "support/text.h"

namespace cswbuild::cluster {
namespace {

enum class Arity { none, one, many };

struct JobOption {
  std::string_view name;
  Arity arity = Arity::one;
  char letter = '\0';
};

/// Those that matter here, and those that decide what an abbreviation or a positional word is.
constexpr auto job_options = std::to_array<JobOption>({
    {"help", Arity::none, 'h'},
    {"params", Arity::one, 'p'},
    {"mode", Arity::one, 'm'},
    {"model_dir", Arity::one, 'o'},
    {"compile_dir", Arity::one, 'c'},
    {"target_device"},
    {"debug_args_path"},
    {"compile_only", Arity::none},
    {"validate_only", Arity::none},
    {"disable_version_check", Arity::none},
    {"disable_strict_checkpoint_loading", Arity::none},
    {"debug_args", Arity::many},
    {"mount_dirs", Arity::many},
    {"python_paths", Arity::many},
    {"job_labels", Arity::many},
    {"ini", Arity::many},
    {"wsc_log_level", Arity::many},
});

constexpr JobOption other_job_option;

const JobOption& long_job_option(std::string_view name) {
  std::vector<const JobOption*> matches;
  for (const JobOption& option : job_options) {
    if (option.name == name) {
      return option;
    }
    if (option.name.starts_with(name)) {
      matches.push_back(&option);
    }
  }
  return matches.size() == 1 ? *matches.front() : other_job_option;
}

const JobOption& short_job_option(char letter) {
  const auto* found = std::ranges::find(job_options, letter, &JobOption::letter);
  return found != job_options.end() ? *found : other_job_option;
}

bool is_option_word(std::string_view word) {
  return word.size() > 1 && word.front() == '-' && word.find_first_not_of("0123456789.", 1) != std::string_view::npos;
}

bool names_python(std::string_view word) {
  const std::string_view name = name_of(word);
  return name.starts_with("python") && name.find_first_not_of("0123456789.t", 6) == std::string_view::npos;
}

bool names_script(std::string_view word) { return word.ends_with(".py") || name_of(word) == "cszoo"; }

/// Passes over a wrapper's `--option=VALUE` and `NAME=VALUE`, and a value that only looks like Python: `-J python`.
std::optional<std::size_t> find_job_program(const Command& command) {
  for (std::size_t i = 0; i < command.size(); ++i) {
    const std::string& word = command[i];
    const bool is_assignment = word.find('=') < word.find('/');
    const bool precedes_python = i + 1 < command.size() && names_python(command[i + 1]);
    if (!word.starts_with('-') && !is_assignment && !precedes_python && (names_python(word) || names_script(word))) {
      return i;
    }
  }
  return std::nullopt;
}

/// The word that holds the script, the module or the code, after Python's own options.
std::size_t find_python_operand(const Command& command, std::size_t word) {
  for (; word < command.size() && command[word].starts_with('-') && command[word] != "-"; ++word) {
    const std::string& text = command[word];
    if (text.starts_with("--")) {
      word += text == "--check-hash-based-pycs" ? 1 : 0;
    } else if (const std::size_t letter = text.find_first_of("cmWX"); letter != std::string::npos) {
      word += letter + 1 == text.size() ? 1 : 0;
      if (text[letter] == 'c' || text[letter] == 'm') {
        break;
      }
    }
  }
  return word;
}

}  // namespace

Job::Job(Command command) : command_(std::move(command)) {
  const auto program = find_job_program(command_);
  is_python_ = program.has_value();
  program_ = program.value_or(0);
  const std::size_t script =
      program && names_python(command_[program_]) ? find_python_operand(command_, program_ + 1) : program_;
  is_cszoo_ = script < command_.size() &&
              (name_of(command_[script]) == "cszoo" || contains(command_[script], "modelzoo.cli.main") ||
               command_[script].ends_with("modelzoo/cli/main.py"));
  end_ = std::min(script + 1, command_.size());
  while (end_ < command_.size() && command_[end_] != "--") {
    if (is_option_word(command_[end_])) {
      end_ = read_option(end_);
    } else {
      read_positional(end_++);
    }
  }
}

/// Returns the next word to read.
std::size_t Job::read_option(std::size_t word) {
  const std::string_view text = command_[word];
  const bool is_long = text.starts_with("--");
  if (!is_long && !is_python_) {
    return word + 1;  // The `-p` of some other program is no params file.
  }
  const std::size_t name_end = is_long ? std::min(text.find('='), text.size()) : 2;
  const JobOption& option = is_long ? long_job_option(text.substr(2, name_end - 2)) : short_job_option(text[1]);
  Use use{option.name};
  std::size_t next = word + 1;
  if (name_end < text.size()) {
    use.values.push_back({word, name_end + (text[name_end] == '=' ? 1 : 0)});
  } else {
    const std::size_t most = option.arity == Arity::many ? command_.size() : (option.arity == Arity::one ? 1 : 0);
    while (use.values.size() < most && next < command_.size() && !is_option_word(command_[next])) {
      use.values.push_back({next++});
    }
  }
  // Before release 2.2 there is no `--debug_args`, so that it and its prefixes abbreviate `--debug_args_path`.
  const bool may_abbreviate =
      is_long && name_end > 3 && std::string_view("--debug_args").starts_with(text.substr(0, name_end));
  if (may_abbreviate && use.values.size() == 1 && !contains(text_of(use.values.front()), "=")) {
    use.option = "debug_args_path";
  }
  uses_.push_back(std::move(use));
  return next;
}

void Job::read_positional(std::size_t word) {
  const std::string& text = command_[word];
  if (is_cszoo_ && verb_.empty()) {
    verb_ = text;
  } else if (is_cszoo_ && !has("params")) {
    uses_.push_back({"params", {{word}}});
  } else if ((text == "CSX" || text == "CPU" || text == "GPU") && !has("target_device")) {
    uses_.push_back({"target_device", {{word}}});
  }
}

bool Job::starts_no_workers() const {
  constexpr auto running_verbs =
      std::to_array<std::string_view>({"fit", "validate", "validate_all", "lm_eval", "bigcode_eval"});
  return has("help") || has("compile_only") || has("validate_only") ||
         value("target_device").value_or("CSX") != "CSX" ||
         (is_cszoo_ && std::ranges::count(running_verbs, verb_) == 0);
}

bool Job::has(std::string_view option) const { return std::ranges::count(uses_, option, &Use::option) > 0; }

std::optional<std::string> Job::value(std::string_view option) const {
  const std::vector<std::string> values = list(option);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

std::vector<std::string> Job::list(std::string_view option) const {
  std::vector<std::string> texts;
  const auto last = std::ranges::find(uses_.rbegin(), uses_.rend(), option, &Use::option);
  if (last != uses_.rend()) {
    std::ranges::transform(last->values, std::back_inserter(texts), [&](Value value) { return text_of(value); });
  }
  return texts;
}

std::vector<std::string> Job::debug_settings() const {
  std::vector<std::string> texts;
  for (const Use& use : uses_) {
    if (use.option == "debug_args") {
      std::ranges::transform(use.values, std::back_inserter(texts), [&](Value value) { return text_of(value); });
    }
  }
  return texts;
}

Job Job::with_words_at_end(const std::vector<std::string>& words) const {
  Command command = command_;
  command.insert(command.begin() + static_cast<std::ptrdiff_t>(end_), words.begin(), words.end());
  return Job(std::move(command));
}

Job Job::with_value(std::string_view option, const std::string& value) const {
  if (list(option).empty()) {
    return with_words_at_end({"--" + std::string(option), value});
  }
  Command command = command_;
  for (const Use& use : uses_) {
    if (use.option == option && !use.values.empty()) {
      command[use.values.front().word].replace(use.values.front().offset, std::string::npos, value);
    }
  }
  return Job(std::move(command));
}

Job Job::with_more(std::string_view option, const std::vector<std::string>& more) const {
  if (more.empty()) {
    return *this;
  }
  const auto last = std::ranges::find(uses_.rbegin(), uses_.rend(), option, &Use::option);
  if (last != uses_.rend() && !last->values.empty() && last->values.back().offset == 0) {
    Command command = command_;
    command.insert(command.begin() + static_cast<std::ptrdiff_t>(last->values.back().word + 1), more.begin(),
                   more.end());
    return Job(std::move(command));
  }
  std::vector<std::string> words{"--" + std::string(option)};
  append(words, list(option));
  append(words, more);
  return with_words_at_end(words);
}

Job Job::without_debug_settings(const std::vector<std::string>& keys) const {
  const auto is_dropped = [&](Value value) {
    const std::string setting = text_of(value);
    return std::ranges::count(keys, setting.substr(0, setting.find('='))) > 0;
  };
  std::vector<bool> dropped(command_.size());
  for (const Use& use : uses_) {
    if (use.option != "debug_args" || use.values.empty()) {
      continue;
    }
    for (const Value value : use.values) {
      dropped[value.word] = is_dropped(value);
    }
    if (use.values.front().offset == 0 && std::ranges::all_of(use.values, is_dropped)) {
      dropped[use.values.front().word - 1] = true;
    }
  }
  Command command;
  for (std::size_t word = 0; word < command_.size(); ++word) {
    if (!dropped[word]) {
      command.push_back(command_[word]);
    }
  }
  return Job(std::move(command));
}

std::optional<fs::path> venv_of_program(const std::string& program) {
  const auto path = contains(program, "/") ? std::optional<fs::path>(program) : find_program(program);
  if (!path || !(names_python(program) || name_of(program) == "cszoo")) {
    return std::nullopt;
  }
  // The interpreter itself is a link that leaves the venv, so only its folder is resolved.
  std::error_code failure;
  const fs::path venv = fs::canonical(path->parent_path(), failure).parent_path();
  return !failure && stat_path(venv / "pyvenv.cfg") ? std::optional(venv) : std::nullopt;
}

}  // namespace cswbuild::cluster
