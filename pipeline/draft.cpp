#include "pipeline/draft.h"

#include "additions/additions.h"
#include "base/host/layers.h"
#include "contents/select.h"

namespace cswbuild::pipeline {
namespace {

/// The chosen additions, and the variables that a conda environment's activation sets.
additions::Added add_from_outside(const Drafted& drafted, const Inputs& inputs, const Choices& choices,
                                  Workspace& workspace) {
  const imagebuild::Draft& draft = drafted.draft;
  additions::Request wanted = choices.additions;
  wanted.variables.insert(drafted.activation.variables.begin(), drafted.activation.variables.end());
  const additions::ImageSoFar image{
      draft.base,          draft.host_layers,       draft.bundles,     drafted.environment(),
      drafted.interpreter, choices.allowed_secrets, inputs.list_source};
  return additions::plan_additions(wanted, image, workspace.memo, workspace.jobs);
}

}  // namespace

Drafted make_draft(const Inputs& inputs, const Choices& choices, Workspace& workspace) {
  const scanner::Environment& environment = *choices.packages->environment;
  const scanner::Interpreter& interpreter = inputs.interpreter;
  Memo& memo = workspace.memo;
  contents::Contents contents =
      contents::select_contents(environment, base::python_or_placeholder(inputs.base.facts, interpreter.target.python),
                                memo, workspace.jobs, choices.wheels, choices.allowed_secrets, inputs.list_source);

  Drafted drafted{.packages = choices.packages, .interpreter = interpreter, .draft = {inputs.base}};
  imagebuild::Draft& draft = drafted.draft;
  if (inputs.base.is_host()) {
    draft.host_layers = base::host_base_layers(interpreter, base::probe_built_in_paths(interpreter, memo), contents,
                                               memo, workspace.jobs);
  }
  draft.bundles = std::move(contents.bundles);
  draft.withheld = std::move(contents.withheld);
  for (const auto& [name, wheel] : choices.wheels) {
    draft.from_wheels.push_back(name);
  }
  drafted.left_out = std::move(contents.left_out);
  drafted.findings = std::move(contents.findings);
  drafted.activation = contents::read_activation(environment, memo, imagebuild::variables_of(draft));

  additions::Added added = add_from_outside(drafted, inputs, choices, workspace);
  append(draft.bundles, std::move(added.bundles));
  draft.additions = std::move(added.additions);
  draft.base.facts.folders.merge(added.folders);
  append(drafted.findings, std::move(added.findings));
  return drafted;
}

Drafted replace_gpu_code(Drafted drafted, bool cpu_only, Workspace& workspace) {
  imagebuild::Draft& draft = drafted.draft;
  contents::Slimming slimming = contents::plan_slimming(drafted.environment(), drafted.packages->gpu_compilers,
                                                        draft.bundles, workspace.memo, workspace.jobs);
  append(drafted.findings, contents::describe_slimming(slimming, cpu_only));
  if (cpu_only) {
    draft.bundles = contents::slimmed(std::move(draft.bundles), slimming, drafted.environment(), workspace.memo);
    draft.slimming = std::move(slimming);
  }
  return drafted;
}

}  // namespace cswbuild::pipeline
