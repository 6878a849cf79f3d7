#pragma once

#include "cluster/job/questions.h"
#include "pipeline/job_build.h"
#include "pipeline/submission.h"

namespace cswbuild::pipeline {

/// Gives one job its packages. What is known of the job grows as that runs, so the work has three steps, and all of
/// them use one scan of the venv.
class Prestep {
 public:
  /// The job's `process` holds the image for as long as it runs.
  Prestep(PrestepRequest request, pid_t process);

  /// Does what can be done with only the job's `command` and the files that it names. There is no delivery afterwards
  /// if the running job must first ask the cluster where a snapshot may go, or whether it has been upgraded.
  void prepare(const Command& command, cluster::JobRequest job, Observer& observer);

  /// Makes sure that there is a delivery which the cluster can reach. `job` is from the adapter, which has asked the
  /// cluster. Returns whether a delivery had to be made.
  bool deliver(const cluster::JobRequest& job, Observer& observer);

  /// Rehearses the first loader that the job shows, and checks the Python paths that the job has gained.
  void check(const cluster::JobRequest& job, Observer& observer);

  /// Its `record` is written.
  [[nodiscard]] const std::optional<cluster::Delivery>& delivery() const { return delivery_; }

  /// The client that `prepare` has found.
  [[nodiscard]] const cluster::Client& client() const { return client_; }

 private:
  /// The file that `--debug_args_path` names, and the Python whose client reads it.
  struct DebugArgsFile {
    cluster::JobPython python;
    std::string path;
  };

  PrestepRequest request_for(const cluster::JobRequest& job, Submission::Counted counted);
  void settle_snapshot_folder(const cluster::JobRequest& job, Observer& observer);
  void take_packages(const cluster::JobRequest& job, const PrestepRequest& request, ClusterIs cluster,
                     Observer& observer);
  void adopt(cluster::Delivery delivery, const cluster::JobRequest& job, Session& session);

  PrestepRequest request_;
  pid_t process_;
  cluster::Client client_;
  std::optional<DebugArgsFile> debug_args_;
  std::optional<fs::path> snapshot_folder_;  ///< For a request that names none.
  bool is_folder_confirmed_ = false;  ///< Whether the cluster's volumes, or the job's mounts, show that workers see it.
  bool has_seen_loader_ = false;
  std::optional<JobContext> context_;
  std::optional<cluster::Delivery> delivery_;
  std::string record_;
  std::optional<history::Run> run_;  ///< It is taken at the first sight of the job, and gains its editables later.
};

/// What the history calls its image or its snapshot.
registry::Location known_as(const cluster::Delivery& delivery);

}  // namespace cswbuild::pipeline
