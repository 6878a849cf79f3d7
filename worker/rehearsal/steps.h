#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/entry.h"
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
    native,  ///< A file of the system's that native code read.
    refused,
    sought,    ///< A path that it looked at, whether or not anything was there.
    written,   ///< A path that it was kept from writing.
    host,      ///< A name, an address, or the path of a socket.
    variable,  ///< One that it asked for in vain.

    // No run reports these. They are found by comparing runs.
    home,  ///< What it needs to find in the home folder.
    working_folder,
  };

  Kind kind = Kind::file;
  std::string name;  ///< As it was asked for. Of a module, the path of its top package.
  std::string path;  ///< Of a variable, the value to give it where the user has none.
  std::string by;    ///< The source that was running.

  /// Whether it names something on disk that the step got.
  [[nodiscard]] bool is_found_on_disk() const { return kind <= Kind::native; }
};

/// What a loader yields first. Either part is empty where it is not known.
struct Batch {
  std::string structure;  ///< Its keys, types and shapes, in words.
  std::string values;     ///< A hash.
};

/// How a step went. A step is a module's name, or a loader's, which has a colon.
struct Outcome {
  enum class Result { passed, failed, hung, missing };
  enum class Cause { other, resources, write, network, unpickling, structure };

  std::string step;
  Result result = Result::passed;
  std::string summary;
  std::string details;
  std::vector<Use> uses;
  Cause cause = Cause::other;  ///< Of a failure.
  std::string written;         ///< The path of the write that was refused, if that is known.
  Batch batch;
  std::string touched;  ///< Of a process's last step, touched.py's rows for libraries and bytecode folders.

  [[nodiscard]] bool passed() const { return result == Result::passed; }
  [[nodiscard]] bool failed_for(Cause wanted) const { return result == Result::failed && cause == wanted; }

  /// Whether it was the rehearsal itself that cut it short, so that a worker might have got further.
  [[nodiscard]] bool was_cut_short() const {
    return result == Result::hung || failed_for(Cause::write) || failed_for(Cause::resources);
  }

  /// Makes a pass a failure if its batch has another structure.
  void hold_to(const Batch& reference);
};

bool is_loader(std::string_view step);

/// What to perform, and where.
struct Script {
  std::vector<std::string> steps;  ///< A loader comes last.
  std::string loader_plan;         ///< From `encode_plan`. Empty for a job's loader, which comes as a file.
  std::vector<std::string> python_paths;
  std::string folder;
  std::uint64_t timeout = 0;  ///< For each step, in seconds.
  bool as_worker = false;     ///< Whether a job's loader is told that it runs on a worker.
};

/// Hears what a run is doing about twice a second, in words that hold no credential.
using ActivityListener = std::function<void(std::string_view)>;

/// The conditions of a run on this machine.
struct Watch {
  std::string venv;
  std::string scratch;  ///< A folder that has the `performer_files`.
  Command wrapper;      ///< Goes in front of Python.
  std::map<std::string, std::string> variables;
  std::set<std::string> inherited;  ///< The variables of this process that it gets too. They outrank the others.
  std::vector<Use> refused;
  std::vector<std::pair<std::string, bool>> writes;  ///< The first folder that holds a path says if it is writable.
};

/// The program that performs steps. `job_file` is that of a job's loader, or empty.
Entries performer_files(std::string_view folder, const std::string& job_file);

/// The bytes of interposer/interposer.cpp, as a shared library.
std::string_view interposer_library();

/// One outcome for each step. No step reaches the network.
std::vector<Outcome> perform_watched(const Script& script, const Watch& watch, const ActivityListener& listener);

/// The same, where `wrapped` leads to Python on the `perform.py` in a container. If that does not start, it is an
/// error.
std::vector<Outcome> perform_in(const Command& wrapped, const Script& script, bool fresh_home,
                                const ActivityListener& listener);

}  // namespace cswbuild::worker
