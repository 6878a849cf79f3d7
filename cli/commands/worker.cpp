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
#include "history/uses.h"
#include "pipeline/worker_image.h"
#include "pipeline/worker_snapshot.h"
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

/// A standing setting of `none` is meant for rehearsals. These commands cannot do without a runtime, so they find one.
worker::Runtime runtime_for_worker(const Text& setting) {
  if (setting.value == "none" && !setting.is_flag()) {
    return worker::find_runtime(std::nullopt);
  }
  return attributed_to(setting.source, [&] { return worker::find_runtime(setting.value); });
}

/// A site's `registry` and `output` are meant for its jobs, so they give way to what the runtime needs.
bool output_is_of_kind(const Settings& settings, registry::Location::Kind kind, const worker::Container& container) {
  const std::string output = settings.output.value.value_or("");
  const bool fits = registry::Location::kind_named_by(output) == kind;
  if (!fits && settings.output.is_flag()) {
    throw Error(Failure::usage, fmt::format("`{}` does not run `{}`", container.runtime.program, output),
                "write `--output sif:FILE` for Apptainer and Singularity, and `--output oci:DIR` for Podman");
  }
  return fits;
}

std::optional<registry::Location> ready_oci_image(const Settings& settings, Status& status,
                                                  worker::Container& container) {
  const bool has_layout = output_is_of_kind(settings, registry::Location::Kind::layout, container);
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
  const std::optional<registry::Location> sif = settings.dry_run.value ? value_of(base, sif_named) : std::nullopt;
  BuildRequest request = image_request(settings, venv_request(settings), sif ? Text::of("host", "") : base);
  if (sif) {
    request.base = Endpoint{*sif};
  }
  return request;
}

std::optional<registry::Location> ready_sif(const Settings& settings, const cluster::AdminDefaults& site,
                                            const pipeline::CommandRun& run, Status& status,
                                            worker::Container& container) {
  const bool has_file = output_is_of_kind(settings, registry::Location::Kind::sif, container);
  if (settings.registry.is_flag()) {
    throw Error(Failure::usage, fmt::format("`{}` runs a SIF, which goes to no registry", container.runtime.program),
                "leave out `--registry`, or name a pushed image with `--image`");
  }
  const auto sites = settings.base.is_default ? site.text("SINGULARITY_IMAGE") : std::nullopt;
  const Text base = sites ? Text::of("sif:" + *sites, "the site's `SINGULARITY_IMAGE`") : settings.base;
  BuildRequest request = sif_request(settings, base);
  rehearse_only_to_add(request);
  const auto folder =
      has_file ? std::nullopt : std::optional(real_location(default_layout().path.parent_path() / "sif"));
  const Text output =
      folder ? Text::of("sif:" + pipeline::latest_sif_link(request, *folder).native(), "") : settings.output;
  if (settings.dry_run.value) {
    pipeline::name_unbuilt_sif(request, registry::Location::parse(held(output.value)).path, container);
    return std::nullopt;
  }
  add_output(settings, output, request);
  return pipeline::use_new_sif(request, folder, run, status, container);
}

/// Nothing for a dry run.
std::optional<registry::Location> ready_named_image(const Endpoint& image, const Call& call,
                                                    const pipeline::CommandRun& run, worker::Container& container) {
  const bool dry_run = call.settings.dry_run.value;
  pipeline::use_named_image(image.location, dry_run, container);
  return dry_run ? std::nullopt
                 : std::optional(pipeline::hold_named_image(image, run, container, call.report.findings));
}

std::optional<registry::Location> ready_venv(const Settings& settings, const pipeline::CommandRun& run, Status& status,
                                             Worker& worker) {
  return pipeline::runs_on_podman(worker.container) ? ready_oci_image(settings, status, worker.container)
                                                    : ready_sif(settings, worker.site, run, status, worker.container);
}

/// The settings that say how to build, and none of those that say what.
Settings settings_for(const pipeline::BarePython& bare, Settings settings) {
  settings.venv = Text::of(bare.venv, "");
  settings.add_program = settings.add_file = settings.env = settings.include = settings.imports = settings.exclude =
      settings.inherit = settings.tag = {};
  settings.loader = settings.params = {};
  settings.add_needed = settings.cpu_only = {};
  settings.add_library = {{.words = bare.libraries}, bare.libraries};
  return settings;
}

void ready_snapshot(const registry::Location& snapshot, const Call& call, const pipeline::CommandRun& run,
                    Worker& worker) {
  const Settings& settings = call.settings;
  const auto sites = settings.base.is_default && !pipeline::runs_on_podman(worker.container)
                         ? worker.site.text("SINGULARITY_IMAGE")
                         : std::nullopt;
  if (const std::string base = sites ? "sif:" + *sites : settings.base.value.value_or("host"); base != "host") {
    ready_named_image(runnable_endpoint(settings, base), call, run, worker.container);
  } else {
    Report unread;  // What a build of an empty venv finds says nothing of the snapshot.
    Status status(call.console, unread);
    const auto bare = pipeline::bare_python_for(snapshot, default_layout().path.parent_path() / "bare");
    ready_venv(settings_for(bare, settings), run, status, worker);
  }
  pipeline::use_snapshot(snapshot, run, settings.dry_run.value, worker.container, call.report.findings);
}

std::optional<registry::Location> ready_image_setting(const Call& call, const pipeline::CommandRun& run,
                                                      Worker& worker) {
  const Endpoint image = runnable_endpoint(call.settings, held(call.settings.image.value));
  if (image.location.kind != registry::Location::Kind::snapshot) {
    return ready_named_image(image, call, run, worker.container);
  }
  ready_snapshot(image.location, call, run, worker);
  return image.location;
}

}  // namespace

Worker ready_worker(const Call& call) {
  const Settings& settings = call.settings;
  Worker worker{.site = read_site_values(settings, call.report.findings)};
  if (settings.slurm.value && worker::can_allocate()) {
    const auto node = settings.gres_node.value;
    worker.allocation = {.avoided_node = node ? node : worker.site.text("GRES_NODE")};
  }
  worker::Container& container = worker.container;
  container.runtime = runtime_for_worker(settings.runtime);
  container.mounts = mounts_for_worker(settings, worker.site);
  container.folder = fs::current_path();

  // No build is spent on what cannot start.
  worker::in_container(container, {});
  if (!worker.allocation && !settings.dry_run.value) {
    require_program(container.runtime.program);
  }

  container.verify_tls = !settings.no_tls_verify.value && !settings.plain_http.value;
  const pipeline::CommandRun run{history_folder(), worker.allocation.has_value()};
  std::optional<registry::Location> image;
  if (settings.image.value) {
    image = attributed_to(settings.image.source, [&] { return ready_image_setting(call, run, worker); });
  } else {
    Status status(call.console, call.report);
    image = worker.built = ready_venv(settings, run, status, worker);
  }
  if (worker.allocation && image) {
    worker.allocation->comment = history::job_comment(*image);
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
