#include "cli/commands/worker.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/handover.h"
#include "cli/report/console.h"
#include "cli/report/report.h"
#include "cli/report/status.h"
#include "cli/settings/additions.h"
#include "cli/settings/paths.h"
#include "cli/settings/request.h"
#include "cli/settings/settings.h"
#include "cluster/site/site_script.h"
#include "pipeline/images.h"
#include "pipeline/worker_image.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

cluster::AdminDefaults read_site_values(const Settings& settings, Findings& findings) {
  const auto named = value_of(settings.site_script, existing_file);
  cluster::AdminDefaults site = settings.site.admin;
  if (const auto script = named ? named : find_program("csrun_cpu")) {
    site.values.merge(
        cluster::parse_site_script(read_file(*script, cluster::site_script_size_limit), *script, findings).values);
  }
  return site;
}

/// The site's folders are not looked for, since they may be on the nodes alone.
std::vector<std::string> mounts_for_worker(const Settings& settings, const cluster::AdminDefaults& site) {
  const auto absolute = [](std::string_view folder) { return join_path("", fs::absolute(folder).native()); };
  std::vector<std::string> mounts;
  std::ranges::transform(site.mount_dirs(), std::back_inserter(mounts), absolute);
  append(mounts, named_mounts(settings));
  return mounts;
}

/// A site's `registry` and `output` are meant for its jobs, so they give way to what the runtime needs.
bool output_is_of_kind(const Settings& settings, std::string_view kind, const worker::Container& container) {
  const std::string output = settings.output.value.value_or("");
  if (!output.starts_with(kind) && settings.output.is_flag()) {
    throw Error(Failure::usage, fmt::format("`{}` does not run `{}`", container.runtime.program, output),
                "write `--output sif:FILE` for Apptainer and Singularity, and `--output oci:DIR` for Podman");
  }
  return output.starts_with(kind);
}

std::string ready_oci_image(const Settings& settings, Status& status, worker::Container& container) {
  const bool has_layout = output_is_of_kind(settings, "oci:", container);
  BuildRequest request = image_request(settings, venv_request(settings), settings.base);
  rehearse_only_to_add(request);
  if (settings.registry.is_flag()) {
    add_outputs(settings, request);
  } else {
    add_output(settings, has_layout ? settings.output : Text(), request);
  }
  return pipeline::use_new_image(std::move(request), settings.dry_run.value, status, container);
}

/// A dry run does not look for a SIF base.
BuildRequest sif_request(const Settings& settings, const Text& base) {
  const std::string& name = held(base.value);
  if (!settings.dry_run.value || !name.starts_with("sif:") || name == "sif:") {
    return image_request(settings, venv_request(settings), base);
  }
  BuildRequest request = image_request(settings, venv_request(settings), Text::of("host", ""));
  request.sif_base = real_location(name.substr(4));
  return request;
}

std::string ready_sif(const Settings& settings, const cluster::AdminDefaults& site, Status& status,
                      worker::Container& container) {
  const bool has_file = output_is_of_kind(settings, "sif:", container);
  if (settings.registry.is_flag()) {
    throw Error(Failure::usage, fmt::format("`{}` runs a SIF, which goes to no registry", container.runtime.program),
                "leave out `--registry`, or name a pushed image with `--image`");
  }
  const auto sites = settings.base.is_default ? site.text("SINGULARITY_IMAGE") : std::nullopt;
  const Text base = sites ? Text::of("sif:" + *sites, "the site's `SINGULARITY_IMAGE`") : settings.base;
  BuildRequest request = sif_request(settings, base);
  rehearse_only_to_add(request);
  const fs::path folder = has_file ? fs::path() : default_layout().path.parent_path() / "sif";
  const Text output =
      has_file ? settings.output : Text::of("sif:" + (folder / pipeline::worker_name(request)).native() + ".sif", "");
  if (settings.dry_run.value) {
    pipeline::foresee_sif(request, held(output.value).substr(4), container);
    return {};
  }
  if (!has_file) {
    make_directories(folder);
  }
  add_output(settings, output, request);
  return pipeline::use_new_sif(request, status, container);
}

}  // namespace

Worker ready_worker(const Call& call) {
  const Settings& settings = call.settings;
  Worker worker{.site = read_site_values(settings, call.report.findings)};
  if (worker::can_allocate()) {
    const auto node = settings.gres_node.value;
    worker.allocation = {.avoided_node = node ? node : worker.site.text("GRES_NODE")};
  }
  worker::Container& container = worker.container;
  container.runtime =
      attributed_to(settings.runtime.source, [&] { return worker::find_runtime(settings.runtime.value); });
  container.mounts = mounts_for_worker(settings, worker.site);
  container.folder = fs::current_path();

  // No build is spent on what cannot start.
  worker::in_container(container, {});
  if (!worker.allocation && !settings.dry_run.value) {
    require_program(container.runtime.program);
  }

  container.verify_tls = !settings.no_tls_verify.value && !settings.plain_http.value;
  Status status(call.console, call.report);
  if (const auto& image = settings.image.value) {
    attributed_to(settings.image.source, [&] {
      const std::string name = pipeline::image_of_run(*image).value_or(*image);
      pipeline::use_named_image(name, settings.dry_run.value, container);
      if (!settings.dry_run.value) {
        pipeline::note_named_image(name.starts_with("sif:") ? "sif:" + real_location(name.substr(4)).native()
                                                            : pipeline::name_in_history(image_endpoint(settings, name)),
                                   history_folder(), call.report.findings);
      }
    });
  } else if (pipeline::runs_on_podman(container)) {
    worker.built = ready_oci_image(settings, status, container);
  } else {
    worker.built = ready_sif(settings, worker.site, status, container);
  }
  if (worker.allocation && !settings.dry_run.value) {
    worker.allocation->comment = container.overlay.value_or(container.image).filename();
  }
  return worker;
}

void settle_memory(const std::string& program, const Call& call, worker::Allocation& allocation) {
  allocation.all_memory = allocation.whole_node && !worker::has_memory_variable(program);
  if (!allocation.all_memory || call.settings.dry_run.value) {
    return;
  }
  if (const auto limit = worker::memory_limit(program)) {
    allocation.all_memory = false;
    call.console.say(
        fmt::format("Slurm has `{}`, so the job gets the default memory and not all of the node's", *limit));
  }
}

Command on_worker(const Worker& worker, const Command& command) {
  const Command contained = worker::in_container(worker.container, command);
  return worker.allocation ? worker::under_srun(*worker.allocation, contained) : contained;
}

}  // namespace cswbuild::cli
