#include "cli/commands/prestep.h"

#include <fmt/core.h>

#include "cli/commands/old_image.h"
#include "cli/pipeline/pipeline.h"
#include "cli/settings/allowances.h"
#include "cluster/job/mounts.h"
#include "cluster/site/site.h"
#include "registry/open.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using cluster::Delivery;
using cluster::JobRequest;

void require_fit_for_workers(Findings findings, const Settings& settings, Report& report) {
  apply_allowances(settings.list("allow"), findings);
  const auto errors = std::ranges::count(findings, Level::error, &Finding::level);
  const bool is_unmounted = std::ranges::count(findings, Code::unmounted_python_path, &Finding::code) > 0;
  append(report.findings, std::move(findings));
  if (errors > 0) {
    throw Error(Failure::checks,
                fmt::format("the checks found {}, so no workers were started", count_of(errors, "error")),
                is_unmounted ? "follow the hint of each error; where the cluster mounts its volumes by itself, give "
                               "`--allow unmounted-python-path`"
                             : "follow the hint of each error, or accept it with `--allow CODE`");
  }
}

std::vector<std::string> names_of(const scanner::Environment& environment) {
  std::vector<std::string> names;
  std::ranges::transform(environment.distributions, std::back_inserter(names), &scanner::Distribution::name);
  return names;
}

/// Notes in `delivery` which Python paths give way, and returns what is wrong with the others.
Findings settle_paths(const JobRequest& job, const scanner::Environment& environment,
                      const std::vector<std::string>& shipped, const cluster::Site& site, Delivery& delivery,
                      Memo& memo) {
  std::vector<std::string> python_paths = job.python_paths;
  append(python_paths, site.defaults.python_paths);
  std::vector<std::string> mount_dirs = job.mount_dirs;
  append(mount_dirs, site.defaults.mount_dirs);
  append(mount_dirs, site.admin.mount_dirs());

  cluster::PathVerdict verdict =
      cluster::judge_python_paths(python_paths, environment, shipped, !delivery.keep_venv_mount, memo);
  delivery.bundled_paths = std::move(verdict.bundled);
  std::ranges::transform(python_paths, std::back_inserter(delivery.checked_paths), cluster::behind_links);
  append(verdict.findings, cluster::check_python_paths(verdict.staying, mount_dirs));
  return verdict.findings;
}

void require_image_field(const cluster::Client& client) {
  if (!client.takes_image) {
    throw Error(Failure::usage,
                fmt::format("the debug args of Cerebras client {} have no field for a worker image", client.version),
                "bring the packages by a mount: use `--output dir:DIR`, with DIR on storage that the workers see");
  }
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
        Code::no_registry);
  }
  return request;
}

/// Chooses the base, where the settings leave it open.
Settings with_base_for(const cluster::Client& client, const Settings& settings, const cluster::Site& site,
                       Report& report) {
  if (!settings.is_default("base")) {
    return settings;
  }
  if (const auto cbcore = site.admin.cbcore_image(); cbcore && client.needs_cbcore_base) {
    return settings.with("base", *cbcore, fmt::format("`{}`: `CBCORE_IMAGE`", site.admin.file.native()));
  }
  report.findings.push_back(
      {.code = Code::no_base,
       .message = "no `base` is set, so the image is built on `host`, this machine's Python",
       .hint = client.needs_cbcore_base
                   ? fmt::format("the workers of release {} must derive from cbcore: set `base`, or give "
                                 "`--admin-defaults` a file with `CBCORE_IMAGE`",
                                 client.version)
                   : "ask the site's administrator for the `base` setting, or set it to `host`"});
  return settings;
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

void build_for_job(const JobRequest& job, const Settings& settings, Delivery& delivery, Pipeline& pipeline) {
  const cluster::Site& site = settings.site();
  BuildRequest request = request_for_cluster(settings);
  const bool by_image = pushes_to_registry(request) && (job.client.takes_image || !writes_to_folder(request));
  if (by_image) {
    require_image_field(job.client);
    request = build_request(with_base_for(job.client, settings, site, pipeline.report));
  }
  const Outputs outputs = build_image(request, pipeline, [&](const DraftedVenv& venv) {
    Findings findings =
        settle_paths(job, venv.environment, names_of(venv.environment), site, delivery, pipeline.workspace.memo);
    // A snapshot is mounted into cbcore up to release 2.1, and cbcore has its own.
    if (by_image || !job.client.needs_cbcore_base) {
      const base::BaseFacts none;
      append(findings, find_missing_sidecar_packages(venv.exclusions, by_image ? venv.draft.base.facts : none));
    }
    require_fit_for_workers(std::move(findings), settings, pipeline.report);
  });
  if (by_image) {
    delivery.image = confirm_in_registry(settings, outputs.image_name, pipeline);
  } else {
    delivery.snapshot = outputs.snapshot->path;
    delivery.mount_dirs = outputs.snapshot->mount_dirs;
    delivery.python_paths = outputs.snapshot->python_paths;
    std::ranges::transform(delivery.python_paths, std::back_inserter(delivery.checked_paths), cluster::behind_links);
  }
}

void take_old_image(const JobRequest& job, const Settings& settings, Delivery& delivery, Pipeline& pipeline) {
  require_image_field(job.client);
  delivery.image = attributed_to(settings.source("image"),
                                 [&] { return confirm_in_registry(settings, *settings.text("image"), pipeline); });
  OldImage old = examine_old_image(image_endpoint(settings, delivery.image), venv_request(settings),
                                   exclusions_of(settings), pipeline);
  append(old.findings,
         settle_paths(job, old.environment, old.packages, settings.site(), delivery, pipeline.workspace.memo));
  require_fit_for_workers(std::move(old.findings), settings, pipeline.report);
}

}  // namespace

void require_destination(const Settings& settings) {
  if (const auto& error = settings.site().defaults_error) {
    throw Error(*error);
  }
  if (!settings.text("image")) {
    request_for_cluster(settings);
  }
}

Delivery run_prestep(const JobRequest& job, const Settings& settings, const Call& call) {
  Delivery delivery{.keep_venv_mount = settings.enabled("keep-venv-mount"),
                    .quiet = call.console.verbosity() == Verbosity::quiet};
  if (!job.client.is_recognised && !delivery.keep_venv_mount) {
    throw Error(
        Failure::usage,
        fmt::format("Cerebras client {} is not one that cswbuild can keep from mounting the venv over the image",
                    job.client.version),
        "update cswbuild, or accept the mount with `--keep-venv-mount` or `CSWBUILD_KEEP_VENV_MOUNT=1`",
        Code::unknown_client);
  }
  run_pipeline(venv_request(settings), call.console, call.report, [&](Pipeline& pipeline) {
    (settings.text("image") ? take_old_image : build_for_job)(job, settings, delivery, pipeline);
  });
  return delivery;
}

void check_further_paths(const JobRequest& job, const Settings& settings, const Call& call) {
  const VenvRequest venv = venv_request(settings);
  Report told_already;
  run_pipeline(venv, call.console, told_already, [&](Pipeline& pipeline) {
    const scanner::Environment& environment = scan_venv(venv, exclusions_of(settings), pipeline);
    append(call.report.findings,
           cluster::judge_python_paths(job.python_paths, environment, names_of(environment),
                                       !settings.enabled("keep-venv-mount"), pipeline.workspace.memo)
               .findings);
  });
}

}  // namespace cswbuild::cli
