#include <fmt/core.h>

#include <algorithm>

#include "cluster/job/mounts.h"
#include "export/root_folder.h"
#include "pipeline/rehearsal/rehearsal.h"
#include "pipeline/rehearsal/verdict.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"

namespace cswbuild::pipeline {
namespace {

/// The steps that passed on this machine, with the paths that a worker would have.
worker::Script script_for_image(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted,
                                Session& session) {
  worker::Script script = rehearsal.script;
  script.steps.clear();
  for (const worker::Outcome& outcome : rehearsal.record.observation.outcomes) {
    if (outcome.passed()) {
      script.steps.push_back(outcome.step);
    }
  }
  const scanner::Environment& environment = drafted.environment();
  std::vector<std::string> names;
  std::ranges::transform(environment.distributions, std::back_inserter(names), &scanner::Distribution::name);
  const std::vector<std::string> bundled =
      cluster::judge_python_paths({}, environment, names,
                                  {request.additions.code.begin(), request.additions.code.end()}, true,
                                  session.workspace.memo)
          .bundled;
  script.python_paths = rehearsal.request.python_paths;
  std::erase_if(script.python_paths,
                [&](const std::string& path) { return std::ranges::count(bundled, cluster::behind_links(path)) > 0; });
  script.folder = cluster::is_mounted(script.folder, rehearsal.request.mounts) ? script.folder : "/";
  return script;
}

worker::Replay run_in_image(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted,
                            Session& session) {
  const worker::Script script = script_for_image(rehearsal, request, drafted, session);
  if (script.steps.empty() || rehearsal.request.runtimes.empty()) {
    return {};
  }
  session.observer.begin("rehearsing in the image");
  const TemporaryDirectory folder;
  worker::Sandbox sandbox{.root = folder.path() / "root",
                          .scratch = folder.path() / "scratch",
                          .variables = imagebuild::image_variables(drafted.draft),
                          .mounts = worker::mounted_folders(rehearsal.request.mounts, "/")};
  std::erase_if(sandbox.mounts, [](const std::string& mount) { return !stat_path(mount); });
  exports::RootFolderOptions options{.path = sandbox.root, .sif_base = request.sif_base()};
  for (const auto& [name, text] : worker::performer_files()) {
    if (name != "sitecustomize.py") {
      options.extra.push_back(Entry::bytes(join_path(worker::performer_folder, name), text));
    }
  }
  for (const std::string& mount : sandbox.mounts) {
    // If the runtime made the mount point, that might belong to another uid, and could then not be removed.
    if (is_folder(mount) && !relative_to(mount, "/tmp") && !relative_to(mount, "/usr")) {
      options.extra.push_back(Entry::directory(mount.substr(1)));
    }
  }
  make_directories(sandbox.root);
  make_directories(sandbox.scratch);
  fs::permissions(sandbox.root, static_cast<fs::perms>(0755));
  sandbox.files =
      exports::write_root_folder(options, drafted.draft, drafted.environment(), drafted.interpreter, session.workspace)
          .mounted;
  return worker::replay(script, sandbox, rehearsal.request.runtimes);
}

/// Whether a later build might get further with nothing changed, so that this result must not be remembered.
bool may_pass_later(const Rehearsal& rehearsal) {
  const RehearsalRequest& wanted = rehearsal.request;
  return (!rehearsal.record.replay.obstacle.empty() && wanted.insists_on_runtime) ||
         std::ranges::any_of(rehearsal.record.observation.outcomes, [&](const worker::Outcome& outcome) {
           const bool was_named = outcome.step == wanted.loader || wanted.imports.contains(outcome.step);
           return outcome.result == worker::Outcome::Result::hung || (was_named && !outcome.passed());
         });
}

Findings judge_both_runs(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted, Memo& memo) {
  const auto& [inputs, observation, replay, packages] = rehearsal.record;
  Findings findings;
  if (!observation.needs.empty() || !std::ranges::all_of(observation.outcomes, &worker::Outcome::passed) ||
      !std::ranges::all_of(replay.outcomes, &worker::Outcome::passed)) {
    WorkersView view(drafted, request.additions, rehearsal.request.mounts, memo);
    findings = judge_rehearsal(observation, replay, rehearsal.modules, request.allowed, view);
  }
  if (!replay.obstacle.empty()) {
    findings.push_back({.code = Code::not_run_in_image,
                        .level = rehearsal.request.insists_on_runtime ? Level::warning : Level::note,
                        .message = fmt::format("nothing was run in the image, since {}", replay.obstacle),
                        .hint = "name a runtime that works with `--runtime`, or give `--runtime none`"});
  }
  return findings;
}

}  // namespace

Findings conclude_rehearsal(Rehearsal rehearsal, bool base_can_run, const BuildRequest& request, const Drafted& drafted,
                            Session& session) {
  const RehearsalRequest& wanted = rehearsal.request;
  worker::Replay& replay = rehearsal.record.replay;
  rehearsal.is_remembered = rehearsal.is_remembered && (replay.obstacle.empty() || !wanted.retries_runtime);
  if (!rehearsal.is_remembered && base_can_run) {
    replay = run_in_image(rehearsal, request, drafted, session);
  }
  const std::vector<std::string>& steps = rehearsal.script.steps;
  session.observer.rehearsed({{steps.begin(), steps.end() - (wanted.loader.empty() ? 0 : 1)},
                              wanted.loader,
                              replay.runtime,
                              rehearsal.is_remembered});

  Findings findings = judge_both_runs(rehearsal, request, drafted, session.workspace.memo);
  if (Findings judged = findings; !may_pass_later(rehearsal) && apply_allowances(request.allowed, judged) == 0) {
    remember(rehearsal, session.workspace.cache);
  }
  return findings;
}

}  // namespace cswbuild::pipeline
