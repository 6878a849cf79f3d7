#include "cli/settings/request.h"

#include <fmt/core.h>

#include "cli/settings/additions.h"
#include "cli/settings/options.h"
#include "cli/settings/paths.h"
#include "cli/settings/settings_file.h"
#include "pyspec/name.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/held.h"
#include "support/text/lexing.h"
#include "support/text/spelling.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::cli {
namespace {

std::string hint_for_no_venv() {
  std::error_code ignored;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  if (!prefix.empty() && scanner::is_environment(prefix)) {
    return fmt::format("give `--venv DIR`, or activate one; cswbuild itself is in the venv `{}`", prefix.native());
  }
  if (environment_variable("CONDA_PREFIX")) {
    return "conda's base environment counts only if `--venv` names it: activate another, or give `--venv DIR`";
  }
  return "give `--venv DIR`, or activate one with `source DIR/bin/activate`";
}

std::optional<fs::path> cache_folder_for(const Settings& settings, const fs::path& venv) {
  const bool is_wanted = !settings.no_cache.value || settings.cache_dir.outranks(settings.no_cache);
  std::optional<fs::path> folder = is_wanted ? cache_folder_of(settings) : std::nullopt;
  if (folder) {
    attributed_to(settings.cache_dir.source, [&] { keep_out_of_venv(*folder, venv, "cache", "--cache-dir"); });
  } else {
    keep_out_of_venv(temporary_folder(), venv, "temporary folder", "TMPDIR");
  }
  return folder;
}

/// As with pip, a folder is an index too.
std::string index_address(const std::string& text) {
  if (!contains(text, "://") && stat_path(text)) {
    return Url::from_path(real_location(text)).text();
  }
  Url::parse(text);
  return text;
}

std::string package_name(const std::string& name) {
  if (!pyspec::is_valid_name(name)) {
    throw Error(Failure::usage, fmt::format("`{}` is no package name", name),
                "give the name alone, with no version or pattern, as `cswbuild scan` lists it");
  }
  return pyspec::normalise_name(name);
}

Code allowable_code(const std::string& code) {
  if (const auto found = find_code(code); found && facts_of(*found).use == CodeFacts::Use::allowable) {
    return *found;
  }
  const Forms& codes = find_option("allow")->forms;
  const auto meant = nearest(code, codes);
  throw Error(
      Failure::usage, fmt::format("`{}` is not the code of an error that can be allowed", code),
      meant ? fmt::format("did you mean `{}`?", *meant) : "choose from " + quoted_list({codes.begin(), codes.end()}));
}

/// Nothing for a word that names a file to ship, which accepts no error of any other file.
std::optional<pipeline::Allowance> allowance_in(const std::string& word) {
  if (word.starts_with(allowed_secret_prefix)) {
    return std::nullopt;
  }
  const auto parts = split_once(word, ":");
  return parts
             ? pipeline::Allowance{allowable_code(std::string(parts->first)), package_name(std::string(parts->second))}
             : pipeline::Allowance{allowable_code(word)};
}

Code known_code(std::string_view name) {
  if (const auto found = find_code(name)) {
    return *found;
  }
  std::vector<std::string_view> names;
  for (const CodeFacts& code : all_codes()) {
    names.push_back(code.name);
  }
  const auto meant = nearest(name, names);
  throw Error(Failure::usage, fmt::format("`{}` is not the code of a finding", name),
              meant ? fmt::format("did you mean `{}`?", *meant) : "give what is in the brackets of `warning[...]`");
}

void check_output_fits_base(const registry::Location& output, const registry::Location& base) {
  if (base.kind == registry::Location::Kind::sif && output.is_store()) {
    throw Error(
        Failure::usage,
        fmt::format("the base `{}` is a SIF, which has no layers for an OCI image to build on", base.path.native()),
        "write `--output sif:FILE` with no registry, or name the OCI image that the SIF was made of");
  }
}

void add_endpoint(const Settings& settings, Endpoint output, BuildRequest& request) {
  if (const auto& base = request.base) {
    attributed_to(settings.base.source, [&] { check_output_fits_base(output.location, base->location); });
  }
  if (output.location.is_store()) {
    request.targets.push_back(std::move(output));
  } else {
    request.exported = std::move(output);
  }
}

VenvRequest request_for_venv(const Settings& settings, const fs::path& venv, const std::string& source) {
  const fs::path real_path = real_location(venv);
  return {.path = venv,
          .real_path = real_path,
          .source = source,
          .cache_folder = cache_folder_for(settings, real_path),
          .history_folder = history_folder(),
          .cache_limit = cache_limit_of(settings),
          .jobs = jobs_of(settings)};
}

}  // namespace

unsigned jobs_of(const Settings& settings) {
  return settings.jobs.value ? static_cast<unsigned>(*settings.jobs.value) : default_jobs();
}

BuildRequest image_request(const Settings& settings, VenvRequest venv, const Text& base) {
  BuildRequest request{.venv = std::move(venv)};
  connection_of(settings);  // A wrong setting is refused even if no store is opened.
  if (base.value != "host") {
    request.base = base_endpoint(settings, base);
  }
  request.workers.cluster.server = settings.site.cluster ? settings.site.cluster->server : "";
  request.tags = tags_of(settings);
  request.cache_from = cache_endpoints(settings);
  request.cpu_only = settings.cpu_only.value;
  request.sbom = settings.sbom.value;
  request.flatten = settings.flatten.value;
  request.excluded = exclusions_of(settings);
  const std::vector<std::string> inherited = each_of(settings.inherit, package_name);
  request.inherited = {inherited.begin(), inherited.end()};
  request.inherited.erase("none");
  request.allowed = allowances_of(settings);
  request.allowed_secrets = allowed_secrets_of(settings);
  request.additions = additions_of(settings);
  request.rehearsal = rehearsal_of(settings);
  request.resolve = {.index_url = value_of(settings.index_url, index_address),
                     .extra_index_urls = each_of(settings.extra_index_url, index_address),
                     .wheel_cache = value_of(settings.wheel_cache, existing_folder),
                     .offline = settings.offline.value,
                     .require_published = settings.require_published.value};
  if (!settings.timeout.is_default) {
    request.resolve.timeout = std::chrono::seconds(held(settings.timeout.value));
  }
  request.verify = settings.verify.value;
  if (const auto source = settings.source.value; source != "auto") {
    request.source = source == "wheels" ? contents::Source::wheels : contents::Source::venv;
  }
  request.build = {.compression = settings.compression.value == "zstd" ? Compression::zstd : Compression::gzip,
                   .max_layers = held(settings.max_layers.value),
                   .epoch = static_cast<std::int64_t>(held(settings.source_date_epoch.value))};
  return request;
}

std::optional<fs::path> cache_folder_of(const Settings& settings) {
  if (const auto named = settings.cache_dir.value) {
    attributed_to(settings.cache_dir.source, [&] { require_python_filled_in(*named); });
    return Cache::own_folder(*named);
  }
  const auto home = xdg_directory("XDG_CACHE_HOME", ".cache");
  return home ? std::optional(Cache::own_folder(*home / "cswbuild")) : std::nullopt;
}

std::optional<fs::path> history_folder() {
  const auto home = xdg_directory("XDG_DATA_HOME", ".local/share");
  return home ? std::optional(*home / "cswbuild/history") : std::nullopt;
}

std::vector<pipeline::Allowance> mutes_of(const Settings& settings) {
  return each_of(settings.mute, [](const std::string& word) {
    const auto [name, package] = split_once(word, ":").value_or(std::pair(std::string_view(word), std::string_view()));
    return pipeline::Allowance{known_code(name), package.empty() ? "" : package_name(std::string(package))};
  });
}

std::uint64_t cache_limit_of(const Settings& settings) {
  return held(value_of(settings.cache_size, [](const std::string& text) {
    if (const auto size = parse_size(text)) {
      return *size;
    }
    throw Error(Failure::usage, fmt::format("`{}` is not a size", text),
                "write a whole number and a unit, such as `500MB`");
  }));
}

VenvRequest venv_request(const Settings& settings, const Text& venv) {
  if (!venv.value) {
    throw Error(Failure::usage, "no venv is named, and none is active", hint_for_no_venv());
  }
  VenvRequest request = request_for_venv(settings, *venv.value, venv.source);
  request.was_guessed = venv.is_default && venv.source.empty();
  return request;
}

std::vector<pipeline::Allowance> allowances_of(const Settings& settings) {
  std::vector<pipeline::Allowance> allowances;
  for (const auto& allowance : each_of(settings.allow, allowance_in)) {
    if (allowance) {
      allowances.push_back(*allowance);
    }
  }
  return allowances;
}

std::set<std::string> allowed_secrets_of(const Settings& settings) {
  std::set<std::string> paths;
  for (std::string_view path : settings.allow.value) {
    if (!take(path, allowed_secret_prefix)) {
      continue;
    }
    if (path.empty()) {
      throw Error(Failure::usage, fmt::format("{}: `{}` names no file", settings.allow.source, allowed_secret_prefix),
                  "write the path after the colon, as the finding prints it");
    }
    paths.insert(real_location(expand_home(path)));
  }
  return paths;
}

std::vector<std::string> exclusions_of(const Settings& settings) { return each_of(settings.exclude, package_name); }

void add_output(const Settings& settings, const Text& output, BuildRequest& request) {
  Endpoint endpoint{output_of(output), connection_of(settings), output.source};
  endpoint.options.access = registry::Access::push;
  attributed_to(output.source,
                [&] { keep_out_of_venv(endpoint.location.path, request.venv.real_path, "output", "--output"); });
  add_endpoint(settings, std::move(endpoint), request);
}

void add_outputs(const Settings& settings, BuildRequest& request) {
  const bool pushes = settings.registry.value && !settings.output.outranks(settings.registry);
  if (pushes) {
    add_endpoint(settings, registry_endpoint(settings), request);
  }
  if (!pushes || !settings.registry.outranks(settings.output)) {
    add_output(settings, settings.output, request);
  }
}

BuildRequest build_request(const Settings& settings) {
  BuildRequest request = image_request(settings, venv_request(settings), settings.base);
  add_outputs(settings, request);
  return request;
}

BuildRequest check_request(const Settings& settings, const Text& venv) {
  BuildRequest request = image_request(settings, venv_request(settings, venv), settings.base);
  if (settings.registry.value && !settings.output.outranks(settings.registry)) {
    registry_endpoint(settings);  // What a build would refuse, a check refuses.
  } else if (registry::Location::kind_named_by(settings.output.value.value_or("")) ==
             registry::Location::Kind::snapshot) {
    add_output(settings, settings.output, request);  // A snapshot is checked against other workers than an image is.
  }
  request.workers.is_left_to_jobs = !settings.registry.value && settings.base.is_default && settings.output.is_default;
  request.resolve.revalidate = true;
  return request;
}

BuildRequest mirror_request(const Settings& settings, const std::optional<fs::path>& stand_in) {
  const auto folder = settings.wheel_cache.value;
  if (!folder) {
    throw Error(Failure::usage, "no folder is named for the wheels", "give `--wheel-cache DIR`");
  }
  if (settings.offline.value) {
    throw Error(Failure::usage, fmt::format("a mirror is filled from an index, but {} is set", settings.offline.source),
                "run it where an index can be reached, with `--no-offline`");
  }
  attributed_to(settings.wheel_cache.source, [&] { require_python_filled_in(*folder); });
  VenvRequest venv = stand_in ? request_for_venv(settings, *stand_in, "") : venv_request(settings);
  keep_out_of_venv(*folder, venv.real_path, "wheel cache", "--wheel-cache");
  if (!stat_path(*folder)) {
    make_directories(*folder);
  }
  if (stand_in) {
    venv.real_path = real_location(*folder);  // It names the memo, which is to outlast the stand-in.
  }
  return image_request(settings, std::move(venv), settings.base);
}

}  // namespace cswbuild::cli
