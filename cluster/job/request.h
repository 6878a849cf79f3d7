#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "support/process.h"

namespace cswbuild::cluster {

/// The `cerebras_appliance` package of a venv.
struct Client {
  std::string version;
  bool is_recognised = false;               ///< Whether the adapter knows how to keep it from mounting the venv.
  bool takes_image = false;                 ///< Whether its debug args can name a worker image.
  bool needs_cbcore_base = false;           ///< Whether that image replaces the container with Cerebras's own programs.
  std::vector<std::string> unknown_fields;  ///< Those of the debug args files that it was asked about.
};

/// Storage that the cluster can mount for a job.
struct Volume {
  std::string path;
  bool is_nfs = false;
  bool allows_venvs = false;  ///< Whether the site has set it aside for copies of venvs.
};

/// Which cluster a job goes to. What is not known is empty.
struct Cluster {
  std::string server;   ///< The management address.
  std::string version;  ///< Only the cluster itself can say.

  bool operator==(const Cluster&) const = default;
};

/// How a job's packages reach its workers: in an image, or else in a snapshot that is mounted.
struct Delivery {
  std::string image;                    ///< `HOST/REPO@sha256:...`, which the registry has confirmed.
  std::string snapshot;                 ///< Empty if there is an image.
  std::vector<std::string> mount_dirs;  ///< These two are the snapshot's, to be added to the job's own.
  std::vector<std::string> python_paths;
  std::map<std::string, std::string> placements;  ///< For each place where an added file is to be mounted, its path.

  std::vector<std::string> bundled_paths;  ///< The import roots of its editables, which the job's paths are to lose.
  std::vector<std::string> checked_paths;  ///< The Python paths that the findings cover. Neither list has a link in it.
  bool keep_venv_mount = false;
  bool quiet = false;
  std::string record;  ///< The job's folder in `MODEL_DIR/cswbuild`.
  std::string mend;    ///< Stands for what it holds only because of the job's loader. Empty if that is nothing.
};

/// The input function that a job's client has pickled for its workers, and what the job gives them with it.
struct JobLoader {
  std::string name;       ///< "module:function". Empty if the adapter has nothing to say of a loader.
  std::string pickles;    ///< JSON, with the workers' variables too. Empty if the client did not show them.
  std::string file;       ///< Where `save_loader` has put those, for the programs that run the loader.
  std::string key;        ///< Stands for the pickles.
  std::string structure;  ///< These two describe the job's own first batch, where that was seen.
  std::string values;
  bool has_run = false;  ///< Whether the job has run it on the user node.

  std::vector<std::string> search_path;  ///< The job's `sys.path`.
  std::string folder;                    ///< The job's working folder.

  std::map<std::string, std::string> mounts;  ///< For each place on the workers, what the job mounts there.
  bool mounts_volumes = false;                ///< Whether the client also mounts every volume.
  std::vector<std::string> volumes;
};

/// A job that starts workers and asks for an image: as seen in its command line, or by the adapter once it runs.
struct JobRequest {
  std::string model_dir;  ///< Absolute. It may not exist yet.
  std::vector<std::string> mount_dirs;
  std::vector<std::string> python_paths;
  Cluster cluster;

  bool is_surely_job = false;  ///< If not, it may be a script that only reads or writes debug args.
  std::vector<std::string> debug_args_files;
  std::string debug_args_option;  ///< The one of those that `--debug_args_path` names, if any.

  bool is_unflagged = false;  ///< Whether only `--always` asks for its image.

  // The adapter gives these, so that a job with no registry can find a folder for its snapshot.
  std::vector<Volume> volumes;
  std::vector<std::string> own_mounts;  ///< The mounts that the job names, without those that the client adds.

  Command command;        ///< It is only recorded, and never run.
  std::string directory;  ///< The folder that it was started in.
  std::string script;
  std::int64_t started_ns = 0;  ///< When the job's Python started. Zero if it has yet to, or is a notebook's.
  std::string variables;        ///< The job's environment in hex, with a zero byte after each `NAME=VALUE`.

  Client client;  ///< A look at the command finds out only whether it `is_recognised`.
  bool is_delivered =
      false;  ///< From the adapter of release 0.2: the job has its packages, and these Python paths are new.

  std::string params;  ///< The absolute path of its params file, if it names one.
  JobLoader loader;
  Delivery delivery;  ///< What the job has been given so far. It is empty if that is nothing.

  [[nodiscard]] bool has_delivery() const { return !delivery.image.empty() || !delivery.snapshot.empty(); }
};

}  // namespace cswbuild::cluster
