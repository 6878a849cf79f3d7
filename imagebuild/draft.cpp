#include "imagebuild/draft.h"

#include <fmt/core.h>

namespace cswbuild::imagebuild {

std::vector<std::string> variables_of(const Draft& draft) {
  std::vector<std::string> variables =
      draft.base.image ? draft.base.image->config.environment : std::vector<std::string>();
  for (const contents::Addition& addition : draft.additions) {
    if (addition.kind == "variable") {
      std::erase_if(variables, [&](const std::string& old) { return old.starts_with(addition.name + "="); });
      variables.push_back(addition.name + "=" + addition.value);
    }
  }
  return variables;
}

std::vector<std::string> image_variables(const Draft& draft) {
  std::vector<std::string> variables = variables_of(draft);
  constexpr std::string_view name = "PATH=";
  const auto is_path = [&](const std::string& variable) { return variable.starts_with(name); };
  if (std::ranges::none_of(variables, is_path)) {
    variables.push_back(fmt::format("{}{}", name, contents::default_path));
  }
  // A base may set it twice, and runtimes differ in which they take.
  for (std::string& variable : variables) {
    if (is_path(variable)) {
      variable.insert(name.size(), fmt::format("/{}/bin:", contents::image_prefix));
    }
  }
  // The base's Python finds its own library. This variable would lead it to another, and past the venv.
  std::erase_if(variables, [](const std::string& variable) { return variable.starts_with("PYTHONHOME="); });
  return variables;
}

scanner::Edits find_shipped_edits(const scanner::Environment& environment, const std::vector<std::string>& from_wheels,
                                  Workspace& workspace, const scanner::FileChoice& is_chosen) {
  scanner::Edits edits = scanner::find_edits(environment, workspace.memo, workspace.jobs, is_chosen);
  for (const std::string& name : from_wheels) {
    edits.erase(name);
  }
  return edits;
}

}  // namespace cswbuild::imagebuild
