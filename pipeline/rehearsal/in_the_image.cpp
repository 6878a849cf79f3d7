#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cluster/job/mounts.h"
#include "export/dir/read_ahead.h"
#include "export/root_folder.h"
#include "pipeline/rehearsal/memory.h"
#include "pipeline/rehearsal/verdict.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"

namespace cswbuild::pipeline {
namespace {

using worker::Outcome;

/// A job's loader is known to work on the user node, so it is tried in the image even if it failed when watched.
bool is_worth_replaying(const Outcome& outcome, const RehearsalRequest& wanted) {
  return outcome.passed() || (wanted.job && outcome.result == Outcome::Result::failed);
}

/// The steps that are worth it, with the paths that a worker would have.
worker::Script script_for_image(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted,
                                Session& session) {
  worker::Script script = rehearsal.script;
  script.steps.clear();
  for (const Outcome& outcome : rehearsal.record.observation.outcomes) {
    if (is_worth_replaying(outcome, rehearsal.request)) {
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
  if (script.folder.empty()) {
    script.folder = "/tmp";
  } else if (!cluster::is_mounted(script.folder, rehearsal.request.mounts)) {
    script.folder = "/";
  }
  script.as_worker = rehearsal.request.job.has_value();
  return script;
}

std::map<std::string, std::string> mounts_of(const RehearsalRequest& wanted) {
  std::map<std::string, std::string> mounts = wanted.job ? wanted.job->mounts : std::map<std::string, std::string>();
  for (const std::string& folder : wanted.mounts) {
    if (std::ranges::none_of(mounts, [&](const auto& mount) { return mount.second == folder; })) {
      mounts.emplace(folder, folder);
    }
  }
  std::erase_if(mounts, [](const auto& mount) { return mount.first == "/" || !stat_path(mount.second); });
  return mounts;
}

worker::Sandbox make_sandbox(const fs::path& folder, const Rehearsal& rehearsal, const BuildRequest& request,
                             const Drafted& drafted, Workspace& workspace) {
  worker::Sandbox sandbox{.root = folder / "root",
                          .scratch = folder / "scratch",
                          .mounts = mounts_of(rehearsal.request),
                          .changes_nothing = rehearsal.request.job.has_value()};
  exports::RootFolderOptions options{.path = sandbox.root,
                                     .sif_base = request.sif_base(),
                                     .is_snapshot = request.makes_only_a_snapshot(),
                                     .extra = worker::performer_files(worker::performer_folder, rehearsal.job_file())};
  for (const auto& [place, source] : sandbox.mounts) {
    // If the runtime made the mount point, that might belong to another uid, and could then not be removed.
    if (is_folder(source) && !relative_to(place, "/tmp") && !relative_to(place, "/usr")) {
      options.extra.push_back(Entry::directory(place.substr(1)));
    }
  }
  make_directories(sandbox.root);
  make_directories(sandbox.scratch);
  fs::permissions(sandbox.root, static_cast<fs::perms>(0755));
  exports::RootFolder root =
      exports::write_root_folder(options, drafted.draft, drafted.environment(), drafted.interpreter, workspace);
  std::erase_if(root.mounted, [&](const auto& file) {  // Where the job mounts a place, the workers see the live files.
    return std::ranges::any_of(sandbox.mounts,
                               [&](const auto& mount) { return relative_to(file.first, mount.first).has_value(); });
  });
  sandbox.python = root.python;
  if (const std::string& home = rehearsal.request.workers_home;
      !home.empty() && cluster::is_mounted(home, rehearsal.request.mounts)) {
    sandbox.home = home;
  }
  sandbox.files = std::move(root.mounted);
  sandbox.variables = worker::thread_limits();
  append(sandbox.variables, std::move(root.variables));
  if (!root.python_paths.empty()) {
    sandbox.variables.push_back(fmt::format("PYTHONPATH={}", fmt::join(root.python_paths, ":")));
  }
  return sandbox;
}

/// A loader may give a worker other values than the user node, or write in a worker's own cache. Neither is a fault, so
/// in those cases it runs once more in the user node's role.
worker::Replay replay_and_compare(worker::Script script, const worker::Sandbox& sandbox, const Rehearsal& rehearsal) {
  const worker::Observation& observation = rehearsal.record.observation;
  worker::Replay replay = worker::replay(script, sandbox, rehearsal.isolation);
  if (replay.outcomes.empty() || !worker::is_loader(replay.outcomes.back().step)) {
    return replay;
  }
  Outcome& outcome = replay.outcomes.back();
  outcome.hold_to(observation.reference);
  const auto has_other_values = [&] {
    return outcome.passed() && observation.values != worker::Values::unknown &&
           outcome.batch.values != observation.reference.values;
  };
  if (std::exchange(script.as_worker, false) && (has_other_values() || outcome.failed_for(Outcome::Cause::write))) {
    for (Outcome& again : worker::replay(script, sandbox, rehearsal.isolation).outcomes) {
      again.hold_to(observation.reference);
      append(again.uses, std::move(outcome.uses));
      outcome = std::move(again);
    }
  }
  if (outcome.passed() && observation.values != worker::Values::unknown) {
    replay.values = has_other_values() ? worker::Values::different : worker::Values::same;
  }
  return replay;
}

/// A host that the run on this machine did without counts as needed only if the failure is the network's.
void add_host(const worker::Need& need, std::vector<worker::Need>& needs) {
  const auto is_same = [&](const worker::Need& other) {
    return other.step == need.step && other.use.name == need.use.name;
  };
  if (const auto known = std::ranges::find_if(needs, is_same); known == needs.end()) {
    needs.push_back(need);
  } else if (need.weight == worker::Need::Weight::required) {
    known->weight = need.weight;
  }
}

/// A worker may read other files of the mounts than the user node does, or try other hosts.
void settle_replay(RehearsalRecord& record, const std::vector<std::string>& mounts) {
  for (Outcome& outcome : record.replay.outcomes) {
    for (const worker::Use& use : std::exchange(outcome.uses, {})) {
      const auto holds_it = [&](const std::string& mount) { return relative_to(use.path, mount).has_value(); };
      if (use.kind == worker::Use::Kind::host && !outcome.passed()) {
        const auto weight = outcome.failed_for(Outcome::Cause::network) ? worker::Need::Weight::required
                                                                        : worker::Need::Weight::unknown;
        add_host({use, outcome.step, weight, outcome.details}, record.observation.needs);
      } else if (!use.path.empty() && std::ranges::any_of(mounts, holds_it)) {
        (use.is_found_on_disk() ? note_read : note_sought)(use.path, record);
      }
    }
  }
}

/// Whether it ran.
bool run_in_image(Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted, Session& session) {
  const worker::Script script = script_for_image(rehearsal, request, drafted, session);
  if (rehearsal.request.insists_on_runtime) {
    rehearsal.isolation.bubblewrap.reset();
  }
  if (script.steps.empty() || (!rehearsal.isolation.bubblewrap && rehearsal.isolation.runtimes.empty())) {
    return false;
  }
  session.observer.begin(request.makes_only_a_snapshot() ? "rehearsing in the snapshot" : "rehearsing in the image");
  const TemporaryDirectory folder(room_for_programs(session.workspace.cache));
  worker::Sandbox sandbox = make_sandbox(folder.path(), rehearsal, request, drafted, session.workspace);
  sandbox.listener = std::bind_front(&Observer::doing, &session.observer);
  rehearsal.record.replay = replay_and_compare(script, sandbox, rehearsal);
  settle_replay(rehearsal.record, rehearsal.request.mounts);
  return rehearsal.record.replay.obstacle.empty();
}

/// Whether a later build might get further with nothing changed, so that this result must not be remembered.
bool may_pass_later(const Rehearsal& rehearsal) {
  const RehearsalRequest& wanted = rehearsal.request;
  const auto is_unsettled = [&](const Outcome& outcome) {
    const bool was_named = !wanted.job && (outcome.step == wanted.loader || wanted.imports.contains(outcome.step));
    return outcome.result == Outcome::Result::hung || outcome.failed_for(Outcome::Cause::resources) ||
           (was_named && !outcome.passed());
  };
  return std::ranges::any_of(rehearsal.record.observation.outcomes, is_unsettled) ||
         std::ranges::any_of(rehearsal.record.replay.outcomes, is_unsettled);
}

/// The runs in the snapshot know best, since `--cpu-only` may have changed a library. The loader, which is the last
/// step, gets the first rows, since those outrank later ones for the same library.
std::string touched_in(const RehearsalRecord& record) {
  const std::vector<Outcome>& outcomes =
      record.replay.outcomes.empty() ? record.observation.outcomes : record.replay.outcomes;
  std::string rows;
  for (const Outcome& outcome : outcomes) {
    rows.insert(0, outcome.touched);
  }
  return rows;
}

Rehearsed account_of(const Rehearsal& rehearsal, const BuildRequest& request) {
  const RehearsalRequest& wanted = rehearsal.request;
  const std::vector<std::string>& steps = rehearsal.script.steps;
  const auto gave_batch = [&](const Outcome& outcome) { return outcome.step == wanted.loader && outcome.passed(); };
  return {.imports = {steps.begin(), steps.end() - (wanted.loader.empty() ? 0 : 1)},
          .loader = wanted.loader,
          .runtime = rehearsal.record.replay.runtime,
          .is_remembered = rehearsal.is_remembered,
          .is_snapshot = request.makes_only_a_snapshot(),
          .has_batch = wanted.loader.empty() ||
                       std::ranges::any_of(rehearsal.record.observation.outcomes, gave_batch) ||
                       std::ranges::any_of(rehearsal.record.replay.outcomes, gave_batch),
          .is_jobs = wanted.job.has_value()};
}

}  // namespace

Findings conclude_rehearsal(Rehearsal rehearsal, bool base_can_run, const BuildRequest& request, const Drafted& drafted,
                            Session& session) {
  // A run in the image that could not be made is tried again each time.
  if (base_can_run && rehearsal.record.replay.runtime.empty() && run_in_image(rehearsal, request, drafted, session)) {
    rehearsal.is_remembered = false;
  }
  session.read_ahead_rows.insert(0, touched_in(rehearsal.record));
  // A job may have its snapshot already, and then writes none in this session.
  if (const auto& output = request.exported; output && request.exports_snapshot() && rehearsal.request.is_in_job) {
    exports::note_read_ahead(output->location.path, session.read_ahead_rows);
  }
  session.observer.rehearsed(account_of(rehearsal, request));
  Findings findings = judge_rehearsal(rehearsal, request, drafted, session.workspace.memo);
  if (Findings judged = findings; !may_pass_later(rehearsal) && apply_allowances(request.allowed, judged) == 0) {
    remember(rehearsal, session.workspace.cache);
  }
  return findings;
}

}  // namespace cswbuild::pipeline
