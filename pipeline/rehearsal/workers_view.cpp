#include "pipeline/rehearsal/workers_view.h"

#include "cluster/job/mounts.h"
#include "contents/editable/left_out.h"
#include "contents/entries.h"
#include "pipeline/inheritance.h"
#include "support/shell.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {

using Kind = worker::Use::Kind;

WorkersView::WorkersView(const Drafted& drafted, const additions::Request& additions, const RehearsalRequest& wanted,
                         Memo& memo)
    : drafted_(drafted),
      wanted_(wanted),
      memo_(memo),
      mounts_(wanted.mounts),
      read_only_{drafted.environment().root},
      image_(drafted.draft.base, drafted.draft.host_layers, drafted.draft.bundles),
      editables_(contents::place_editables(drafted.environment(), memo)) {
  const scanner::Environment& environment = drafted.environment();
  for (const scanner::Distribution& distribution : environment.distributions) {
    for (const scanner::OwnedFile& owned : distribution.files) {
      owners_.emplace(environment.files[owned.index].path, distribution.name);
    }
  }
  const std::string sources = contents::under_prefix(contents::editable_folder(""));
  for (const contents::Bundle& bundle : drafted.draft.bundles) {
    const bool is_included = bundle.kind == contents::Bundle::Kind::added_code;
    for (const Entry& entry : is_included ? bundle.entries : contents::entries_starting(bundle.entries, sources)) {
      shipped_.insert(entry.host_path());
    }
  }
  shipped_.erase("");
  for (const auto& [place, source] : additions.files) {
    for (const auto& [name, value] : additions.variables) {
      if (value.size() > 1 && (relative_to(place, value) || relative_to(value, place))) {
        pointed_at_.push_back(cluster::behind_links(source));
      }
    }
  }
  std::ranges::transform(wanted.mounts, std::back_inserter(mounts_), cluster::behind_links);
  std::erase(mounts_, "");
  for (const auto& [place, source] : additions.files) {
    if (place != source || !is_mounted(source) || relative_to(source, additions.home)) {
      read_only_.push_back(cluster::behind_links(source));
    }
  }
  if (wanted.job) {
    for (const auto& [name, placement] : editables_) {
      std::ranges::transform(placement.source.roots, std::back_inserter(read_only_), cluster::behind_links);
    }
    unlisted_.insert(wanted.own_paths.begin(), wanted.own_paths.end());
    std::erase_if(unlisted_, [&](const std::string& folder) {
      return std::ranges::count(wanted.python_paths, cluster::behind_links(folder), cluster::behind_links) > 0;
    });
  }
  std::erase(read_only_, "");
}

bool WorkersView::is_mounted(const std::string& path) const {
  const auto is_under_one = [&](const std::string& each) {
    return std::ranges::any_of(mounts_, [&](const std::string& mount) { return relative_to(each, mount).has_value(); });
  };
  return is_under_one(path) && is_under_one(real_location(path));
}

/// Code that finds a file beside a module finds it on a worker too. Code or arguments that spell out this machine's
/// path do not.
bool WorkersView::is_named_in_full(const worker::Use& use) const {
  const contents::Placement* project =
      use.kind == Kind::file && !use.path.ends_with(".py") ? project_of(use.path) : nullptr;
  const auto text_of = [](const std::string& file) {
    return file.empty() ? "" : read_file_if_present(file, 1024 * MiB).value_or("");
  };
  return project != nullptr &&
         (contains(text_of(use.by.ends_with(".py") ? use.by : ""), project->source.project + "/") ||
          contains(text_of(wanted_.params.value_or("")), use.path) ||
          (wanted_.job && stat_file(use.path) && contains(text_of(wanted_.job->file), to_hex(use.path))));
}

bool WorkersView::ships(const std::string& real_path) const {
  const auto below = shipped_.lower_bound(real_path + "/");
  return shipped_.contains(real_path) || (below != shipped_.end() && relative_to(*below, real_path));
}

bool WorkersView::is_in_base(const std::string& real_path) const {
  const scanner::OutsidePackage* owner = scanner::owner_among(drafted_.packages->outside, real_path, memo_);
  return owner != nullptr && base_has(drafted_.draft.base.facts, *owner);
}

bool WorkersView::lacks(const worker::Use& use) {
  if (!use.is_found_on_disk() && use.kind != Kind::home) {
    return true;
  }
  // `find_library` only names a library. conda's Python finds those of its environment, by path or by name.
  if (use.kind == Kind::library && use.path.empty() && !drafted_.environment().own_python.empty()) {
    const auto inner = drafted_.environment().path_of(use.name);
    if (image_.has("/" + contents::under_prefix(inner.value_or("lib/" + use.name)))) {
      return false;
    }
  }
  const std::string real = cluster::behind_links(use.path);
  const scanner::Interpreter& python = drafted_.interpreter;
  const std::string& venv = drafted_.environment().root.native();
  const bool is_stdlib =
      (relative_to(use.path, python.stdlib.native()) || relative_to(use.path, python.extension_folder.native())) &&
      !contains(use.path, "-packages/");
  if (is_stdlib || relative_to(use.path, venv) || drafted_.environment().path_of(real) || is_in_base(real) ||
      relative_to(cluster::behind_links(std::string(parent_of(use.path))), venv)) {
    return false;
  }
  if (!contains(use.name, "/")) {
    return use.kind == Kind::program ? !image_.has_program(use.name)
                                     : !image_.has_library(use.name) && !shipped_.contains(real);
  }
  const auto holds_it = [&](const std::string& source) { return relative_to(real, source).has_value(); };
  const bool moves_with_its_user = use.kind == Kind::module || use.kind == Kind::file ||
                                   (use.kind != Kind::home && shipped_.contains(cluster::behind_links(use.by)));
  if (std::ranges::any_of(pointed_at_, holds_it) ||
      (moves_with_its_user && !real.empty() && ships(real) && !is_named_in_full(use))) {
    return false;
  }
  const bool is_out_of_sight =
      use.kind == Kind::home || (use.kind == Kind::module && unlisted_.contains(parent_of(use.name)));
  return !image_.has(use.path) && (is_out_of_sight || !is_mounted(use.path));
}

const contents::Placement* WorkersView::project_of(const std::string& path) const {
  const contents::Placement* innermost = nullptr;
  for (const auto& [name, placement] : editables_) {
    if (relative_to(path, placement.source.project) && !relative_to(path, drafted_.environment().root.native()) &&
        (innermost == nullptr || relative_to(placement.source.project, innermost->source.project))) {
      innermost = &placement;
    }
  }
  return innermost;
}

std::string WorkersView::package_of(const std::string& path) const {
  const std::string in_venv = drafted_.environment().path_of(path).value_or("");
  if (const auto* owner = value_at(owners_, in_venv)) {
    return std::string(*owner);
  }
  const auto editable =
      std::ranges::find_if(editables_, [&](const auto& named) { return named.second.in_roots(path); });
  return editable != editables_.end() ? editable->first : "";
}

std::string WorkersView::behind_mounted_links(const worker::Use& use) const {
  const auto holds_it = [&](const std::string& mount) { return relative_to(use.path, mount).has_value(); };
  return use.kind == Kind::file && std::ranges::any_of(mounts_, holds_it) ? real_location(use.path).native() : use.path;
}

std::string WorkersView::option_for(const worker::Use& use) const {
  const contents::Placement* project = project_of(use.path);
  if (project != nullptr && project == project_of(use.by) && use.kind != Kind::program && !ships(use.path)) {
    return contents::option_to_ship(*project, use.path);
  }
  if (const auto* owner = scanner::owner_among(drafted_.packages->outside, cluster::behind_links(use.path), memo_)) {
    return "--inherit " + shell_word(owner->name);
  }
  if (use.kind == Kind::module) {
    return "--include " + shell_word(parent_of(use.name));
  }
  if (use.kind == Kind::library || use.kind == Kind::program) {
    return (use.kind == Kind::library ? "--add-library " : "--add-program ") + shell_word(use.name);
  }
  return "--add-file " + shell_word(behind_mounted_links(use));
}

}  // namespace cswbuild::pipeline
