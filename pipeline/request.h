#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "additions/request.h"
#include "cluster/job/request.h"
#include "contents/wheels/supply.h"
#include "imagebuild/options.h"
#include "registry/store.h"
#include "resolver/resolution.h"
#include "worker/runtime.h"

namespace cswbuild::pipeline {

// What a command is asked to do. Each `source` says where a value came from, and stands in front of its errors.

/// Where an image, a snapshot or a SIF is or will be, and how to reach it.
struct Endpoint {
  registry::Location location;
  registry::StoreOptions options;
  std::string source;
};

/// What it takes to read a venv.
struct VenvRequest {
  fs::path path;       ///< As the user spelt it.
  fs::path real_path;  ///< Absolute, with no link in it.
  std::string source;
  bool was_guessed = false;                ///< Whether no venv was named or active, so the current folder's is used.
  std::optional<fs::path> cache_folder;    ///< Unset where nothing is to be kept.
  std::optional<fs::path> history_folder;  ///< Likewise.
  std::uint64_t cache_limit = 4'000'000'000;
  unsigned jobs = 1;
};

struct CopyRequest {
  Endpoint source;
  Endpoint destination;
  std::vector<std::string> tags;
  std::optional<fs::path> history_folder;

  // These are for a copy between an image and a snapshot, which is packed or unpacked on the way.
  std::optional<Endpoint> base;  ///< What a snapshot goes on.
  VenvRequest work;              ///< The cache and the threads. Its paths are those of the snapshot's folder.
};

/// An error that is to count as a warning.
struct Allowance {
  Code code = Code::none;
  std::string package;  ///< Empty for any.
};

/// The user's code that is to be run before anything is published.
struct RehearsalRequest {
  std::set<std::string> imports;  ///< `all` stands for every package's modules.
  std::string loader;
  std::optional<fs::path> params;
  bool are_params_optional = false;  ///< Whether they are a job's, and only for a loader that takes an argument.
  std::uint64_t timeout = 120;       ///< For each import and for the loader, in seconds.
  bool add_needed = false;

  std::vector<std::string> mounts;        ///< What the workers see of this machine.
  std::vector<std::string> python_paths;  ///< Python searches these before the packages, here and on a worker.
  std::vector<std::string> own_paths;     ///< Python searches these first of all, but only on this machine.
  std::vector<std::string> bubblewraps;   ///< These and then the runtimes are tried in turn.
  std::vector<worker::Runtime> runtimes;
  bool insists_on_runtime = false;  ///< Whether the user chose it.
  bool insists_on_loader = false;   ///< Whether the build stops if the loader cannot be found.
  bool is_in_job = false;           ///< Whether a job started it, so that its hints must suit a job.

  /// Set for a job's own loader. Nobody asked for that rehearsal, so it changes nothing, and it stops the job only for
  /// what is certain.
  std::optional<cluster::JobLoader> job;
  std::string workers_home;       ///< Empty until a worker has reported it.
  std::int64_t submitted_ns = 0;  ///< Code that is newer than this is not the job's. Zero if any will do.
};

/// Whose workers a build is for, which decides what reports of earlier jobs count. What is not known is empty.
struct WorkersRequest {
  cluster::Cluster cluster;
  std::string client;            ///< The version of the job's Cerebras client.
  bool is_left_to_jobs = false;  ///< For a check: whether no setting names a base or an output.
};

/// What `--add-needed` and `--inherit needed` ship because of a job's own loader.
struct Mend {
  std::set<std::string> programs;
  std::set<std::string> libraries;
  std::set<std::string> files;  ///< Each ships at its own path.
  std::set<std::string> inherited;

  bool operator==(const Mend&) const = default;
};

class Submission;

/// What a build has to know of the job that it is for.
struct JobContext {
  std::shared_ptr<Submission> submission;
  std::string last_mend;  ///< The name under which the cache keeps what the loader of a job like this one needed.
  Mend expected;          ///< What an earlier job's loader needed, for a build that cannot rehearse this one's yet.
};

struct BuildRequest {
  VenvRequest venv;
  std::optional<Endpoint> base;      ///< Unset for `host`.
  std::vector<Endpoint> targets;     ///< The outputs that are stores. The first names the image in the result.
  std::optional<Endpoint> exported;  ///< A SIF or a folder of snapshots. A build has this, or a target, or both.
  std::vector<std::string> tags;
  std::vector<Endpoint> cache_from;
  bool sbom = false;
  bool cpu_only = false;
  bool flatten = false;               ///< Whether a SIF on a SIF base is one partition.
  std::vector<std::string> excluded;  ///< Normalised names.
  std::set<std::string> inherited;    ///< Normalised names, `needed` and `all`.
  std::vector<Allowance> allowed;
  std::set<std::string> allowed_secrets;  ///< Files that ship with their credentials. Absolute, with no link in them.
  additions::Request additions;
  bool adds_wanted_libraries = false;  ///< Whether a library that an extension cannot do without ships unasked.
  std::optional<RehearsalRequest> rehearsal;
  std::optional<RehearsalRequest> job_rehearsal;  ///< It follows the other.
  std::optional<JobContext> job;
  resolver::ResolveOptions resolve;
  bool verify = false;
  contents::Source source = contents::Source::automatic;
  imagebuild::BuildOptions build;
  WorkersRequest workers;

  /// The base's file, if the base is a SIF.
  [[nodiscard]] std::optional<fs::path> sif_base() const {
    return base && base->location.kind == registry::Location::Kind::sif ? std::optional(base->location.path)
                                                                        : std::nullopt;
  }

  [[nodiscard]] bool exports_snapshot() const {
    return exported && exported->location.kind == registry::Location::Kind::snapshot;
  }

  [[nodiscard]] bool makes_only_a_snapshot() const { return exports_snapshot() && targets.empty(); }
};

/// A value, or the error that it is to raise if it turns out to be needed.
template <class T>
class Tried {
 public:
  template <class Make>
  static Tried of(Make make) {
    try {
      return Tried(make());
    } catch (const Error& error) {
      return Tried(error);
    }
  }

  [[nodiscard]] const T& get() const {
    if (const auto* error = std::get_if<Error>(&outcome_)) {
      throw *error;
    }
    return std::get<T>(outcome_);
  }

 private:
  explicit Tried(std::variant<T, Error> outcome) : outcome_(std::move(outcome)) {}

  std::variant<T, Error> outcome_;
};

/// Calls `action`, and puts `source` in front of the error that it may throw.
template <class Action>
auto attributed_to(const std::string& source, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw source.empty() ? error : error.within(source);
  }
}

}  // namespace cswbuild::pipeline
