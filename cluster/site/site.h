#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/site/cluster_config.h"
#include "support/finding.h"
#include "support/yaml.h"

namespace cswbuild::cluster {

/// The keys that Cerebras documents, and those that cswbuild reads, of the two files below.
constexpr std::array<std::string_view, 7> admin_keys{"CBCORE_IMAGE",     "CERTIFICATE_PATH", "CLUSTER_SERVER",
                                                     "MOUNT_DIRS",       "DEF_NODES",        "DEF_TASKS_PER_NODE",
                                                     "DEF_CPUS_PER_TASK"};
constexpr std::array<std::string_view, 3> job_default_keys{"mount_dirs", "python_paths", "debug_args_path"};

/// The administrator's defaults for Cerebras's Slurm scripts.
struct AdminDefaults {
  struct Value {
    std::string text;  ///< Never empty. A list is joined with commas.
    int line = 1;
  };

  fs::path file;
  std::map<std::string, Value, std::less<>> values;  ///< Every key that has a value, in upper case.

  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  [[nodiscard]] std::optional<std::string> cbcore_image() const { return text("CBCORE_IMAGE"); }
  [[nodiscard]] std::vector<std::string> mount_dirs() const;
};

/// What the file in `CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS` gives to every job.
struct JobDefaults {
  fs::path file;
  std::vector<std::string> mount_dirs;
  std::vector<std::string> python_paths;
  std::optional<std::string> debug_args_path;
  std::map<std::string, int> key_lines;  ///< Where each key stands.
};

JobDefaults job_defaults_of(const Yaml& document, const fs::path& file);

/// A file of settings that was looked for.
struct SoughtFile {
  enum class State { absent, read, broken };

  std::string role;  ///< "cluster config".
  fs::path path;     ///< Empty where nothing names one.
  State state = State::absent;
};

/// What Cerebras's files say on this machine. What is absent or broken is empty.
struct Site {
  std::optional<ClusterConfig> cluster;
  AdminDefaults admin;
  JobDefaults defaults;
  std::optional<Error> defaults_error;  ///< Why `defaults` is empty. A job needs them, and throws this.
  std::string trust_roots;              ///< The cluster's certificates, as PEM.
  std::vector<SoughtFile> files;
  Findings findings;  ///< Warnings.
};

/// Reads the cluster config, the job defaults and `admin_defaults`. A fault in that last file, which the user named,
/// is an error; any other is a warning.
Site read_site(const std::optional<fs::path>& admin_defaults);

}  // namespace cswbuild::cluster
