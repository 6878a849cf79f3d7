#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "cluster/job/mounts.h"
#include "contents/scaffolding.h"
#include "pipeline/rehearsal/rehearsal.h"
#include "pipeline/rehearsal/verdict.h"
#include "scanner/modules.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "worker/loader/plan.h"

namespace cswbuild::pipeline {
namespace {

constexpr std::string_view rehearsal_records = "rehearsals-v1";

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

worker::Script script_of(const RehearsalRequest& wanted, const BuildRequest& request,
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
                        .python_paths = wanted.own_paths,
                        .folder = fs::current_path(),
                        .timeout = wanted.timeout};
  append(script.python_paths, wanted.python_paths);
  script.python_paths.insert(script.python_paths.end(), request.additions.code.begin(), request.additions.code.end());
  if (!wanted.loader.empty()) {
    script.steps.push_back(wanted.loader);
    script.loader_plan = worker::encode_plan({.loader = wanted.loader, .params = wanted.params});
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

std::string fingerprint_at(const std::string& path) {
  const auto stat = stat_path(path);
  if (!stat) {
    return "";
  }
  return (stat->kind == FileKind::regular ? Fingerprint::of_file(path, *stat) : Fingerprint().with(stat->mtime_ns))
      .hex();
}

Fingerprint with_entries(Fingerprint key, const Entries& entries) {
  for (const Entry& entry : entries) {
    key = key.with(entry.path).with(entry.fingerprint).with(entry.mode);
  }
  return key;
}

/// Stands for all that the result depends on, other than the files that the run turns out to use.
std::string name_in_cache(const Rehearsal& rehearsal, const BuildRequest& request,
                          const std::set<std::string>& inherited, const Drafted& drafted) {
  const imagebuild::Draft& draft = drafted.draft;
  Fingerprint key = program_salt().with(serialise(rehearsal.script)).with(serialise(rehearsal.request.mounts));
  key = key.with(serialise(rehearsal.request.runtimes))
            .with(fmt::format("{} {} {}", rehearsal.request.add_needed, request.cpu_only, inherited))
            .with(serialise(imagebuild::variables_of(draft)));
  const auto sif = request.sif_base();
  key = key.with(draft.base.is_unknown ? "unknown" : "");
  key = key.with(sif ? fingerprint_at(*sif) : (draft.base.image ? draft.base.image->raw_manifest.digest().text() : ""));
  for (const char* variable : {"HOME", "LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "PYTHONPATH"}) {
    key = key.with(environment_variable(variable).value_or(""));
  }
  for (const std::string& folder : rehearsal.script.python_paths) {
    key = key.with(fmt::format("{}", scanner::modules_in(folder)));
  }
  for (const base::HostLayer& layer : draft.host_layers) {
    key = with_entries(key, layer.entries);
  }
  for (const contents::Bundle& bundle : draft.bundles) {
    key = with_entries(key, bundle.entries);
  }
  return key.hex();
}

std::optional<RehearsalRecord> recall(const std::string& name, Cache& cache) {
  const auto stored = cache.get(rehearsal_records, name);
  auto record = stored ? std::optional(deserialise<RehearsalRecord>(*stored)) : std::nullopt;
  const auto is_unchanged = [](const auto& input) { return fingerprint_at(input.first) == input.second; };
  return record && std::ranges::all_of(record->inputs, is_unchanged) ? record : std::nullopt;
}

RehearsalRecord watch(const Rehearsal& rehearsal, const BuildRequest& request, const Drafted& drafted,
                      Session& session) {
  session.observer.begin("rehearsing on this machine");
  const std::string& venv = drafted.environment().root.native();
  WorkersView view(drafted, request.additions, rehearsal.request.mounts, session.workspace.memo);
  worker::Stage stage{.venv = venv, .home = request.additions.home, .is_lacking = [&](const worker::Use& use) {
                        return view.lacks(use);
                      }};
  for (const auto& [place, source] : request.additions.files) {
    if (place == source && !relative_to(source, stage.home).value_or("").empty() && !stage.home.empty()) {
      stage.from_home.push_back(source);
    }
  }
  stage.variables = variables_for_this_machine(drafted.draft.additions, request.additions, venv);

  RehearsalRecord record{.observation = worker::observe(rehearsal.script, stage)};
  if (const auto& outcomes = record.observation.outcomes;
      rehearsal.request.insists_on_loader && outcomes.back().result == worker::Outcome::Result::missing) {
    throw Error(Failure::usage, fmt::format("cannot find the loader: {}", outcomes.back().summary),
                fmt::format("{}; its module must be in the venv, in the current folder or under `--include`",
                            worker::name_the_loader));
  }
  std::set<std::string> packages;
  std::vector<std::string> used = std::exchange(record.observation.read, {});
  append(used, record.observation.binaries);
  for (const std::string& path : used) {
    packages.insert(view.package_of(cluster::behind_links(path)));
    if (!relative_to(path, venv)) {
      record.inputs.emplace(path, fingerprint_at(path));
    }
  }
  packages.erase("");
  record.packages.assign(packages.begin(), packages.end());
  return record;
}

}  // namespace

check::Exercised Rehearsal::exercised() const {
  return {{record.packages.begin(), record.packages.end()},
          {record.observation.binaries.begin(), record.observation.binaries.end()}};
}

Rehearsal rehearse_here(const RehearsalRequest& wanted, const BuildRequest& request,
                        const std::set<std::string>& inherited, const Drafted& drafted, Session& session) {
  Rehearsal rehearsal{.request = wanted, .modules = list_modules(drafted.environment(), session.workspace.memo)};
  rehearsal.script = script_of(wanted, request, rehearsal.modules);
  for (const contents::Addition& addition : drafted.draft.additions) {
    rehearsal.additions_at_start.insert(addition.name);
  }
  rehearsal.name_in_cache = name_in_cache(rehearsal, request, inherited, drafted);
  std::optional<RehearsalRecord> earlier = recall(rehearsal.name_in_cache, session.workspace.cache);
  rehearsal.is_remembered = earlier.has_value();
  rehearsal.record = earlier ? *std::move(earlier) : watch(rehearsal, request, drafted, session);
  return rehearsal;
}

std::set<std::string> needed_packages(const Rehearsal& rehearsal, const scanner::OutsidePackages& outside, Memo& memo) {
  std::set<std::string> names;
  for (const worker::Need& need : rehearsal.record.observation.needs) {
    const auto* owner = scanner::owner_among(outside, cluster::behind_links(need.use.path), memo);
    if (owner != nullptr && need.weight != worker::Need::Weight::optional) {
      names.insert(owner->name);
    }
  }
  return names;
}

additions::Request with_needed_additions(additions::Request additions, const Rehearsal& rehearsal) {
  for (const worker::Need& need : rehearsal.record.observation.needs) {
    if (is_addable(need) && need.use.kind == worker::Use::Kind::mapped) {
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

void remember(const Rehearsal& rehearsal, Cache& cache) {
  if (!rehearsal.is_remembered) {
    cache.put(rehearsal_records, rehearsal.name_in_cache, serialise(rehearsal.record));
  }
}

}  // namespace cswbuild::pipeline
