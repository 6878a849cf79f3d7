#include "imagebuild/build.h"
#include "imagebuild/check/base_python.h"
#include "imagebuild/check/libraries.h"

namespace cswbuild::imagebuild {

Base read_base(std::optional<registry::Image> image, const scanner::Interpreter& interpreter, Workspace& workspace) {
  if (image && !is_for_linux(image->config)) {
    return {std::move(image), {.target = interpreter.target}};
  }
  BaseFacts facts =
      image ? inspect_base(*image, interpreter.target.python, workspace.cache, interpreter.target.free_threaded)
            : host_base_facts(interpreter, workspace.memo);
  return {std::move(image), std::move(facts)};
}

Draft draft_image(const scanner::Environment& environment, const scanner::Interpreter& interpreter, Base base,
                  Workspace& workspace) {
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
  return draft;
}

}  // namespace cswbuild::imagebuild
