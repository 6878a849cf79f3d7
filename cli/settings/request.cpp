#include "cli/settings/request.h"

#include <fmt/core.h>

#include "cli/settings/allowances.h"
#include "cli/settings/paths.h"
#include "pyspec/name.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::cli {
namespace {

std::string hint_for_no_venv() {
  std::error_code ignored;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  if (!prefix.empty() && stat_path(prefix / "pyvenv.cfg")) {
    return fmt::format("give `--venv DIR`, or activate one; cswbuild itself is in the venv `{}`", prefix.native());
  }
  if (environment_variable("CONDA_PREFIX")) {
    return "a conda environment does not count: make a venv with `python -m venv DIR`, install the packages there "
           "with pip, and give `--venv DIR`";
  }
  return "give `--venv DIR`, or activate one with `source DIR/bin/activate`";
}

std::optional<fs::path> cache_folder_for(const Settings& settings, const fs::path& venv) {
  const bool is_wanted = !settings.enabled("no-cache") || settings.outranks("cache-dir", "no-cache");
  std::optional<fs::path> folder = is_wanted ? cache_folder_of(settings) : std::nullopt;
  if (folder) {
    attributed_to(settings.source("cache-dir"), [&] { keep_out_of_venv(*folder, venv, "cache", "--cache-dir"); });
  } else {
    keep_out_of_venv(environment_variable("TMPDIR").value_or("/tmp"), venv, "temporary folder", "TMPDIR");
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

void check_outputs_fit_sif_base(const BuildRequest& request, const fs::path& base) {
  if (!request.targets.empty()) {
    throw Error(Failure::usage,
                fmt::format("the base `{}` is a SIF, which has no layers for an OCI image to build on", base.native()),
                "write `--output sif:FILE` with no registry, or name the OCI image that the SIF was made of");
  }
  if (request.exported && request.exported->path == base) {
    throw Error(Failure::usage, fmt::format("`{}` is both the base and the output", base.native()),
                "name another file with `--output`");
  }
}

void add_outputs(const Settings& settings, BuildRequest& request) {
  if (settings.text("registry") && !settings.outranks("output", "registry")) {
    request.targets.push_back(registry_endpoint(settings));
    if (settings.outranks("registry", "output")) {
      return;
    }
  }
  const Output output = output_of(settings);
  if (const auto* store = std::get_if<registry::Location>(&output)) {
    request.targets.push_back(output_endpoint(settings, *store));
  } else {
    request.exported = std::get<Export>(output);
  }
  attributed_to(settings.source("output"),
                [&] { keep_out_of_venv(path_of(output), request.venv.real_path, "output", "--output"); });
}

VenvRequest request_for_venv(const Settings& settings, const fs::path& venv) {
  const auto jobs = settings.number("jobs");
  const fs::path real_path = real_location(venv);
  return {.path = venv,
          .real_path = real_path,
          .source = settings.source("venv"),
          .cache_folder = cache_folder_for(settings, real_path),
          .cache_limit = cache_limit_of(settings),
          .jobs = jobs ? static_cast<unsigned>(*jobs) : default_jobs()};
}

/// All but the outputs.
BuildRequest request_of(const Settings& settings, VenvRequest venv) {
  BuildRequest request{.venv = std::move(venv)};
  connection_of(settings);  // A wrong setting is refused even if no store is opened.
  request.base = base_of(settings);
  request.sif_base = sif_base_of(settings);
  request.tags = tags_of(settings);
  request.sbom = settings.enabled("sbom");
  request.excluded = exclusions_of(settings);
  request.allowed = each_of(settings, "allow", allowable_code);
  request.resolve = {.index_url = value_of(settings, "index-url", index_address),
                     .extra_index_urls = each_of(settings, "extra-index-url", index_address),
                     .wheel_cache = value_of(settings, "wheel-cache", existing_folder),
                     .offline = settings.enabled("offline"),
                     .require_published = settings.enabled("require-published")};
  request.verify = settings.enabled("verify");
  if (const auto source = settings.text("source"); source != "auto") {
    request.source = source == "wheels" ? contents::Source::wheels : contents::Source::venv;
  }
  request.build = {.compression = settings.text("compression") == "zstd" ? Compression::zstd : Compression::gzip,
                   .max_layers = *settings.number("max-layers"),
                   .epoch = static_cast<std::int64_t>(*settings.number("source-date-epoch"))};
  return request;
}

}  // namespace

std::optional<fs::path> cache_folder_of(const Settings& settings) {
  if (const auto named = settings.text("cache-dir")) {
    return Cache::own_folder(*named);
  }
  const auto home = xdg_directory("XDG_CACHE_HOME", ".cache");
  return home ? std::optional(Cache::own_folder(*home / "cswbuild")) : std::nullopt;
}

std::uint64_t cache_limit_of(const Settings& settings) {
  return *value_of(settings, "cache-size", [](const std::string& text) {
    if (const auto size = parse_size(text)) {
      return *size;
    }
    throw Error(Failure::usage, fmt::format("`{}` is not a size", text),
                "write a whole number and a unit, such as `500MB`");
  });
}

VenvRequest venv_request(const Settings& settings) {
  const auto venv = settings.text("venv");
  if (!venv) {
    throw Error(Failure::usage, "no venv is named, and none is active", hint_for_no_venv());
  }
  return request_for_venv(settings, *venv);
}

std::vector<std::string> exclusions_of(const Settings& settings) { return each_of(settings, "exclude", package_name); }

BuildRequest build_request(const Settings& settings) {
  BuildRequest request = request_of(settings, venv_request(settings));
  add_outputs(settings, request);
  if (request.sif_base) {
    attributed_to(settings.source("base"), [&] { check_outputs_fit_sif_base(request, *request.sif_base); });
  }
  return request;
}

BuildRequest check_request(const Settings& settings) {
  BuildRequest request = request_of(settings, venv_request(settings));
  if (settings.text("registry") && !settings.outranks("output", "registry")) {
    registry_endpoint(settings);  // What a build would refuse, a check refuses.
  }
  request.resolve.revalidate = true;
  return request;
}

BuildRequest mirror_request(const Settings& settings, const std::optional<fs::path>& stand_in) {
  const auto folder = settings.text("wheel-cache");
  if (!folder) {
    throw Error(Failure::usage, "no folder is named for the wheels", "give `--wheel-cache DIR`");
  }
  if (settings.enabled("offline")) {
    throw Error(Failure::usage,
                fmt::format("a mirror is filled from an index, but {} is set", settings.source("offline")),
                "run it where an index can be reached, with `--no-offline`");
  }
  VenvRequest venv = stand_in ? request_for_venv(settings, *stand_in) : venv_request(settings);
  keep_out_of_venv(*folder, venv.real_path, "wheel cache", "--wheel-cache");
  if (!stat_path(*folder)) {
    make_directories(*folder);
  }
  if (stand_in) {
    venv.real_path = real_location(*folder);  // It names the memo, which is to outlast the stand-in.
  }
  return request_of(settings, std::move(venv));
}

}  // namespace cswbuild::cli
