#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/settings/options.h"

namespace cswbuild::cli {

class Console;
struct Report;

/// What a command is given. It fills `report` as it goes, so that a failure still tells how far it got.
struct Call {
  const Settings& settings;
  const std::vector<std::string>& operands;
  Console& console;
  Report& report;
  const Assignments& flags;
};

/// A command line before any setting is read.
struct Invocation {
  std::vector<std::string> operands;
  Assignments flags;
  std::vector<std::string> option_words;  ///< The options and their values, as they were spelt.
};

void analyze_command(const Call& call);
void build_command(const Call& call);
void cache_command(const Call& call);
std::function<void(const Call&)> prepare_check(const Invocation& invocation, Report& report);
void config_command(const Call& call);
void copy_command(const Call& call);
void debug_args_command(const Call& call);
void exec_command(const Call& call);
void diff_command(const Call& call);
void images_command(const Call& call);
void inspect_command(const Call& call);
void sbom_command(const Call& call);
void hook_command(const Call& call);
std::function<void(const Call&)> prepare_launch(const Invocation& invocation, Report& report);
std::function<void(const Call&)> prepare_pre_step(const Invocation& invocation, Report& report);
void mirror_command(const Call& call);
void restore_command(const Call& call);
void scan_command(const Call& call);

}  // namespace cswbuild::cli
