#include "pipeline/rehearsal/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using worker::Need;
using worker::Use;

std::string use_in_words(const Use& use, const WorkersView& view) {
  switch (use.kind) {
    case Use::Kind::library:
      return fmt::format("opens the library `{}`", use.name);
    case Use::Kind::program:
      return fmt::format("runs `{}`", use.name);
    case Use::Kind::module:
      return fmt::format("imports `{}`", use.name);
    case Use::Kind::home:
      return fmt::format("reads `{}` through the home folder", use.name);
    case Use::Kind::working_folder:
      return fmt::format("reads a path relative to the working folder `{}`", use.name);
    case Use::Kind::variable:
      return fmt::format("reads the variable `{}`", use.name);
    case Use::Kind::host:
      return fmt::format("connects to `{}`", use.name);
    default:
      return fmt::format("reads `{}`", use.kind == Use::Kind::file ? view.behind_mounted_links(use) : use.name);
  }
}

}  // namespace

std::string step_in_words(const std::string& step) {
  return worker::is_loader(step) ? fmt::format("the loader `{}`", step) : fmt::format("`import {}`", step);
}

std::string lack_in_words(const Lack& lack, const WorkersView& view) {
  if (const Need& first = *lack.needs.front(); is_plug_in(first) && lack.needs.size() > 1) {
    return fmt::format("loads {} from `{}`", count_of(lack.needs.size(), "plug-in"), parent_of(first.use.name));
  }
  std::vector<std::string> parts;
  for (const Need* need : lack.needs) {
    std::string part = use_in_words(need->use, view);
    if ((lack.need_of(Use::Kind::host) == nullptr || need->use.kind == Use::Kind::host) &&
        std::ranges::count(parts, part) == 0) {
      parts.push_back(std::move(part));
    }
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

bool changes_only_values(const Lack& lack) {
  return std::ranges::all_of(lack.needs, [](const Need* need) { return need->weight == Need::Weight::influential; });
}

std::string_view consequence_of(const Lack& lack) {
  if (lack.is_dispensable()) {
    return lack.level == Level::note ? "but does without" : "but does without, so a worker's batch may be another";
  }
  if (changes_only_values(lack)) {
    return "and without that its batch has other values than on the user node";
  }
  if (lack.need_of(Use::Kind::host) != nullptr) {
    return lack.level == Level::error ? "which the workers cannot reach" : "which the workers may not reach";
  }
  return lack.level == Level::error ? "which the workers would lack" : "which the workers may lack";
}

Code code_of(const Lack& lack) {
  using enum Use::Kind;
  if (lack.is_dispensable() || changes_only_values(lack)) {
    return lack.is_dispensable() ? Code::does_without : Code::batch_differs;
  }
  for (const auto& [kind, code] : {std::pair(host, Code::needs_network), std::pair(library, Code::missing_library),
                                   std::pair(program, Code::missing_program), std::pair(module, Code::missing_code)}) {
    if (lack.need_of(kind) != nullptr) {
      return code;
    }
  }
  const auto is_variable = [](const Need* need) { return need->use.kind == variable; };
  return std::ranges::all_of(lack.needs, is_variable) ? Code::missing_variable : Code::missing_data;
}

}  // namespace cswbuild::pipeline
