#include "pipeline/origins.h"

#include <fmt/core.h>

namespace cswbuild::pipeline {

OriginLookup::OriginLookup(SharedEnvironment environment, resolver::ResolveOptions options,
                           scanner::Interpreter interpreter, pyspec::Target base, Workspace& workspace,
                           Observer& observer)
    : environment_(std::move(environment)),
      options_(std::move(options)),
      interpreter_(std::move(interpreter)),
      base_(std::move(base)),
      workspace_(workspace),
      observer_(observer),
      pending_(
          std::async(std::launch::async | std::launch::deferred, [this] { return ask(options_.answers_needed); })) {}

/// The image does not depend on the answers, so only `--require-published` lets a failure here stop a build.
resolver::Resolution OriginLookup::ask(bool is_patient) const {
  resolver::ResolveOptions options = options_;
  options.answers_needed = is_patient;
  const auto start = std::chrono::steady_clock::now();
  try {
    auto resolution = resolver::resolve(*environment_, interpreter_, base_, options, workspace_.cache, workspace_.memo);
    observer_.took("finding origins", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return resolution;
  } catch (const std::exception& error) {
    if (options.require_published) {
      throw;
    }
    const auto* known = dynamic_cast<const Error*>(&error);
    return {.findings = {{.code = Code::origins_unchecked,
                          .message = fmt::format("no package's origin was checked: {}", error.what()),
                          .hint = known != nullptr ? known->hint() : "try again"}}};
  }
}

const resolver::Resolution& OriginLookup::answers() {
  if (pending_.valid()) {
    observer_.begin("waiting for the index");
    answers_ = pending_.get();
  }
  return answers_;
}

const resolver::Resolution& OriginLookup::full_answers() {
  if (answers().hurried) {
    answers_ = ask(true);
    answers_.hurried = false;
  }
  return answers_;
}

Findings OriginLookup::take_findings() {
  answers();
  return std::exchange(answers_.findings, {});
}

}  // namespace cswbuild::pipeline
