#include "pipeline/rehearsal/rehearsal.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "cluster/job/mounts.h"
#include "contents/scaffolding.h"
#include "export/root_folder.h"
#include "pipeline/rehearsal/verdict.h"
#include "scanner/modules.h"
#include "support/held.h"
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

/// Not what is private, or is a script or a test that strayed into a package's top.
bool is_meant_for_import(std::string_view module) {
  static constexpr auto strays =
      std::to_array<std::string_view>({"benchmarks", "bin", "build", "conftest", "doc", "docs", "example", "examples",
                                       "noxfile", "samples", "scripts", "setup", "test", "testing", "tests", "tools"});
  return !contains(module, "-") && !contains(module, "__mypyc") &&
         std::ranges::none_of(split(module, "."), [](std::string_view part) {
           return part.starts_with('_') || part.starts_with("test_") || std::ranges::count(strays, part) > 0;
         });
}

worker::Script script_of(const BuildRequest& request, const std::map<std::string, std::string>& modules) {
  const RehearsalRequest& wanted = held(request.rehearsal);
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

/// A path in one is meant for the image. If an addition is there, it becomes that of the source.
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
    if (addition.kind == "variable") {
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

}  // namespace

Rehearsal::Rehearsal(const BuildRequest& request, const DraftedVenv& drafted, Session& session)
    : request_(request),
      wanted_(held(request.rehearsal)),
      drafted_(drafted),
      session_(session),
      modules_(list_modules(drafted.venv.environment, session.workspace.memo)),
      script_(script_of(request, modules_)),
      name_(name_in_cache()) {
  std::optional<Record> earlier = recall();
  is_remembered_ = earlier.has_value();
  record_ = earlier ? *std::move(earlier) : watch();
  exercised_ = {{record_.packages.begin(), record_.packages.end()},
                {record_.observation.binaries.begin(), record_.observation.binaries.end()}};
}

std::string Rehearsal::name_in_cache() const {
  const imagebuild::Draft& draft = drafted_.draft;
  Fingerprint key = program_salt().with(serialise(script_)).with(serialise(wanted_.mounts));
  key = key.with(serialise(wanted_.runtimes))
            .with(fmt::format("{} {} {}", wanted_.add_needed, request_.cpu_only, request_.inherited))
            .with(serialise(imagebuild::variables_of(draft)));
  key = key.with(request_.sif_base ? fingerprint_at(*request_.sif_base)
                                   : (draft.base.image ? draft.base.image->raw_manifest.digest().text() : ""));
  for (const char* variable : {"HOME", "LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "PYTHONPATH"}) {
    key = key.with(environment_variable(variable).value_or(""));
  }
  for (const std::string& folder : script_.python_paths) {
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

std::optional<Rehearsal::Record> Rehearsal::recall() const {
  const auto stored = session_.workspace.cache.get(rehearsal_records, name_);
  auto record = stored ? std::optional(deserialise<Record>(*stored)) : std::nullopt;
  const auto is_unchanged = [](const auto& input) { return fingerprint_at(input.first) == input.second; };
  return record && std::ranges::all_of(record->inputs, is_unchanged) ? record : std::nullopt;
}

Rehearsal::Record Rehearsal::watch() const {
  session_.observer.begin("rehearsing on this machine");
  const std::string& venv = drafted_.venv.environment.root.native();
  WorkersView view(drafted_, request_, session_.workspace.memo);
  worker::Stage stage{.venv = venv, .home = request_.additions.home, .is_lacking = [&](const worker::Use& use) {
                        return view.lacks(use);
                      }};
  for (const auto& [place, source] : request_.additions.files) {
    if (place == source && !relative_to(source, stage.home).value_or("").empty() && !stage.home.empty()) {
      stage.from_home.push_back(source);
    }
  }
  stage.variables = variables_for_this_machine(drafted_.draft.additions, request_.additions, venv);

  Record record{.observation = worker::observe(script_, stage)};
  if (const auto& outcomes = record.observation.outcomes;
      wanted_.insists_on_loader && outcomes.back().result == worker::Outcome::Result::missing) {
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

void Rehearsal::add_needed(additions::Request& additions) const {
  for (const worker::Need& need : record_.observation.needs) {
    if (is_addable(need) && need.use.kind == worker::Use::Kind::mapped) {
      additions.files.emplace(need.use.path, need.use.path);
    } else if (is_addable(need)) {
      (need.use.kind == worker::Use::Kind::library ? additions.libraries : additions.programs).insert(need.use.name);
    }
  }
}

bool Rehearsal::add_outside_packages(std::set<std::string>& names) const {
  const std::size_t before = names.size();
  for (const worker::Need& need : record_.observation.needs) {
    const auto* owner =
        scanner::owner_among(drafted_.venv.outside, cluster::behind_links(need.use.path), session_.workspace.memo);
    if (owner != nullptr && need.weight != worker::Need::Weight::optional) {
      names.insert(owner->name);
    }
  }
  if (names.size() > before && !is_remembered_) {
    session_.workspace.cache.put(rehearsal_records, name_, serialise(record_));
  }
  return names.size() > before;
}

worker::Script Rehearsal::script_for_image() const {
  worker::Script script = script_;
  script.steps.clear();
  for (const worker::Outcome& outcome : record_.observation.outcomes) {
    if (outcome.passed()) {
      script.steps.push_back(outcome.step);
    }
  }
  const scanner::Environment& environment = drafted_.venv.environment;
  std::vector<std::string> names;
  std::ranges::transform(environment.distributions, std::back_inserter(names), &scanner::Distribution::name);
  const std::vector<std::string> bundled =
      cluster::judge_python_paths({}, environment, names,
                                  {request_.additions.code.begin(), request_.additions.code.end()}, true,
                                  session_.workspace.memo)
          .bundled;
  script.python_paths = wanted_.python_paths;
  std::erase_if(script.python_paths,
                [&](const std::string& path) { return std::ranges::count(bundled, cluster::behind_links(path)) > 0; });
  script.folder = cluster::is_mounted(script.folder, wanted_.mounts) ? script.folder : "/";
  return script;
}

worker::Replay Rehearsal::run_in_image() const {
  const worker::Script script = script_for_image();
  if (script.steps.empty() || wanted_.runtimes.empty()) {
    return {};
  }
  session_.observer.begin("rehearsing in the image");
  const TemporaryDirectory folder;
  worker::Sandbox sandbox{.root = folder.path() / "root",
                          .scratch = folder.path() / "scratch",
                          .variables = imagebuild::image_variables(drafted_.draft),
                          .mounts = worker::mounted_folders(wanted_.mounts, "/")};
  std::erase_if(sandbox.mounts, [](const std::string& mount) { return !stat_path(mount); });
  exports::RootFolderOptions options{.path = sandbox.root, .sif_base = request_.sif_base};
  for (const auto& [name, text] : worker::performer_files()) {
    if (name != "sitecustomize.py") {
      options.extra.push_back(Entry::bytes(join_path(worker::performer_folder, name), text));
    }
  }
  for (const std::string& mount : sandbox.mounts) {  // What a runtime made here might be another uid's, and stay.
    if (is_folder(mount) && !relative_to(mount, "/tmp") && !relative_to(mount, "/usr")) {
      options.extra.push_back(Entry::directory(mount.substr(1)));
    }
  }
  make_directories(sandbox.root);
  make_directories(sandbox.scratch);
  fs::permissions(sandbox.root, static_cast<fs::perms>(0755));
  sandbox.files = exports::write_root_folder(options, drafted_.draft, drafted_.venv.environment, drafted_.interpreter,
                                             session_.workspace);
  return worker::replay(script, sandbox, wanted_.runtimes);
}

void Rehearsal::tell_observer() const {
  const auto imports_end = script_.steps.end() - (wanted_.loader.empty() ? 0 : 1);
  session_.observer.rehearsed(
      {{script_.steps.begin(), imports_end}, wanted_.loader, record_.replay.runtime, is_remembered_});
}

Findings Rehearsal::conclude(bool base_can_run) {
  is_remembered_ = is_remembered_ && (record_.replay.obstacle.empty() || !wanted_.retries_runtime);
  if (!is_remembered_ && base_can_run) {
    record_.replay = run_in_image();
  }
  tell_observer();
  const auto& [inputs, observation, replay, packages] = record_;
  const auto passed = [](const worker::Outcome& outcome) { return outcome.passed(); };
  Findings findings;
  if (!observation.needs.empty() || !std::ranges::all_of(observation.outcomes, passed) ||
      !std::ranges::all_of(replay.outcomes, passed)) {
    WorkersView view(drafted_, request_, session_.workspace.memo);
    findings = judge_rehearsal(observation, replay, modules_, request_.allowed, view);
  }
  const bool is_obstructed = !replay.obstacle.empty();
  if (is_obstructed) {
    findings.push_back({.code = Code::not_run_in_image,
                        .level = wanted_.insists_on_runtime ? Level::warning : Level::note,
                        .message = fmt::format("nothing was run in the image, since {}", replay.obstacle),
                        .hint = "name a runtime that works with `--runtime`, or give `--runtime none`"});
  }
  Findings judged = findings;
  const bool may_pass_later =
      (is_obstructed && wanted_.insists_on_runtime) ||
      std::ranges::any_of(observation.outcomes, [&](const worker::Outcome& outcome) {
        const bool was_named = outcome.step == wanted_.loader || wanted_.imports.contains(outcome.step);
        return outcome.result == worker::Outcome::Result::hung || (was_named && !outcome.passed());
      });
  if (!is_remembered_ && !may_pass_later && apply_allowances(request_.allowed, judged) == 0) {
    session_.workspace.cache.put(rehearsal_records, name_, serialise(record_));
  }
  return findings;
}

}  // namespace cswbuild::pipeline
