#pragma once

#include "support/fs/temporary.h"
#include "worker/rehearsal/bubblewrap.h"
#include "worker/rehearsal/steps.h"

namespace cswbuild::worker {

using Uses = std::vector<Use>;

/// How this machine stands in for a worker.
struct Setting {
  std::string venv;
  std::map<std::string, std::string> variables;  ///< Those that ship.
  std::string home;                              ///< The user's.
  std::string folder;                            ///< The user's working folder.
  std::vector<std::string> from_home;            ///< The paths in the user's home that a worker's has too.
  bool shares_home = false;                      ///< Whether the workers have the user's own home.
  std::string job_file;                          ///< That of a job's loader.
  fs::path temporary;                            ///< A folder from which programs can be run.

  std::optional<Bubblewrap> bubblewrap;
  std::vector<std::string> read_only;  ///< What ships, so that no worker can write in it.
  bool changes_nothing = false;        ///< Whether no write at all may reach the user's files.
  std::vector<std::string> discarded;  ///< Then, the folders where writes are discarded if they can be.

  ActivityListener listener;
};

/// What a run has beyond what a worker has, and what it is refused of the rest of this machine.
struct Conditions {
  Uses given;  ///< Things in the user's home, variables, and the working folder.
  Uses refused;
};

/// Runs steps on this machine with a worker's variables, an empty home and no network.
class Stage {
 public:
  /// The arguments must outlive it.
  Stage(const Script& script, const Setting& setting);

  std::vector<Outcome> perform(std::vector<std::string> steps, const Conditions& conditions);

  /// The user's variables that a run lacks unless it is given them.
  [[nodiscard]] Uses withheld_variables() const;

  /// Those, the whole of the user's home, and the working folder.
  [[nodiscard]] Uses all_that_is_withheld() const;

  /// Where the user has what a run sought in its stand-in for the home. Any other path of the stage's gives empty text.
  [[nodiscard]] std::string users_path(const std::string& path) const;

 private:
  std::string home_with(const Uses& given);
  [[nodiscard]] Command wrapper() const;
  [[nodiscard]] std::vector<std::pair<std::string, bool>> write_rules() const;

  const Script& script_;
  const Setting& setting_;
  TemporaryDirectory scratch_;
  std::map<std::set<std::string>, fs::path> homes_;
};

/// Those of this process's variables that limit threads, as a login node needs. Every run of a rehearsal gets them.
std::vector<std::string> thread_limits();

}  // namespace cswbuild::worker
