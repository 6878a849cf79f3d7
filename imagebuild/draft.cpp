#include "imagebuild/draft.h"

#include <fmt/core.h>

#include "contents/worker_report.h"
#include "support/fs/path.h"
#include "support/lookup.h"

namespace cswbuild::imagebuild {

namespace {

/// A library that loses its device code may have a gigabyte that is never read. Installers write RECORD last, so it is
/// hashed only if it was written after that.
bool may_ship_an_edit(const contents::Slimming::Replacement& replacement, const TreeFile& file,
                      const scanner::Environment& environment) {
  if (replacement.change != contents::Slimming::Change::device_code_cut_out) {
    return replacement.change != contents::Slimming::Change::stand_in;
  }
  const auto owner = std::ranges::find(environment.distributions, replacement.package, &scanner::Distribution::name);
  const TreeFile* record = find_file(environment.files, owner->conda ? owner->info_path : owner->info_path + "/RECORD");
  return record == nullptr || file.stat.mtime_ns > record->stat.mtime_ns;
}

bool sets_path(const std::string& variable) { return variable.starts_with("PATH="); }

std::vector<std::string> with_default_path(std::vector<std::string> variables) {
  if (std::ranges::none_of(variables, sets_path)) {
    variables.push_back(fmt::format("PATH={}", contents::default_path));
  }
  return variables;
}

}  // namespace

std::vector<std::string> base_variables(const base::Base& base) {
  return with_default_path(base.image ? base.image->config.environment : std::vector<std::string>());
}

std::vector<std::string> variables_of(const Draft& draft) {
  std::vector<std::string> variables =
      draft.base.image ? draft.base.image->config.environment : std::vector<std::string>();
  std::erase_if(variables, [](const std::string& old) {
    return old.starts_with(fmt::format("{}=", contents::image_id_variable));
  });
  for (const contents::Addition& addition : draft.additions) {
    if (addition.kind == contents::Addition::Kind::variable) {
      std::erase_if(variables, [&](const std::string& old) { return old.starts_with(addition.name + "="); });
      variables.push_back(addition.name + "=" + addition.value);
    }
  }
  return variables;
}

std::vector<std::string> image_variables(const Draft& draft) {
  std::vector<std::string> variables = with_default_path(variables_of(draft));
  // A base may set it twice, and runtimes differ in which they take.
  for (std::string& variable : variables) {
    if (sets_path(variable)) {
      variable.insert(variable.find('=') + 1, fmt::format("/{}/bin:", contents::image_prefix));
    }
  }
  // The base's Python finds its own library. This variable would lead it to another, and past the venv.
  std::erase_if(variables, [](const std::string& variable) { return variable.starts_with("PYTHONHOME="); });
  return variables;
}

scanner::Edits find_shipped_edits(const Draft& draft, const scanner::Environment& environment, Workspace& workspace,
                                  const scanner::FileChoice& is_chosen) {
  const auto ships = [&](const TreeFile& file) {
    const auto* replacement = draft.slimming ? value_at(draft.slimming->replaced, file.path) : nullptr;
    return (!is_chosen || is_chosen(file)) &&
           (draft.withheld.empty() || !draft.withheld.contains(contents::under_prefix(file.path))) &&
           (replacement == nullptr || may_ship_an_edit(*replacement, file, environment));
  };
  scanner::Edits edits = scanner::find_edits(environment, workspace.memo, workspace.jobs, ships);
  for (const std::string& name : draft.from_wheels) {
    edits.erase(name);
  }
  return edits;
}

}  // namespace cswbuild::imagebuild
