#include "cli/commands/job_request.h"

#include <fmt/core.h>

#include "cli/report/console.h"
#include "cli/settings/additions.h"
#include "cli/settings/request.h"
#include "cluster/job/command.h"

namespace cswbuild::cli {
namespace {

/// An `output` that no cluster can take is meant for other commands, unless this command line gives it.
void add_outputs_of_job(const Settings& settings, pipeline::PrestepRequest& request) {
  const auto kind = registry::Location::kind_named_by(settings.output.value.value_or(""));
  if (settings.registry.value || settings.output.is_flag() || kind == registry::Location::Kind::snapshot) {
    add_outputs(settings, request.build);
    if (pipeline::needs_snapshot_folder(request)) {
      throw Error(Failure::usage, fmt::format("{} names an output that no cluster can take", settings.output.source),
                  "leave it out, or give `--registry HOST/REPO` or `--output dir:DIR`", Code::no_registry);
    }
  }
}

}  // namespace

Text venv_of_job(const Settings& settings, const Command& job) {
  const auto venv = settings.venv.is_default ? cluster::venv_of_job(job) : std::nullopt;
  return venv ? Text::of(*venv, fmt::format("`{}`", job[cluster::find_job_program(job)])) : settings.venv;
}

pipeline::PrestepRequest prestep_request(const Call& call, const Command& command) {
  const Settings& settings = call.settings;
  const cluster::Site& site = settings.site;
  if (site.defaults_error) {
    throw Error(*site.defaults_error);
  }
  pipeline::PrestepRequest request{.has_base = !settings.base.is_default,
                                   .mount_dirs = site.defaults.mount_dirs,
                                   .python_paths = site.defaults.python_paths,
                                   .script = cluster::script_of_job(command),
                                   .keep_venv_mount = settings.keep_venv_mount.value,
                                   .quiet = call.console.verbosity() == Verbosity::quiet};
  append(request.mount_dirs, site.admin.mount_dirs());
  const bool adds_needed = settings.add_needed.value || settings.add_needed.is_default;
  if (settings.rehearse.value) {
    request.rehearsal = rehearsal_settings(settings);
    request.rehearsal->add_needed = adds_needed;
  }
  const VenvRequest venv = venv_request(settings, venv_of_job(settings, command));
  request.image = value_of(settings.image, [&](const std::string& name) { return image_endpoint(settings, name); });
  if (request.image) {
    request.image->source = settings.image.source;
    request.build = {.venv = venv,
                     .excluded = exclusions_of(settings),
                     .allowed = allowances_of(settings),
                     .allowed_secrets = allowed_secrets_of(settings)};
    return request;
  }
  request.build = image_request(settings, venv, settings.base);
  request.is_cpu_only_by_default = settings.cpu_only.is_default;
  request.inherits_by_default = settings.inherit.is_default;
  request.build.cpu_only = request.build.cpu_only || request.is_cpu_only_by_default;
  if (request.inherits_by_default) {
    request.build.inherited = {"needed"};
  }
  add_outputs_of_job(settings, request);
  request.build.adds_wanted_libraries = adds_needed;
  if (request.build.rehearsal) {
    request.build.rehearsal->mounts = named_mounts(settings);  // Unlike `exec`, a job lacks the current folder.
    request.build.rehearsal->add_needed = adds_needed;
  }
  if (const auto cbcore = site.admin.cbcore_image()) {
    const Text base = Text::of(*cbcore, fmt::format("`{}`: `CBCORE_IMAGE`", site.admin.file.native()));
    request.cbcore = pipeline::Tried<Endpoint>::of([&] { return base_endpoint(settings, base); });
  }
  return request;
}

}  // namespace cswbuild::cli
