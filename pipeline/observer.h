#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/resolution.h"
#include "support/progress.h"

namespace cswbuild::pipeline {

/// What an index or the wheel cache has of a package.
struct Release {
  bool yanked = false;
  bool wheel_fits = false;
};

struct Package {
  std::string name;
  std::string version;
  resolver::Origin origin = resolver::Origin::unchecked;
  std::string url;  ///< Where it was installed from, if not from an index.
  bool from_wheel = false;
  scanner::ImportedFrom place = scanner::ImportedFrom::venv;
  std::size_t files = 0;
  std::uint64_t size = 0;
  std::optional<std::vector<std::string>> modified;  ///< These two are unset until they are known.
  std::optional<Release> published;
};

/// What a rehearsal ran.
struct Rehearsed {
  std::vector<std::string> imports;
  std::string loader;
  std::string runtime;  ///< Empty unless they ran in the image too.
  bool is_remembered = false;
  bool is_snapshot = false;  ///< Whether what they ran in was a snapshot.
  bool has_batch = true;     ///< False if the loader gave no batch in any run.
  bool is_jobs = false;      ///< Whether the loader is the one that a job has pickled.
};

struct Outputs;

/// What a run learnt, however far it got.
struct Account {
  Findings findings;
  std::optional<std::vector<Package>> packages;
};

/// Is told what a command does while it runs. This base class ignores everything.
class Observer {
 public:
  virtual ~Observer() = default;

  /// A stage begins, and the one before it has ended.
  virtual void begin(std::string_view /*stage*/) {}
  virtual void say(std::string_view /*line*/) {}

  /// What the user's code is doing within the stage, such as "importing `torch`".
  virtual void doing(std::string_view /*activity*/) {}

  /// Gives the duration of work that ran beside the stages. It is called on that work's thread.
  virtual void took(std::string_view /*work*/, double /*seconds*/) {}

  virtual void rehearsed(const Rehearsed& /*rehearsal*/) {}

  /// What is written so far. It stays, whatever fails later.
  virtual void wrote(const Outputs& /*outputs*/) {}

  /// What was learnt since the last call. A run tells all of it before it returns or throws.
  virtual void learn(const Account& /*account*/) {}

  Progress progress;
};

}  // namespace cswbuild::pipeline
