#include "cluster/job/flagged_job.h"

#include <fmt/core.h>

#include <set>

#include "cluster/client/debug_args.h"
#include "cluster/site/site.h"
#include "support/temporary.h"
#include "support/text.h"

namespace cswbuild::cluster {
namespace {

bool is_regular_input(const std::string& path) {
  const auto stat = stat_path(path);
  return stat && stat->kind == FileKind::regular;
}

/// The job has its own words for params that are missing.
Params params_for(const Job& job) {
  const std::string file = job.value("params").value_or("");
  return is_regular_input(file) ? params_of(read_yaml(file), file) : Params{};
}

std::vector<std::string> first_debug_args_for(const Job& job, const Params& params) {
  if (const auto path = job.value("debug_args_path")) {
    return {*path};
  }
  if (params.first_debug_args.size() > 1 ||
      (params.first_debug_args.size() == 1 && !params.first_debug_args[0].empty())) {
    return params.first_debug_args;
  }
  const std::string defaults = environment_variable("CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS").value_or("");
  if (job.runs_model() && is_regular_input(defaults)) {
    return {job_defaults_of(read_yaml(defaults), defaults).debug_args_path.value_or("")};
  }
  return {""};
}

/// Each once, in the order in which the client loads them.
std::vector<std::string> debug_args_files(const FlaggedJob& flagged) {
  std::vector<std::string> files = flagged.first_debug_args;
  std::ranges::copy_if(flagged.params.later_debug_args, std::back_inserter(files), [&](const std::string& file) {
    return std::ranges::count(flagged.first_debug_args, file) == 0;
  });
  return files;
}

bool flag_in_file(const std::string& file) {
  const auto stat = stat_path(file);
  return !file.empty() && (!stat || stat->kind != FileKind::other) && flag_in_text(read_debug_args(file)) == true;
}

/// The keys of the settings that must not reach the client.
std::vector<std::string> refused_keys(const std::vector<std::string>& settings, const Client& client,
                                      DerivedArgs& derived) {
  const std::vector<std::string> kept = derive_words(settings, client, derived);
  std::vector<std::string> keys;
  for (const std::string& setting : settings) {
    if (std::ranges::count(kept, setting) == 0) {
      keys.push_back(setting.substr(0, setting.find('=')));
    }
  }
  return keys;
}

Findings describe_derivation(const DerivedArgs& changes, const Client& client) {
  Findings findings;
  for (const std::string& path : std::set(changes.dropped.begin(), changes.dropped.end())) {
    if (path != flag_path) {
      findings.push_back(
          {.code = "debug-arg-dropped",
           .message = fmt::format("client {} has no debug arg `{}`, so the job runs without it", client.version, path),
           .hint = "check its spelling, or take it out"});
    }
  }
  for (const std::string& path : std::set(changes.replaced.begin(), changes.replaced.end())) {
    findings.push_back({.code = "debug-arg-replaced",
                        .message = fmt::format("the pre-step sets the debug arg `{}`, so your value is not used", path),
                        .hint = "take it out; `--image` names an image to use in place of a build"});
  }
  return findings;
}

/// The copy is no more public than the params, which may hold a token.
std::string write_derived_params(const std::string& file, const std::map<std::string, std::string>& paths,
                                 const std::vector<std::string>& keys, const fs::path& folder) {
  const fs::path copy = folder / "params.yaml";
  const std::string text = derive_params(read_file(file, yaml_size_limit), paths, keys);
  parse_yaml(text, fmt::format("{} without its debug args", file));
  AtomicFile output(folder, File::open(file).stat().mode & 0666U);
  output.write(text);
  output.commit(copy);
  return copy;
}

}  // namespace

Mounts FlaggedJob::mounts() const {
  Mounts all{job.list("mount_dirs"), job.list("python_paths")};
  append(all.mount_dirs, params.mounts.mount_dirs);
  append(all.python_paths, params.mounts.python_paths);
  return all;
}

fs::path FlaggedJob::model_dir() const {
  const std::string folder = job.value("model_dir").value_or(params.model_dir.value_or(""));
  return fs::absolute(folder.empty() || contains(folder, "://") ? "model_dir" : folder);
}

std::optional<FlaggedJob> find_flagged_job(const Command& command) {
  const Job job(command);
  std::optional<bool> flag = job.starts_no_workers() ? false : flag_in_words(job.debug_settings());
  if (flag == false) {
    return std::nullopt;
  }
  FlaggedJob flagged{job, params_for(job)};
  const Params& params = flagged.params;
  if (params.starts_no_workers || (params.is_off_cluster && !job.has("target_device"))) {
    return std::nullopt;
  }
  flagged.first_debug_args = first_debug_args_for(job, params);
  flag = flag ? flag : flag_in_words(params.debug_settings);
  const std::vector<std::string> files = debug_args_files(flagged);
  // Every file is read, so that a malformed one stops the job before the build.
  const bool is_on_in_a_file = flag != false && std::ranges::count_if(files, flag_in_file) > 0;
  if (!flag.value_or(is_on_in_a_file)) {
    return std::nullopt;
  }
  if (flagged.first_debug_args.size() > 1 && std::ranges::count(flagged.first_debug_args, "") > 0) {
    throw Error(Failure::usage,
                fmt::format("`{}`: only some of the trainers have a `DebugArgsPath` callback", *job.value("params")),
                "give each trainer one, or name one file for all with `--debug_args_path`");
  }
  return flagged;
}

void require_readable_args(const FlaggedJob& flagged, const Client& client) {
  for (const std::string& file : debug_args_files(flagged)) {
    if (is_regular_input(file)) {
      const std::string text = read_debug_args(file);
      in_debug_args(file, [&] { rejected_fields(text, client.schema); });
    }
  }
}

DerivedJob derive_job(const FlaggedJob& flagged, const Client& client, const std::optional<std::string>& image,
                      const fs::path& folder) {
  DerivedArgs changes;
  std::map<std::string, std::string> paths;
  for (const std::string& file : debug_args_files(flagged)) {
    const std::string text = file.empty() ? "" : read_debug_args(file);
    DerivedArgs derived =
        in_debug_args(file, [&] { return image ? derive(text, client, *image) : derive_without_image(text, client); });
    const fs::path path =
        folder / (paths.empty() ? "debug_args.txt" : fmt::format("debug_args.{}.txt", paths.size() + 1));
    write_file(path, derived.text);
    paths.emplace(file, path);
    changes.imposed = std::move(derived.imposed);
    append(changes.dropped, std::move(derived.dropped));
    append(changes.replaced, std::move(derived.replaced));
  }
  Job job = flagged.job.without_debug_settings(refused_keys(flagged.job.debug_settings(), client, changes));
  const bool one_option_serves = flagged.first_debug_args.size() == 1;
  if (one_option_serves) {
    job = job.with_value("debug_args_path", paths.at(flagged.first_debug_args.front()));
  }
  const std::vector<std::string> keys = refused_keys(flagged.params.debug_settings, client, changes);
  if (!one_option_serves || !keys.empty() || !flagged.params.later_debug_args.empty()) {
    job = job.with_value("params", write_derived_params(*flagged.job.value("params"), paths, keys, folder));
  }
  return {std::move(job), describe_derivation(changes, client)};
}

}  // namespace cswbuild::cluster
