#include "pipeline/mirror.h"

#include <fmt/core.h>

#include "pipeline/inputs.h"
#include "resolver/mirror/index.h"
#include "support/held.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {

fs::path make_stand_in_venv(const fs::path& path) {
  const auto python = find_program("python3");
  if (!python || support::run({*python, "-I", "-m", "venv", "--without-pip", path}).status != 0) {
    throw Error(Failure::usage, "there is no venv, and no working `python3` to choose wheels for",
                "give `--venv DIR` of the Python version that the wheels are for; an empty one will do");
  }
  return path;
}

resolver::Mirror mirror(const BuildRequest& request, resolver::PinnedRequirements requirements, bool repack,
                        Observer& observer) {
  resolver::MirrorOptions options{.resolve = request.resolve,
                                  .pins = std::move(requirements.pins),
                                  .constraints = std::move(requirements.constraints),
                                  .repack = repack,
                                  .jobs = request.venv.jobs};
  if (!options.resolve.index_url) {
    options.resolve.index_url = std::move(requirements.index_url);
  }
  append(options.resolve.extra_index_urls, std::move(requirements.extra_index_urls));
  options.resolve.find_links = std::move(requirements.find_links);
  options.resolve.no_index = requirements.no_index;

  Session session(request.venv, observer);
  append(session.findings, std::move(requirements.findings));
  Workspace& workspace = session.workspace;
  const Selection selection =
      select_own_packages(scan_venv(request.venv, workspace, observer), request.excluded, workspace);
  const scanner::Environment& environment = *selection.environment;
  session.report(find_unknown_exclusions(request.excluded, selection));
  session.report(selection.findings);
  const scanner::Interpreter interpreter = scanner::probe_interpreter(environment, workspace.memo);
  options.base = interpreter.target;
  if (request.base && !request.sif_base()) {
    observer.begin("reading the base");
    options.base = read_base(request, interpreter, workspace).facts.target;
  }
  resolver::claim_mirror_folder(held(options.resolve.wheel_cache));
  observer.say(fmt::format("mirroring {} and {} for Python {}",
                           count_of(environment.distributions.size(), "installed package"),
                           count_of(options.pins.size(), "pin"), environment.python.text()));
  observer.begin("fetching wheels");
  return resolver::fill_mirror(environment, interpreter, options, workspace.cache, workspace.memo);
}

}  // namespace cswbuild::pipeline
