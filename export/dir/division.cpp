#include "export/dir/division.h"

#include <fmt/core.h>

#include <algorithm>

#include "contents/entries.h"
#include "export/dir/outside.h"
#include "export/dir/python_path.h"
#include "export/dir/relocation.h"
#include "export/dir/startup.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

using contents::Bundle;
using contents::under_prefix;
using contents::without_prefix;

/// Where a part is, if a snapshot stood at the prefix.
constexpr std::string_view parts_from_prefix = "parts";

bool leads_to_own_files(const Entry& link) {
  const std::string target = contents::target_of(link);
  return target.starts_with(under_prefix(contents::editable_folder(""))) || target.starts_with(under_prefix("added/"));
}

/// Python looks for a module's bytecode beside the module, even if that is a link, so a snapshot has these too.
bool is_top_level_module(std::string_view path, const contents::PrefixLayout& layout) {
  const std::string_view folder =
      name_of(parent_of(path)) == "__pycache__" ? parent_of(parent_of(path)) : parent_of(path);
  return (path.ends_with(".py") || path.ends_with(".pyc")) && std::ranges::count(layout.site_folders, folder) > 0;
}

bool stays_with_snapshot(const Entry& entry, const Bundle& bundle, const contents::PrefixLayout& layout,
                         const scanner::Environment* environment) {
  const std::string_view path = without_prefix(entry.path);
  if (bundle.kind == Bundle::Kind::editable || bundle.is_added()) {
    return true;
  }
  if (entry.kind == FileKind::symlink) {
    return leads_to_own_files(entry);
  }
  // conda's programs find their libraries from where they really are.
  const bool is_condas_program =
      environment != nullptr && path.starts_with("bin/") && environment->relocations.contains(path);
  return !is_condas_program && may_name_prefix(entry, layout);
}

/// The weight servers get only `site-packages` on their path, so the start-up is there too, under a name that is free.
Entry link_to_startup(const Entries& sorted, const contents::PrefixLayout& layout) {
  const std::string site = under_prefix(layout.site_folders.front());
  const bool is_taken =
      contents::has_path(sorted, site + "/sitecustomize.py") || contents::has_path(sorted, site + "/sitecustomize");
  return Entry::symlink(site + (is_taken ? "/usercustomize.py" : "/sitecustomize.py"),
                        path_from(site, under_prefix(startup_folder) + "/sitecustomize.py"));
}

}  // namespace

Division divide(const imagebuild::Draft& draft, SnapshotRecord record, const scanner::Environment* environment,
                Workspace& workspace) {
  const contents::BasePython python = base::python_or_placeholder(draft.base.facts, record.layout.python);
  Entries tied_to_base = contents::python_scaffolding(record.layout, python);
  contents::sort_without_repeats(tied_to_base);

  MovedIn moved = move_into_prefix(draft, workspace);
  Division division{.own = std::move(moved.entries), .record = std::move(record)};
  division.record.placements = std::move(moved.placements);
  for (const Bundle& bundle : draft.bundles) {
    for (const Entry& entry : bundle.entries) {
      if (!without_prefix(entry.path).empty() && contents::find_entry(tied_to_base, entry.path) == nullptr) {
        const bool is_own = stays_with_snapshot(entry, bundle, division.record.layout, environment);
        if (is_own || is_top_level_module(without_prefix(entry.path), division.record.layout)) {
          division.own.push_back(entry);
        }
        if (!is_own) {
          division.shared.push_back(entry);
        }
      }
    }
  }
  contents::sort_without_repeats(division.shared);

  Entries all = division.shared;
  append(all, division.own);
  contents::sort_without_repeats(all);
  PythonPath path = plan_python_path(all, division.record.layout.site_folders, draft.additions, workspace.memo);
  division.record.python_paths = {std::string(startup_folder)};
  for (const std::string& folder : path.folders) {
    division.record.python_paths.emplace_back(without_prefix(folder));
  }
  division.findings = std::move(path.findings);
  append(division.own, std::move(path.entries));
  append(division.own, snapshot_startup(division.record, draft.additions, python.executable));
  division.own.push_back(link_to_startup(all, division.record.layout));
  division.own.push_back(Entry::bytes(under_prefix(record_name), division.record.serialise()));
  contents::sort_without_repeats(division.own);
  return division;
}

Entries with_links_to_part(const Division& division, const std::string& name) {
  const auto link_at = [&](std::string_view path, std::string_view in_part) {
    // A snapshot is two folders below the output, as the prefix is below the root.
    return Entry::symlink(std::string(path),
                          path_from(parent_of(path), join_path(join_path(parts_from_prefix, name), in_part)));
  };
  Entries links{link_at(join_path(under_prefix(part_links_folder), name), "")};
  for (const Entry& entry : division.shared) {
    if (relative_to(entry.path, links.back().path)) {
      continue;
    }
    std::size_t end = contents::image_prefix.size();
    do {
      end = entry.path.find('/', end + 1);
    } while (end != std::string::npos && contents::has_path(division.own, entry.path.substr(0, end)));
    const std::string path = entry.path.substr(0, end);
    if (contents::has_path(division.own, path)) {
      continue;
    }
    // A link such as `lib64` is to lead to the snapshot's own folder, and not to the part's.
    links.push_back(end == std::string::npos && entry.kind == FileKind::symlink ? entry
                                                                                : link_at(path, without_prefix(path)));
  }
  Entries entries = division.own;
  append(entries, std::move(links));
  contents::sort_without_repeats(entries);
  return entries;
}

bool is_only_for_snapshots(const Entry& entry) {
  const std::string_view path = without_prefix(entry.path);
  const bool is_relative_link = entry.kind == FileKind::symlink && !entry.link_target().starts_with('/');
  const std::string target = is_relative_link ? join_path(parent_of(entry.path), entry.link_target()) : "";
  return path == record_name || relative_to(path, startup_folder) || relative_to(path, editable_links_folder) ||
         relative_to(target, parts_from_prefix) || relative_to(target, under_prefix(startup_folder));
}

}  // namespace cswbuild::exports
