#include "resolver/mirror.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/pipeline/pipeline.h"
#include "resolver/mirror/index.h"
#include "support/fs/temporary.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using resolver::MirrorAction;

/// With requirements files alone, an empty venv of `python3` stands for this machine.
fs::path make_stand_in_venv(const fs::path& path) {
  const auto python = find_program("python3");
  if (!python || support::run({*python, "-I", "-m", "venv", "--without-pip", path}).status != 0) {
    throw Error(Failure::usage, "there is no venv, and no working `python3` to choose wheels for",
                "give `--venv DIR` of the Python version that the wheels are for; an empty one will do");
  }
  return path;
}

resolver::MirrorOptions mirror_options(const Settings& settings, const BuildRequest& request,
                                       resolver::PinnedRequirements requirements) {
  resolver::MirrorOptions options{.resolve = request.resolve,
                                  .pins = std::move(requirements.pins),
                                  .repack = settings.enabled("repack"),
                                  .jobs = request.venv.jobs};
  if (!options.resolve.index_url) {
    options.resolve.index_url = std::move(requirements.index_url);
  }
  append(options.resolve.extra_index_urls, std::move(requirements.extra_index_urls));
  return options;
}

resolver::Mirror mirror_venv(const BuildRequest& request, resolver::MirrorOptions options, Pipeline& pipeline) {
  const scanner::Environment& environment = select_venv(request, pipeline).environment;
  pipeline.report.packages.reset();
  Workspace& workspace = pipeline.workspace;
  const scanner::Interpreter interpreter = scanner::probe_interpreter(environment, workspace.memo);
  options.base = request.base ? fetch_base(request, interpreter, pipeline).facts.target : interpreter.target;
  resolver::claim_mirror_folder(*options.resolve.wheel_cache);
  pipeline.console.say(fmt::format("mirroring {} and {} for Python {}",
                                   count_of(environment.distributions.size(), "installed package"),
                                   count_of(options.pins.size(), "pin"), environment.python.text()));
  pipeline.status.begin("fetching wheels");
  return resolver::fill_mirror(environment, interpreter, options, workspace.cache, workspace.memo);
}

Json mirrored_wheel_json(const resolver::MirroredWheel& wheel) {
  return {{"name", wheel.name},
          {"version", wheel.version},
          {"action", resolver::action_name(wheel.action)},
          {"file", wheel.file}};
}

void report_mirror(const resolver::Mirror& mirror, Report& report) {
  append(report.findings, mirror.findings);
  report.fields["wheel_cache"] = mirror.folder.native();
  report.fields["fetched_bytes"] = mirror.fetched_bytes;
  report.fields["wheels"] = json_array(mirror.wheels, mirrored_wheel_json);
  const auto count = [&](MirrorAction action) {
    return std::ranges::count(mirror.wheels, action, &resolver::MirroredWheel::action);
  };
  report.summary.push_back(fmt::format("wheels: {} fetched ({}), {} kept, {} repacked, {} lacking",
                                       count(MirrorAction::fetched), human_size(mirror.fetched_bytes),
                                       count(MirrorAction::kept), count(MirrorAction::repacked),
                                       count(MirrorAction::lacking)));
  std::vector<std::string> failed;
  for (const resolver::MirroredWheel& wheel : mirror.wheels) {
    if (wheel.action == MirrorAction::failed) {
      failed.push_back(wheel.name);
    }
  }
  if (!failed.empty()) {
    throw Error(Failure::unfinished, fmt::format("could not mirror {}", quoted_list(failed)),
                "the warnings say why; the other wheels are in place, and another run goes on from here");
  }
  report.text = mirror.folder.native() + "\n";
}

}  // namespace

void mirror_command(const Call& call) {
  const std::vector<std::string>& files = call.settings.list("requirements");
  auto requirements = resolver::read_requirements({files.begin(), files.end()});
  std::optional<TemporaryDirectory> scratch;
  std::optional<fs::path> stand_in;
  if (!files.empty() && !call.settings.text("venv")) {
    stand_in = make_stand_in_venv(scratch.emplace().path() / "venv");
  }
  const BuildRequest request = mirror_request(call.settings, stand_in);
  const auto options = mirror_options(call.settings, request, std::move(requirements));
  run_pipeline(request.venv, call.console, call.report,
               [&](Pipeline& pipeline) { report_mirror(mirror_venv(request, options, pipeline), call.report); });
}

}  // namespace cswbuild::cli
