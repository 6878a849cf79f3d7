#include "cli/commands/worker.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/worker_image.h"
#include "cli/handover.h"
#include "cli/report/report.h"
#include "cli/settings/paths.h"
#include "cli/settings/settings.h"
#include "cluster/site/site_script.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

cluster::AdminDefaults read_site_values(const Settings& settings, Findings& findings) {
  const auto named = value_of(settings, "site-script", existing_file);
  cluster::AdminDefaults site = settings.site().admin;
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
  for (const std::string& folders : settings.list("mount-dirs")) {
    for (const std::string_view folder : split(folders, ",")) {
      if (!settings.enabled("dry-run") && !stat_path(folder)) {
        throw Error(Failure::usage, fmt::format("{}: there is no folder `{}`", settings.source("mount-dirs"), folder),
                    "check the path; a comma parts two folders");
      }
      mounts.push_back(absolute(folder));
    }
  }
  return mounts;
}

}  // namespace

Worker ready_worker(const Call& call) {
  const Settings& settings = call.settings;
  Worker worker{.site = read_site_values(settings, call.report.findings)};
  if (worker::can_allocate()) {
    const auto node = settings.text("gres-node");
    worker.allocation = {.avoided_node = node ? node : worker.site.text("GRES_NODE")};
  }
  worker::Container& container = worker.container;
  container.runtime =
      attributed_to(settings.source("runtime"), [&] { return worker::find_runtime(settings.text("runtime")); });
  container.mounts = mounts_for_worker(settings, worker.site);
  container.folder = fs::current_path();

  // No build is spent on what cannot start.
  worker::in_container(container, {});
  if (!worker.allocation && !settings.enabled("dry-run")) {
    require_program(container.runtime.program);
  }

  ready_worker_image(call, worker.site, container);
  return worker;
}

Command on_worker(const Worker& worker, const Command& command) {
  const Command contained = worker::in_container(worker.container, command);
  return worker.allocation ? worker::under_srun(*worker.allocation, contained) : contained;
}

}  // namespace cswbuild::cli
