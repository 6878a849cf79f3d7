#include "pipeline/rehearsal/workers_view.h"

#include "cluster/job/mounts.h"
#include "contents/editable/left_out.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {

using Kind = worker::Use::Kind;

WorkersView::WorkersView(const DraftedVenv& drafted, const std::vector<std::string>& mounts, Memo& memo)
    : drafted_(drafted),
      mounts_(mounts),
      image_(drafted.draft.base, drafted.draft.host_layers, drafted.draft.bundles),
      editables_(contents::place_editables(drafted.venv.environment, memo)) {
  const scanner::Environment& environment = drafted.venv.environment;
  for (const scanner::Distribution& distribution : environment.distributions) {
    for (const scanner::OwnedFile& owned : distribution.files) {
      owners_.emplace(environment.files[owned.index].path, distribution.name);
    }
  }
  for (const contents::Bundle& bundle : drafted.draft.bundles) {
    const bool is_from_outside =
        bundle.kind == contents::Bundle::Kind::editable || bundle.kind == contents::Bundle::Kind::addition;
    for (const Entry& entry : std::span(bundle.entries).first(is_from_outside ? bundle.entries.size() : 0)) {
      if (!entry.host_path.empty() && !contains(entry.path, "/added/root/")) {
        shipped_.insert(entry.host_path);
      }
    }
  }
}

bool WorkersView::ships(const std::string& real_path) const {
  const auto below = shipped_.lower_bound(real_path + "/");
  return shipped_.contains(real_path) || (below != shipped_.end() && relative_to(*below, real_path));
}

bool WorkersView::lacks(const worker::Use& use) {
  const std::string real = cluster::behind_links(use.path);
  if (use.kind == Kind::home) {
    return !ships(real);
  }
  const scanner::Interpreter& python = drafted_.interpreter;
  const std::string& venv = drafted_.venv.environment.root.native();
  const bool is_stdlib =
      (relative_to(use.path, python.stdlib.native()) || relative_to(use.path, python.extension_folder.native())) &&
      !contains(use.path, "-packages/");
  if (is_stdlib || relative_to(real, venv) ||
      relative_to(cluster::behind_links(std::string(parent_of(use.path))), venv) || relative_to(use.path, venv) ||
      (!real.empty() && ships(real))) {
    return false;
  }
  if (!contains(use.name, "/")) {
    return !(use.kind == Kind::program ? image_.has_program(use.name) : image_.has_library(use.name));
  }
  const bool is_bases_package = use.kind == Kind::module && drafted_.draft.base.image && image_.has(use.path);
  return !cluster::is_mounted(use.path, mounts_) &&
         !(use.kind == Kind::module ? is_bases_package : image_.has(use.path));
}

const contents::Placement* WorkersView::project_of(const std::string& path) const {
  const contents::Placement* innermost = nullptr;
  for (const auto& [name, placement] : editables_) {
    if (relative_to(path, placement.source.project) && !relative_to(path, drafted_.venv.environment.root.native()) &&
        (innermost == nullptr || relative_to(placement.source.project, innermost->source.project))) {
      innermost = &placement;
    }
  }
  return innermost;
}

std::string WorkersView::package_of(const std::string& path) const {
  const std::string_view in_venv = relative_to(path, drafted_.venv.environment.root.native()).value_or("");
  if (const auto* owner = value_at(owners_, in_venv)) {
    return std::string(*owner);
  }
  const auto editable =
      std::ranges::find_if(editables_, [&](const auto& named) { return named.second.in_roots(path); });
  return editable != editables_.end() ? editable->first : "";
}

std::string WorkersView::option_for(const worker::Use& use) const {
  const contents::Placement* project = project_of(use.path);
  if (project != nullptr && project == project_of(use.by) && use.kind != Kind::program) {
    return contents::option_to_ship(*project, use.path);
  }
  if (use.kind == Kind::module) {
    return "--include " + shell_word(parent_of(use.name));
  }
  if (use.kind == Kind::library || use.kind == Kind::program) {
    return (use.kind == Kind::library ? "--add-library " : "--add-program ") + shell_word(use.name);
  }
  return "--add-file " + shell_word(use.path);
}

}  // namespace cswbuild::pipeline
