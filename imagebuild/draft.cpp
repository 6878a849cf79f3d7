#include "imagebuild/draft.h"

#include "base/host/layers.h"
#include "base/image/inspect.h"
#include "check/base_python.h"
#include "check/files.h"
#include "check/libraries.h"
#include "check/requirements.h"
#include "contents/scaffolding.h"
#include "contents/select.h"
#include "contents/wheels/choice.h"

namespace cswbuild::imagebuild {
namespace {

/// Contents that have been tried on the base.
struct TriedContents {
  contents::WheelChoice wheels;
  contents::Contents contents;
  Findings faults;
};

TriedContents choose_contents(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                              const base::Base& base, const contents::WheelSupply& supply, Workspace& workspace) {
  const contents::BasePython python = base::python_or_placeholder(base.facts, interpreter.target.python);
  const auto try_with = [&](contents::WheelChoice wheels) {
    contents::Contents contents =
        contents::select_contents(environment, python, workspace.memo, workspace.jobs, wheels.installs);
    Findings faults = check::check_libraries(contents.bundles, base, environment, interpreter, workspace);
    return TriedContents{std::move(wheels), std::move(contents), std::move(faults)};
  };
  // With another Python or machine, the wheels would be another venv's, and the bytecode still this one's.
  const bool base_fits = check::check_base_python(base, interpreter.target).empty();
  const pyspec::Target& target = base_fits ? base.facts.target : interpreter.target;
  if (supply.source == contents::Source::wheels) {
    return try_with(contents::choose_all_wheels(environment, target, supply, workspace));
  }
  TriedContents installed = try_with({});
  if (supply.source == contents::Source::automatic) {
    installed.wheels = contents::choose_swaps(installed.faults, environment, target, supply, workspace);
  }
  while (!installed.wheels.installs.empty()) {
    TriedContents swapped = try_with(std::move(installed.wheels));
    if (!contents::undo_failed_swaps(swapped.wheels, swapped.faults)) {
      append(swapped.wheels.findings, contents::describe_swaps(swapped.wheels.installs, installed.faults));
      return swapped;
    }
    installed.wheels = std::move(swapped.wheels);
  }
  return installed;
}

}  // namespace

contents::Exclusions narrow_to_shipped(scanner::Environment& environment, const std::vector<std::string>& excluded,
                                       Workspace& workspace) {
  contents::Exclusions exclusions = contents::exclude_distributions(environment, excluded);
  contents::exclude_distributions(environment, {std::string(contents::own_distribution)});
  append(environment.findings, check::check_missing_modules(environment));
  append(environment.findings, check::set_aside_unreadable_files(environment, workspace.memo, workspace.jobs));
  return exclusions;
}

base::Base read_base(std::optional<registry::Image> image, const scanner::Interpreter& interpreter,
                     Workspace& workspace) {
  if (image && !check::is_for_linux(image->config)) {
    return {std::move(image), {.target = interpreter.target}};
  }
  base::BaseFacts facts =
      image ? base::inspect_base(*image, interpreter.target.python, workspace.cache, interpreter.target.free_threaded)
            : base::host_base_facts(interpreter, workspace.memo);
  return {std::move(image), std::move(facts)};
}

Draft draft_image(const scanner::Environment& environment, const contents::Exclusions& exclusions,
                  const scanner::Interpreter& interpreter, base::Base base, Workspace& workspace,
                  const contents::WheelSupply& supply) {
  Draft draft{.base = std::move(base)};
  auto [wheels, contents, faults] = choose_contents(environment, interpreter, draft.base, supply, workspace);
  for (const auto& [name, install] : wheels.installs) {
    draft.from_wheels.push_back(name);
  }
  if (!draft.base.image) {
    const base::BuiltInPaths built_in = base::probe_built_in_paths(interpreter, workspace.memo);
    draft.host_layers = base::host_base_layers(interpreter, built_in, contents, workspace.memo, workspace.jobs);
  }
  draft.bundles = std::move(contents.bundles);
  draft.findings = std::move(contents.findings);
  append(draft.findings, check::check_base_python(draft.base, interpreter.target));
  append(draft.findings, std::move(faults));
  append(draft.findings, std::move(wheels.findings));
  append(draft.findings, check::check_links(environment, draft.bundles));
  append(draft.findings,
         check::check_requirements(environment, exclusions, interpreter, draft.base.facts, workspace.memo));
  return draft;
}

scanner::Edits find_shipped_edits(const scanner::Environment& environment, const std::vector<std::string>& from_wheels,
                                  Workspace& workspace) {
  scanner::Edits edits = scanner::find_edits(environment, workspace.memo, workspace.jobs);
  for (const std::string& name : from_wheels) {
    edits.erase(name);
  }
  return edits;
}

}  // namespace cswbuild::imagebuild
