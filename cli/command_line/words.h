#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/settings/options.h"

namespace cswbuild::cli {

/// The words of a command line, sorted by their role. Whether they suit the command has not been checked.
struct SortedWords {
  /// Each option's values in the order given. A boolean has `true` or `false`, and a missing value is empty.
  std::map<const Option*, std::vector<std::string>> values;
  std::vector<std::string> option_words;  ///< The options and their values, as they were spelt.
  std::vector<std::string> plain;         ///< The command's name, and then operands.
  std::vector<std::string> verbatim;      ///< What follows `--`, or the COMMAND of `exec`.
  bool wants_help = false;
  bool wants_version = false;
};

/// Reads each word once. An unknown option is a usage error.
///
/// An option is spelt `--tag a`, `--tag=a`, `-t a` or `-ta`, and short ones can be joined, as in `-vta`. A boolean is
/// `--offline`, `--no-offline` or `--offline=false`. The habits of Cerebras's `csrun_cpu` work too: `--mount_dirs`,
/// `--alloc_node False`, and a COMMAND of `exec` with no `--` in front.
SortedWords sort_words(const std::vector<std::string>& words);

}  // namespace cswbuild::cli
