#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"

namespace cswbuild::cli {

class Console;
class Settings;
struct Report;

/// What a command is given. It fills `report` as it goes, so that a failure still tells how far it got.
struct Call {
  const Settings& settings;
  const std::vector<std::string>& operands;
  Console& console;
  Report& report;
};

struct Example {
  std::string_view purpose;
  std::string_view command_line;
};

/// One command. Its parser and its help come from this.
struct Subcommand {
  std::string_view name;
  std::string_view summary;
  std::string_view operands;  ///< For the help: "SRC DST".
  std::size_t least_operands = 0;
  std::size_t most_operands = 0;
  std::vector<Group> groups;  ///< The options that it takes.
  std::vector<Example> examples;
  void (*function)(const Call&) = nullptr;

  /// For a command whose operands are another command: whether that is just to be run, with no settings read.
  bool (*passes_through)(const std::vector<std::string>& operands) = nullptr;
};

/// The first is the one that runs when none is named.
const std::vector<Subcommand>& all_commands();

void analyze_command(const Call& call);
void build_command(const Call& call);
void cache_command(const Call& call);
void check_command(const Call& call);
void config_command(const Call& call);
void copy_command(const Call& call);
void debug_args_command(const Call& call);
void exec_command(const Call& call);
void diff_command(const Call& call);
void inspect_command(const Call& call);
void sbom_command(const Call& call);
void hook_command(const Call& call);
void launch_command(const Call& call);
bool launch_passes_through(const std::vector<std::string>& operands);
void mirror_command(const Call& call);
void scan_command(const Call& call);

}  // namespace cswbuild::cli
