#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/statvfs.h>

#include <array>

#include "cluster/job/mounts.h"
#include "contents/scaffolding.h"
#include "pipeline/file_dates.h"
#include "pipeline/rehearsal/lacks.h"
#include "pipeline/rehearsal/memory.h"
#include "pipeline/rehearsal/rehearsal.h"
#include "scanner/modules.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/text/text.h"
#include "worker/loader/plan.h"

namespace cswbuild::pipeline {
namespace {

std::map<std::string, std::string> list_modules(const scanner::Environment& environment, Memo& memo) {
  std::map<std::string, std::string> modules;
  for (const scanner::Distribution& distribution : environment.distributions) {
    for (const std::string& module :
         distribution.editable() ? scanner::modules_of(scanner::find_editable_source(environment, distribution, memo))
                                 : scanner::modules_of(environment, distribution)) {
      modules.emplace(replace_all(module, "/", "."), distribution.name);
    }
  }
  return modules;
}

/// `--import all` passes over private modules, and over scripts and tests that a package installs by mistake.
bool is_meant_for_import(std::string_view module) {
  static constexpr auto strays =
      std::to_array<std::string_view>({"benchmarks", "bin", "build", "conftest", "doc", "docs", "example", "examples",
                                       "noxfile", "samples", "scripts", "setup", "test", "testing", "tests", "tools"});
  return !contains(module, "-") && !contains(module, "__mypyc") &&
         std::ranges::none_of(split(module, "."), [](std::string_view part) {
           return part.starts_with('_') || part.starts_with("test_") || std::ranges::count(strays, part) > 0;
         });
}

worker::Script script_of(const RehearsalRequest& wanted, const BuildRequest& request, const Drafted& drafted,
                         const std::map<std::string, std::string>& modules) {
  std::set<std::string> imports = wanted.imports;
  if (imports.erase("all") > 0) {
    for (const auto& [module, package] : modules) {
      if (is_meant_for_import(module) && !contents::is_seed_package(package)) {
        imports.insert(module);
      }
    }
  }
  worker::Script script{.steps = {imports.begin(), imports.end()},
                        .folder = wanted.job ? "" : fs::current_path(),
                        .timeout = wanted.timeout};
  std::ranges::copy_if(wanted.own_paths, std::back_inserter(script.python_paths), [&](const std::string& path) {
    return !relative_to(cluster::behind_links(path), drafted.environment().root.native()) &&
           !relative_to(path, drafted.interpreter.stdlib.native()) && is_folder(path);
  });
  append(script.python_paths, wanted.python_paths);
  script.python_paths.insert(script.python_paths.end(), request.additions.code.begin(), request.additions.code.end());
  if (!wanted.loader.empty()) {
    script.steps.push_back(wanted.loader);
    script.loader_plan = wanted.job ? ""
                                    : worker::encode_plan({.loader = wanted.loader,
                                                           .params = wanted.params,
                                                           .are_params_optional = wanted.are_params_optional});
  }
  return script;
}

/// The image's variables, with each path in the image turned into the path of the same file on this machine.
std::map<std::string, std::string> variables_for_this_machine(const std::vector<contents::Addition>& additions,
                                                              const additions::Request& request,
                                                              const std::string& venv) {
  std::map<std::string, std::string> variables;
  for (const contents::Addition& addition : additions) {
    std::string value = replace_all(addition.value, fmt::format("/{}", contents::image_prefix), venv);
    for (const auto& [place, source] : request.files) {
      const auto inside = relative_to(addition.value, place);
      value = inside ? join_path(source, *inside) : value;
    }
    if (addition.kind == contents::Addition::Kind::variable) {
      variables[addition.name] = value;
    }
  }
  return variables;
}

/// Each folder once, with no link in it, and none that lies in another.
std::vector<std::string> outermost_folders(const std::vector<std::string>& folders) {
  std::set<std::string> real;
  std::ranges::transform(folders, std::inserter(real, real.end()), cluster::behind_links);
  std::vector<std::string> outermost;
  for (const std::string& folder : real) {
    const auto holds_it = [&](const std::string& other) { return relative_to(folder, other).has_value(); };
    if (folder.size() > 1 && is_folder(folder) && std::ranges::none_of(outermost, holds_it)) {
      outermost.push_back(folder);
    }
  }
  return outermost;
}

/// Where a job's loader may write on a worker, or may well write on its way there.
std::vector<std::string> folders_to_protect(const RehearsalRequest& wanted, const BuildRequest& request) {
  std::vector<std::string> folders = wanted.mounts;
  append(folders, {request.additions.home, "/tmp"});
  return wanted.job ? outermost_folders(folders) : std::vector<std::string>();
}

worker::Setting setting_of(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted,
                           const WorkersView& view, Session& session) {
  const RehearsalRequest& wanted = rehearsal.request;
  const std::string& venv = drafted.environment().root.native();
  worker::Setting setting{
      .venv = venv,
      .variables = variables_for_this_machine(drafted.draft.additions, request.additions, venv),
      .home = request.additions.home,
      .folder = wanted.job ? wanted.job->folder : rehearsal.script.folder,
      .shares_home = wanted.workers_home == request.additions.home && view.is_mounted(wanted.workers_home),
      .job_file = rehearsal.job_file(),
      .temporary = room_for_programs(session.workspace.cache),
      .bubblewrap = rehearsal.isolation.bubblewrap,
      .read_only = view.read_only_paths(),
      .changes_nothing = wanted.job.has_value(),
      .discarded = folders_to_protect(wanted, request),
      .listener = std::bind_front(&Observer::doing, &session.observer)};
  for (const auto& [place, source] : request.additions.files) {
    if (place == source && !relative_to(source, setting.home).value_or("").empty() && !setting.home.empty()) {
      setting.from_home.push_back(source);
    }
  }
  return setting;
}

/// Moves what the runs looked at into the record's inputs.
void settle_inputs(RehearsalRecord& record, const std::string& venv, const WorkersView& view) {
  worker::Observation& observation = record.observation;
  std::set<std::string> packages;
  std::vector<std::string> used = std::exchange(observation.read, {});
  append(used, observation.binaries);
  for (const std::string& path : used) {
    packages.insert(view.package_of(cluster::behind_links(path)));
    if (!relative_to(path, venv)) {
      note_read(path, record);
    }
  }
  for (const std::string& path : std::exchange(observation.sought, {})) {
    note_sought(path, record);
  }
  for (const std::string& name : std::exchange(observation.variables, {})) {
    note_variable(name, record);
  }
  for (const worker::Need& need : observation.needs) {
    if (need.use.kind == worker::Use::Kind::variable) {
      note_variable(need.use.name, record);  // Native code may have asked for it.
    }
  }
  packages.erase("");
  record.packages.assign(packages.begin(), packages.end());
}

RehearsalRecord watch(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted,
                      Session& session) {
  const RehearsalRequest& wanted = rehearsal.request;
  if (wanted.job && !wanted.job->has_run && !rehearsal.isolation.bubblewrap) {
    throw Error(Failure::unfinished, "the job has not run it here, and nothing could keep it from writing",
                "rehearse it with `cswbuild check --loader MODULE:FUNCTION`");
  }
  session.observer.begin("rehearsing on this machine");
  WorkersView view(drafted, request.additions, wanted, session.workspace.memo);
  const worker::Batch jobs_batch =
      wanted.job ? worker::Batch{wanted.job->structure, wanted.job->values} : worker::Batch();
  RehearsalRecord record{.observation =
                             worker::observe(rehearsal.script, setting_of(rehearsal, request, drafted, view, session),
                                             jobs_batch, [&](const worker::Use& use) { return view.lacks(use); })};
  if (const auto& outcomes = record.observation.outcomes;
      wanted.insists_on_loader && outcomes.back().result == worker::Outcome::Result::missing) {
    throw Error(Failure::usage, fmt::format("cannot find the loader: {}", outcomes.back().summary),
                fmt::format("{}; its module must be in the venv, in the current folder or under `--include`",
                            worker::name_the_loader));
  }
  require_code_as_submitted(record.observation.read, wanted.submitted_ns);
  settle_inputs(record, drafted.environment().root, view);
  return record;
}

}  // namespace

fs::path room_for_programs(const Cache& cache) {
  const fs::path usual = temporary_folder();
  struct statvfs facts{};
  return ::statvfs(usual.c_str(), &facts) == 0 && (facts.f_flag & ST_NOEXEC) == 0 ? usual : cache.root();
}

check::Exercised exercised_by(const std::vector<Rehearsal>& rehearsals) {
  check::Exercised exercised;
  for (const Rehearsal& rehearsal : rehearsals) {
    const RehearsalRecord& record = rehearsal.record;
    exercised.packages.insert(record.packages.begin(), record.packages.end());
    exercised.binaries.insert(record.observation.binaries.begin(), record.observation.binaries.end());
  }
  return exercised;
}

Rehearsal rehearse_here(const RehearsalRequest& wanted, const BuildRequest& request,
                        const std::set<std::string>& inherited, const Drafted& drafted, Session& session) {
  Rehearsal rehearsal{
      .request = wanted,
      .modules = list_modules(drafted.environment(), session.workspace.memo),
      .isolation = {worker::try_bubblewraps(wanted.bubblewraps, folders_to_protect(wanted, request)), wanted.runtimes}};
  rehearsal.script = script_of(wanted, request, drafted, rehearsal.modules);
  for (const contents::Addition& addition : drafted.draft.additions) {
    rehearsal.additions_at_start.insert(addition.name);
  }
  rehearsal.name_in_cache = name_in_cache(rehearsal, request, inherited, drafted);
  std::optional<RehearsalRecord> earlier = recall(rehearsal, session.workspace.cache);
  rehearsal.is_remembered = earlier.has_value();
  rehearsal.record = earlier ? *std::move(earlier) : watch(rehearsal, request, drafted, session);
  return rehearsal;
}

std::set<std::string> needed_packages(const Rehearsal& rehearsal, const scanner::OutsidePackages& outside, Memo& memo) {
  std::set<std::string> names;
  for (const worker::Need& need : rehearsal.record.observation.needs) {
    const auto* owner = scanner::owner_among(outside, cluster::behind_links(need.use.path), memo);
    if (owner != nullptr && need.use.is_found_on_disk() && need.weight != worker::Need::Weight::optional) {
      names.insert(owner->name);
    }
  }
  return names;
}

additions::Request with_needed_additions(additions::Request additions, const Rehearsal& rehearsal) {
  for (const worker::Need& need : rehearsal.record.observation.needs) {
    if (is_addable(need) && need.use.kind == worker::Use::Kind::native) {
      additions.files.emplace(need.use.path, need.use.path);
    } else if (is_addable(need)) {
      // Native code may start a program by a fixed path, and the rehearsal then sees only its name.
      const bool is_library = need.use.kind == worker::Use::Kind::library;
      const bool has_path = !is_library && need.use.path.starts_with('/') && name_of(need.use.path) == need.use.name;
      (is_library ? additions.libraries : additions.programs).insert(has_path ? need.use.path : need.use.name);
    }
  }
  return additions;
}

}  // namespace cswbuild::pipeline
