#include "imagebuild/build.h"
#include "imagebuild/check/base_python.h"
#include "imagebuild/check/files.h"
#include "imagebuild/check/libraries.h"
#include "imagebuild/check/requirements.h"

namespace cswbuild::imagebuild {

Exclusions narrow_to_shipped(scanner::Environment& environment, const std::vector<std::string>& excluded,
                             Workspace& workspace) {
  Exclusions exclusions = exclude_distributions(environment, excluded);
  append(environment.findings, check_missing_modules(environment));
  append(environment.findings, set_aside_unreadable_files(environment, workspace.memo, workspace.jobs));
  return exclusions;
}

Base read_base(std::optional<registry::Image> image, const scanner::Interpreter& interpreter, Workspace& workspace) {
  if (image && !is_for_linux(image->config)) {
    return {std::move(image), {.target = interpreter.target}};
  }
  BaseFacts facts =
      image ? inspect_base(*image, interpreter.target.python, workspace.cache, interpreter.target.free_threaded)
            : host_base_facts(interpreter, workspace.memo);
  return {std::move(image), std::move(facts)};
}

Draft draft_image(const scanner::Environment& environment, const Exclusions& exclusions,
                  const scanner::Interpreter& interpreter, Base base, Workspace& workspace) {
  Draft draft{.base = std::move(base)};
  const BasePython python = python_or_placeholder(draft.base.facts, interpreter.target.python);
  Contents contents = select_contents(environment, python, workspace.memo, workspace.jobs);
  if (!draft.base.image) {
    draft.host_layers = host_base_layers(interpreter, contents, workspace.memo, workspace.jobs);
  }
  draft.bundles = std::move(contents.bundles);
  draft.findings = std::move(contents.findings);
  append(draft.findings, check_base_python(draft.base, interpreter.target));
  append(draft.findings, check_libraries(draft.bundles, draft.base, environment, interpreter, workspace));
  append(draft.findings, check_links(environment, draft.bundles));
  append(draft.findings, check_requirements(environment, exclusions, interpreter, draft.base.facts, workspace.memo));
  return draft;
}

}  // namespace cswbuild::imagebuild
