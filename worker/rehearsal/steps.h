#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/process.h"

namespace cswbuild::worker {

/// Something that a step used.
struct Use {
  enum class Kind {
    binary,   ///< Loaded for any reason.
    library,  ///< Opened by name or by path, and not for being linked.
    program,
    module,
    file,    ///< Or a folder.
    mapped,  ///< A file that native code mapped.
    refused,
    home,  ///< What it needs to find in the home folder.
  };

  Kind kind = Kind::file;
  std::string name;  ///< As it was asked for. Of a module, the path of its top package.
  std::string path;
  std::string by;  ///< The source that was running.
};

/// How a step went. A step is a module's name, or a loader's, which has a colon.
struct Outcome {
  enum class Result { passed, failed, hung, missing };

  std::string step;
  Result result = Result::passed;
  std::string summary;
  std::string details;
  std::vector<Use> uses;

  [[nodiscard]] bool passed() const { return result == Result::passed; }
};

/// What to perform, and where.
struct Script {
  std::vector<std::string> steps;  ///< A loader comes last.
  std::string loader_plan;         ///< From `encode_plan`.
  std::vector<std::string> python_paths;
  std::string folder;
  std::uint64_t timeout = 0;  ///< For each step, in seconds.
};

/// The conditions of a run on this machine.
struct Watch {
  std::string venv;
  std::map<std::string, std::string> variables;  ///< Set where this process lacks them.
  std::string scratch;                           ///< A folder that has the `performer_files`.
  std::string home;                              ///< Empty for the user's own.
  std::vector<Use> refused;
};

/// The program that performs steps, by the names of its files.
std::map<std::string, std::string> performer_files();

/// One outcome for each step. It writes nothing in the venv.
std::vector<Outcome> perform_watched(const Script& script, const Watch& watch);

/// The same, where `wrapped` leads to Python on the `perform.py` in a container. If that does not start, it is an
/// error.
std::vector<Outcome> perform_in(const Command& wrapped, const Script& script, bool fresh_home);

}  // namespace cswbuild::worker
