#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cluster/site/site.h"
#include "pipeline/request.h"

namespace cswbuild::cli {

using pipeline::attributed_to;

/// A setting as it was written, and where.
struct SettingText {
  std::string source;              ///< For messages: "`--jobs`", "`CSWBUILD_JOBS`". Empty for a default.
  std::vector<std::string> words;  ///< The value as text.
  std::size_t rank = SIZE_MAX;     ///< Lower is stronger.
  bool is_default = true;

  [[nodiscard]] bool is_flag() const { return rank == 0; }
  [[nodiscard]] bool is_variable() const { return rank == 1; }
  [[nodiscard]] bool outranks(const SettingText& other) const { return rank < other.rank; }
};

template <class T>
struct Setting : SettingText {
  T value{};

  /// A value that a command has worked out, to be used in a setting's place.
  static Setting of(std::string text, std::string source) { return {{std::move(source), {text}}, text}; }
};

using Switch = Setting<bool>;
using Number = Setting<std::optional<std::uint64_t>>;
using Text = Setting<std::optional<std::string>>;
using List = Setting<std::vector<std::string>>;

/// A member for each row of the table of options.
struct Settings {
  Switch always, rehearse, cpu_only, add_needed, keep_venv_mount, alloc_node, use_sbatch, dry_run, flatten, sbom,
      no_tls_verify, plain_http, verify, require_published, offline, repack, no_cache, all_images, ignore_queue, check,
      patch, json, quiet, verbose, slurm;
  Number available_nodes, target_rate, loader_timeout, max_layers, source_date_epoch, timeout, retries, jobs,
      older_than, keep;
  Text config, image, runtime, site_script, gres_node, loader, params, duration, venv, base, source, compression,
      registry, output, client_cert, client_key, admin_defaults, index_url, wheel_cache, cache_dir, cache_size, python;
  List cache_from, add_program, add_library, add_file, env, include, imports, mount_dirs, exclude, inherit, allow, mute,
      tag, ca_cert, extra_index_url, requirements;

  cluster::Site site;  ///< What Cerebras's files say. Its `files` begin with cswbuild's own.
};

/// What `convert` makes of each value of a setting. Its errors name the setting's source.
template <class Convert>
auto each_of(const SettingText& setting, Convert convert) {
  std::vector<decltype(convert(std::string()))> results;
  results.reserve(setting.words.size());
  for (const std::string& word : setting.words) {
    results.push_back(attributed_to(setting.source, [&] { return convert(word); }));
  }
  return results;
}

template <class Convert>
auto value_of(const Text& setting, Convert convert) {
  const auto results = each_of(setting, convert);
  return results.empty() ? std::nullopt : std::optional(results.front());
}

}  // namespace cswbuild::cli
