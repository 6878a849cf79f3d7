#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/job/mounts.h"
#include "cluster/yaml.h"

namespace cswbuild::cluster {

/// What a params file says of a job's start, in `runconfig` or in the trainers of release 2.3 and later.
struct Params {
  bool starts_no_workers = false;  ///< It only compiles or validates.
  bool is_off_cluster = false;     ///< It names CPU or GPU, which the command line may overrule.
  std::optional<std::string> model_dir;

  /// That of `runconfig`, else that of each trainer's first `DebugArgsPath` callback, each once; an empty one for a
  /// trainer with no such callback. `--debug_args_path` takes the place of all of these.
  std::vector<std::string> first_debug_args;

  /// Those of further callbacks and of `GlobalFlags`, which the client merges in, and which no option can replace.
  std::vector<std::string> later_debug_args;

  std::vector<std::string> debug_settings;  ///< As the words of `--debug_args`.
  Mounts mounts;
};

Params params_of(const Yaml& document, const fs::path& file);

/// The same params, with each value that is a key of `paths` replaced, and without the debug settings named `keys`.
/// Tags, anchors and quoting are kept; comments are not. `text` has passed `parse_yaml`.
std::string derive_params(std::string_view text, const std::map<std::string, std::string>& paths,
                          const std::vector<std::string>& keys);

}  // namespace cswbuild::cluster
