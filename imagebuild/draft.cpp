#include "imagebuild/build.h"

namespace cswbuild::imagebuild {

Base read_base(std::optional<registry::Image> image, const scanner::Interpreter& interpreter, Workspace& workspace) {
  BaseFacts facts = image ? inspect_base(*image, interpreter.target.python, workspace.cache)
                          : host_base_facts(interpreter, workspace.memo);
  return {std::move(image), std::move(facts)};
}

Draft draft_image(const scanner::Environment& environment, const scanner::Interpreter& interpreter, Base base,
                  Workspace& workspace) {
  Draft draft{.base = std::move(base)};
  if (!draft.base.facts.python) {
    const std::string python = "Python " + interpreter.target.python.text();
    draft.findings.push_back({.level = Level::error,
                              .code = "base-no-python",
                              .message = "the base image has no " + python + ", which the venv was made with",
                              .hint = "choose a base that has " + python + ", or use `--base host`"});
    return draft;
  }
  Contents contents = select_contents(environment, *draft.base.facts.python, workspace.memo, workspace.jobs);
  if (!draft.base.image) {
    draft.host_layers = host_base_layers(interpreter, contents, workspace.memo, workspace.jobs);
  }
  draft.bundles = std::move(contents.bundles);
  draft.findings = std::move(contents.findings);
  return draft;
}

}  // namespace cswbuild::imagebuild
