#include "pipeline/inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host/layers.h"
#include "base/image/inspect.h"
#include "base/own_python.h"
#include "base/unknown.h"
#include "check/base_python.h"
#include "contents/scaffolding.h"
#include "export/dir/output.h"
#include "export/sif/base.h"
#include "export/sif/output.h"
#include "pipeline/cluster_memory.h"
#include "pipeline/submission.h"
#include "registry/open.h"
#include "support/text/text.h"
#include "support/threads/latency.h"

namespace cswbuild::pipeline {
namespace {

/// Runs a task that waits on the network while the venv is scanned. If the path is no venv, the task is not started,
/// because the scan's error would have to wait for it to end.
template <class Task>
auto beside_the_scan(const BuildRequest& request, Task task) {
  const bool is_venv = scanner::is_environment(request.venv.real_path);
  return std::async(is_venv ? std::launch::async | std::launch::deferred : std::launch::deferred, task,
                    std::cref(request));
}

void refuse_base_as_output(const BuildRequest& request, const registry::Location& output) {
  const auto& base = request.base;
  const bool is_one_file = base && (base->location.is_archive() || request.sif_base());
  if (is_one_file && !output.path.empty() && real_location(output.path) == real_location(base->location.path)) {
    attributed_to(base->source, [&] {
      throw Error(Failure::usage, fmt::format("`{}` is both the base and the output", base->location.path.native()),
                  "name another file with `--output`");
    });
  }
}

std::vector<imagebuild::Destination> connect_outputs(const BuildRequest& request) {
  if (const auto& exported = request.exported) {
    refuse_base_as_output(request, exported->location);
    const auto check = request.exports_snapshot() ? exports::check_directory : exports::check_sif;
    attributed_to(exported->source, [&] { check(exported->location.path); });
  }
  std::vector<imagebuild::Destination> destinations;
  for (const Endpoint& target : request.targets) {
    refuse_base_as_output(request, target.location);
    imagebuild::Destination destination{.tags = request.tags, .is_registry = target.location.is_registry()};
    if (!target.location.tag.empty()) {
      destination.tags.push_back(target.location.tag);
    }
    attributed_to(target.source, [&] {
      destination.store = registry::open_store(target.location, target.options);
      destination.store->connect();
    });
    destinations.push_back(std::move(destination));
  }
  return destinations;
}

/// Nothing for `host` and for a SIF. The venv's interpreter runs on this machine, so the base must suit this machine.
std::optional<registry::Image> fetch_base_image(const BuildRequest& request) {
  if (!request.base || !request.base->location.is_store()) {
    return std::nullopt;
  }
  const Endpoint& base = *request.base;
  return attributed_to(base.source, [&] {
    return registry::read_image(base.location, base.options, registry::Platform::of_this_machine());
  });
}

base::Base inspect_any_base(const BuildRequest& request, std::optional<registry::Image> image,
                            const scanner::Interpreter& interpreter, Workspace& workspace) {
  if (const auto sif = request.sif_base()) {
    return exports::read_sif_base(*sif, interpreter.target, workspace.cache);
  }
  if (!image && request.makes_only_a_snapshot()) {
    return base::unknown_base(interpreter, workspace.memo);
  }
  return image ? inspect_image(*std::move(image), interpreter, workspace)
               : base::Base{.facts = base::host_base_facts(interpreter, workspace.memo)};
}

Inputs read_files(const BuildRequest& request, Session& session) {
  if (!request.job) {
    return {scan_venv(request.venv, session.workspace, session.observer)};
  }
  const std::shared_ptr<Submission>& submission = request.job->submission;
  return {.scan = submission->scan(request, session),
          .list_source = std::bind_front(&Submission::list_source, submission)};
}

std::string describe_venv(std::string_view verb, const scanner::Environment& scan,
                          const std::vector<std::string>& excluded) {
  const auto count = std::ranges::count_if(scan.distributions, [&](const scanner::Distribution& each) {
    return each.name != contents::own_distribution && std::ranges::count(excluded, each.name) == 0;
  });
  return fmt::format("{} `{}`: Python {}, {}", verb, scan.root.native(), scan.python.text(),
                     count_of(count, "package"));
}

}  // namespace

Inputs read_inputs(std::string_view verb, const BuildRequest& request, Session& session) {
  Observer& observer = session.observer;
  Workspace& workspace = session.workspace;
  auto destinations = beside_the_scan(request, connect_outputs);
  auto base_image = beside_the_scan(request, fetch_base_image);
  Inputs inputs = read_files(request, session);
  // A snapshot is named by its files' hashes, so each new file is hashed first, and copied later.
  if (request.exports_snapshot() && is_on_a_file_server(inputs.scan->root)) {
    workspace.memo.spool_files();
  }
  if (!verb.empty()) {
    observer.say(describe_venv(verb, *inputs.scan, request.excluded));
  }
  try {
    observer.begin("probing the interpreter");
    inputs.interpreter = scanner::probe_interpreter(*inputs.scan, workspace.memo);
    observer.begin("connecting");
    inputs.destinations = destinations.get();
    observer.begin("reading the base");
    inputs.base = inspect_any_base(request, base_image.get(), inputs.interpreter, workspace);
    KnownWorkers workers = recall_workers(request, *inputs.scan);
    inputs.workers_home = std::move(workers.home);
    if (inputs.base.is_unknown && workers.system) {
      base::adopt_report(std::move(workers.system), inputs.base);
    }
    base::adopt_own_python(*inputs.scan, inputs.interpreter, inputs.base);
  } catch (const Error&) {
    report_own_packages(inputs.scan, request, session);
    throw;
  }
  return inputs;
}

void report_own_packages(const SharedEnvironment& scan, const BuildRequest& request, Session& session) {
  const Selection own = select_own_packages(scan, request.excluded, session.workspace);
  session.packages.environment = own.environment;
  session.report(own.findings);
}

base::Base read_base(const BuildRequest& request, const scanner::Interpreter& interpreter, Workspace& workspace) {
  return inspect_any_base(request, fetch_base_image(request), interpreter, workspace);
}

base::Base inspect_image(registry::Image image, const scanner::Interpreter& interpreter, Workspace& workspace) {
  if (!check::is_for_linux(image.config)) {
    return {std::move(image), {.target = interpreter.target}};
  }
  return base::inspect_base(image, interpreter.target.python, workspace.cache, interpreter.target.free_threaded);
}

}  // namespace cswbuild::pipeline
