#include "cli/commands/prestep.h"

#include <fmt/core.h>

#include "cli/pipeline/pipeline.h"
#include "cli/settings/allowances.h"
#include "cluster/site/site.h"
#include "scanner/pyvenv.h"
#include "support/text.h"

namespace cswbuild::cli {
namespace {

/// The job's own interpreter knows its venv better than `$VIRTUAL_ENV` does.
Settings with_venv_of_job(const Settings& settings, const cluster::Job& job) {
  const auto venv = settings.is_default("venv") ? cluster::venv_of_program(job.program()) : std::nullopt;
  return venv ? settings.with("venv", *venv, fmt::format("`{}`", job.program())) : settings;
}

void require_sound_mounts(cluster::Mounts mounts, const cluster::Site& site, const Settings& settings, Report& report) {
  append(mounts.mount_dirs, site.admin.mount_dirs());
  Findings findings = cluster::check_python_paths(mounts);
  apply_allowances(settings.list("allow"), findings);
  const auto errors = std::ranges::count(findings, Level::error, &Finding::level);
  append(report.findings, std::move(findings));
  if (errors > 0) {
    throw Error(
        Failure::checks,
        fmt::format("the workers could not use {}, so the job was not started", count_of(errors, "Python path")),
        "follow the hint of each error; where the cluster mounts its volumes by itself, give "
        "`--allow unmounted-python-path`");
  }
}

/// The client that will read the debug args is that of the job's interpreter, whichever venv ships.
cluster::Client client_of_job(const cluster::Job& job, const VenvRequest& venv, Pipeline& pipeline) {
  pipeline.status.begin("asking the client for its debug args");
  Memo& memo = pipeline.workspace.memo;
  for (const fs::path& path : {cluster::venv_of_program(job.program()).value_or(venv.path), venv.path}) {
    const auto environment = attributed_to(venv.source, [&] { return scanner::read_pyvenv(path, memo); });
    if (auto client = cluster::find_client(environment, memo)) {
      return *std::move(client);
    }
  }
  throw Error(Failure::usage,
              fmt::format("the venv `{}` has no Cerebras client to hand an image to", venv.path.native()),
              "install `cerebras_pytorch` in it, or name the job's venv with `--venv`", "no-client");
}

/// Asks the registry for the manifest, and names the image by its digest.
std::string confirm_in_registry(const Settings& settings, const std::string& name, Pipeline& pipeline) {
  pipeline.status.begin("confirming the image");
  const Endpoint image = image_endpoint(settings, name);
  if (image.location.kind != registry::Location::Kind::registry) {
    throw Error(Failure::usage, fmt::format("`{}` is in no registry, so the cluster cannot pull it", name),
                fmt::format("push it with `cswbuild copy {} HOST/REPO`", name));
  }
  const auto store = registry::open_store(image.location, image.options);
  return store->image_name(registry::require_manifest(*store, image.location).digest(), image.location.tag);
}

bool pushes_to_registry(const BuildRequest& request) {
  return !request.targets.empty() && request.targets.front().location.kind == registry::Location::Kind::registry;
}

bool writes_to_folder(const BuildRequest& request) {
  return request.exported && request.exported->kind == Export::Kind::directory;
}

BuildRequest request_for_cluster(const Settings& settings) {
  BuildRequest request = build_request(settings);
  if (!pushes_to_registry(request) && !writes_to_folder(request)) {
    throw Error(
        Failure::usage, "the job asks for a custom worker image, but no registry is set to push it to",
        "ask the site's administrator for the `registry` setting, which belongs in `/etc/cswbuild/config.yaml`; "
        "or export `CSWBUILD_REGISTRY=HOST/REPO`, or `CSWBUILD_OUTPUT=dir:DIR` on shared storage",
        "no-registry");
  }
  return request;
}

/// Chooses the base, where the settings leave it open.
Settings with_base_for(const cluster::Client& client, const Settings& settings, const cluster::Site& site,
                       Report& report) {
  if (!settings.is_default("base")) {
    return settings;
  }
  if (const auto cbcore = site.admin.cbcore_image(); cbcore && client.needs_cbcore_base()) {
    return settings.with("base", *cbcore, fmt::format("`{}`: `CBCORE_IMAGE`", site.admin.file.native()));
  }
  report.findings.push_back(
      {.code = "no-base",
       .message = "no `base` is set, so the image is built on `host`, this machine's Python",
       .hint = client.needs_cbcore_base()
                   ? fmt::format("the workers of release {} must derive from cbcore: set `base`, or give "
                                 "`--admin-defaults` a file with `CBCORE_IMAGE`",
                                 client.version)
                   : "ask the site's administrator for the `base` setting, or set it to `host`"});
  return settings;
}

void build_for_job(const Settings& settings, const cluster::Site& site, const cluster::Mounts& mounts,
                   Delivery& delivery, Pipeline& pipeline) {
  Report& report = pipeline.report;
  BuildRequest request = request_for_cluster(settings);
  const bool by_image = pushes_to_registry(request) && (delivery.client.takes_image() || !writes_to_folder(request));
  if (by_image) {
    cluster::require_image_field(delivery.client);
    request = build_request(with_base_for(delivery.client, settings, site, report));
  }
  const auto [environment, outputs] = build_image(request, pipeline);
  append(report.findings, cluster::find_shadowed_packages(mounts.python_paths, environment));
  if (by_image) {
    delivery.image = confirm_in_registry(settings, outputs.image_name, pipeline);
  } else {
    delivery.mounts = {outputs.snapshot->mount_dirs, outputs.snapshot->python_paths};
  }
}

}  // namespace

Delivery run_prestep(const cluster::FlaggedJob& flagged, const Call& call) {
  const Settings settings = with_venv_of_job(call.settings, flagged.job);
  const cluster::Site& site = call.settings.site();
  if (site.defaults_error) {
    throw Error(*site.defaults_error);
  }
  const auto named_image = settings.text("image");
  const VenvRequest venv = named_image ? venv_request(settings) : request_for_cluster(settings).venv;
  cluster::Mounts mounts = flagged.mounts();
  append(mounts.mount_dirs, site.defaults.mount_dirs);
  append(mounts.python_paths, site.defaults.python_paths);
  require_sound_mounts(mounts, site, settings, call.report);

  Delivery delivery;
  run_pipeline(venv, call.console, call.report, [&](Pipeline& pipeline) {
    delivery.client = client_of_job(flagged.job, venv, pipeline);
    cluster::require_readable_args(flagged, delivery.client);
    if (named_image) {
      cluster::require_image_field(delivery.client);
      delivery.image = attributed_to(settings.source("image"),
                                     [&] { return confirm_in_registry(settings, *named_image, pipeline); });
    } else {
      build_for_job(settings, site, mounts, delivery, pipeline);
    }
  });
  return delivery;
}

}  // namespace cswbuild::cli
