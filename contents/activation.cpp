#include "contents/activation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>

#include "contents/activation/harmless.h"
#include "contents/activation/shell.h"
#include "contents/activation/steps.h"
#include "contents/prefix.h"
#include "contents/relocation.h"
#include "contents/secrets.h"
#include "support/fs/path.h"
#include "support/lookup.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

using Reason = WithheldVariable::Reason;

/// One conda prefix: the environment itself, or the one that a graft was taken from.
struct CondaPrefix {
  std::string graft;   ///< Empty for the environment itself.
  std::string source;  ///< On this machine.
};

/// What the memo keeps of one prefix.
struct ActivationRun {
  Activation activation;
  std::map<std::string, Fingerprint> files_read;
};

/// The shell keeps some variables itself, and scripts keep old values in others, to put them back.
bool is_bookkeeping(const std::string& name, const std::string& value, bool is_users) {
  static constexpr auto of_the_shell =
      std::to_array<std::string_view>({"CONDA_PREFIX", "OLDPWD", "PS1", "PWD", "SHLVL"});
  return std::ranges::count(of_the_shell, name) > 0 || name.starts_with('_') ||
         contains(to_upper(name), is_users ? "CONDA_BACKUP" : "BACKUP") ||
         (contains(value, inherited_folders) && std::ranges::count(search_path_names, name) == 0);
}

scanner::Relocation relocation_of_prefix(const scanner::Environment& environment, const CondaPrefix& prefix) {
  const auto known = std::ranges::find_if(environment.relocations,
                                          [&](const auto& named) { return named.second.folder == prefix.graft; });
  return {.mode = scanner::Relocation::Mode::text,
          .spellings = known != environment.relocations.end() ? known->second.spellings : std::vector{prefix.source}};
}

/// Sorts the variables of one prefix into those that ship and those that do not.
class VariableSorter {
 public:
  VariableSorter(scanner::Relocation relocation, std::string place, const Variables& users, const Variables& strangers)
      : relocation_(std::move(relocation)), place_(std::move(place)), users_(users), strangers_(strangers) {}

  /// Takes the steps in their order, so that the last to set a variable decides.
  void add(const std::string& file, bool is_users, const Variables& changed) {
    for (const auto& [name, value] : changed) {
      if (is_bookkeeping(name, value, is_users)) {
        continue;
      }
      std::string in_image = respelt(value, relocation_, place_);
      const auto reason = reason_to_withhold(name, in_image, is_users);
      activation_.variables.erase(name);
      activation_.withheld.erase(name);
      if (reason == Reason::secret || reason == Reason::doubtful) {
        guarded_.push_back(in_image);
      }
      if (reason && users_.contains(name)) {
        activation_.withheld[name] = {file, *reason};
      } else if (users_.contains(name)) {
        activation_.variables[name] = std::move(in_image);
      }
    }
  }

  Activation take() && { return std::move(activation_); }

 private:
  [[nodiscard]] std::optional<Reason> reason_to_withhold(const std::string& name, const std::string& value,
                                                         bool is_users) const {
    constexpr std::size_t shortest_telling_value = 6;
    const std::string own_part = replace_all(value, inherited_folders, "");
    if (is_secret_variable(name, own_part)) {
      return Reason::secret;
    }
    const std::string* users = value_at(users_, name);
    const std::string* strangers = value_at(strangers_, name);
    if (users != nullptr && (strangers == nullptr || *users != *strangers)) {
      return Reason::personal;
    }
    if (!is_utf8(value)) {
      return Reason::not_utf8;
    }
    const auto is_copied = [&](const std::string& other) {
      return other.size() >= shortest_telling_value && contains(value, other);
    };
    const bool is_doubtful =
        std::ranges::any_of(guarded_, is_copied) || (is_users && !is_plainly_harmless(name, own_part));
    return is_doubtful ? std::optional(Reason::doubtful) : std::nullopt;
  }

  scanner::Relocation relocation_;
  std::string place_;
  const Variables& users_;
  const Variables& strangers_;
  std::vector<std::string> guarded_;  ///< The values that were withheld, and that a script may copy.
  Activation activation_;
};

Finding activation_failed(std::string_view cause) {
  return {
      .code = Code::activation_failed,
      .message = fmt::format("cannot tell which variables the environment's activation sets: {}", cause),
      .hint = "mend that, or give `--env NAME=VALUE` for each that the workers need and `--allow activation-failed`"};
}

Finding describe_partial_step(const ActivationStep& step) {
  return {.code = Code::activate_variables,
          .level = step.is_users ? Level::warning : Level::note,
          .message = fmt::format("`{}` has a command that fails in a new shell, or that a build does not run, so the "
                                 "workers may lack variables",
                                 step.file),
          .hint = "give `--env NAME=VALUE` for each that they need"};
}

Fingerprint fingerprint_if_present(const std::string& path) {
  const auto file = Entry::on_disk(path);
  return file ? file->fingerprint : Fingerprint();
}

ActivationRun run_activation(const scanner::Environment& environment, const CondaPrefix& prefix,
                             const std::vector<ActivationStep>& steps) {
  const ShellOutcome users = run_in_shell(steps, prefix.source, Persona::user);
  const ShellOutcome strangers = run_in_shell(steps, prefix.source, Persona::stranger);
  VariableSorter sorter(relocation_of_prefix(environment, prefix), "/" + join_path(image_prefix, prefix.graft),
                        users.variables, strangers.variables);
  ActivationRun done;
  Findings findings;
  for (std::size_t i = 0; i < users.steps.size(); ++i) {
    bool is_users = steps[i].is_users;
    for (const std::string& script : users.steps[i].scripts) {
      done.files_read[script] = fingerprint_if_present(script);
      is_users = is_users || !relative_to(script, prefix.source);
    }
    sorter.add(steps[i].file, is_users, users.steps[i].changed);
    if (!users.steps[i].is_whole) {
      findings.push_back(describe_partial_step(steps[i]));
    }
  }
  if (users.steps.size() < steps.size()) {
    findings.push_back(activation_failed(fmt::format("`{}` ends the shell", steps[users.steps.size()].file)));
  }
  done.activation = std::move(sorter).take();
  done.activation.findings = std::move(findings);
  for (const ActivationStep& step : steps) {
    done.files_read[step.file] = fingerprint_if_present(step.file);
  }
  // What only the stranger gets was set under a condition on the user's own shell.
  for (std::size_t i = 0; i < strangers.steps.size(); ++i) {
    for (const auto& [name, value] : strangers.steps[i].changed) {
      if (strangers.variables.contains(name) && !users.variables.contains(name) &&
          !is_bookkeeping(name, value, steps[i].is_users)) {
        done.activation.withheld[name] = {steps[i].file, Reason::personal};
      }
    }
  }
  return done;
}

/// A script may ask about any file of the environment, or run any of its programs.
Fingerprint fingerprint_of_listing(const scanner::Environment& environment, const CondaPrefix& prefix) {
  Fingerprint all = Fingerprint::of(prefix.source).with(prefix.graft);
  for (const TreeFile& file : environment.files) {
    if (!scanner::is_cached_bytecode(file.path)) {
      all = all.with(file.path).with(static_cast<std::uint64_t>(file.stat.mtime_ns));
    }
  }
  return all;
}

/// Only a run shows which other files the scripts read. Where one of those has changed, its new state makes a new key.
Activation remembered_activation(const scanner::Environment& environment, const CondaPrefix& prefix, Memo& memo) {
  const std::vector<const TreeFile*> files = activation_files(environment, prefix.graft);
  if (files.empty()) {
    return {};
  }
  Fingerprint key = fingerprint_of_listing(environment, prefix);
  for (const TreeFile* file : files) {
    key = key.with(fingerprint_if_present(environment.host_path(file->path)));
  }
  for (;;) {
    bool is_new = false;
    auto known = memo.get<ActivationRun>("activation", key, [&] {
      is_new = true;
      return run_activation(environment, prefix, read_activation_steps(environment, files, memo));
    });
    const Fingerprint asked = key;
    for (const auto& [path, then] : known.files_read) {
      const Fingerprint now = fingerprint_if_present(path);
      key = now == then ? key : key.with(path).with(now);
    }
    if (is_new || key == asked) {
      return std::move(known.activation);
    }
  }
}

void add_activation(const scanner::Environment& environment, const CondaPrefix& prefix, Memo& memo, Activation& all) {
  try {
    Activation more = remembered_activation(environment, prefix, memo);
    for (const auto& [name, value] : more.variables) {
      const std::string* earlier = value_at(all.variables, name);
      all.variables[name] = earlier != nullptr ? replace_all(value, inherited_folders, *earlier) : value;
      all.withheld.erase(name);
    }
    for (auto& [name, withheld] : more.withheld) {
      all.variables.erase(name);
      all.withheld[name] = std::move(withheld);
    }
    append(all.findings, std::move(more.findings));
  } catch (const Error& error) {
    all.findings.push_back(activation_failed(error.what()));
  }
}

/// It has no empty part, which would stand for the working directory.
std::string with_folders_of_base(std::string_view name, std::string_view value,
                                 const std::vector<std::string>& base_variables) {
  std::string_view of_base = name == "PATH" ? default_path : "";
  for (const std::string& variable : base_variables) {
    if (const auto parts = split_once(variable, "="); parts && parts->first == name) {
      of_base = parts->second;
    }
  }
  const std::string whole = replace_all(value, inherited_folders, of_base);
  return fmt::format("{}", fmt::join(split(whole, ":"), ":"));
}

}  // namespace

Activation read_activation(const scanner::Environment& environment, Memo& memo,
                           const std::vector<std::string>& base_variables) {
  Activation all;
  for (const scanner::Graft& graft : environment.grafts) {
    add_activation(environment, {graft.folder, graft.source}, memo, all);
  }
  if (!environment.own_python.empty()) {
    add_activation(environment, {"", environment.root}, memo, all);
    all.variables["CONDA_PREFIX"] = fmt::format("/{}", image_prefix);
  }
  for (const std::string_view name : search_path_names) {
    if (const auto variable = all.variables.find(std::string(name)); variable != all.variables.end()) {
      variable->second = with_folders_of_base(name, variable->second, base_variables);
    }
  }
  return all;
}

}  // namespace cswbuild::contents
