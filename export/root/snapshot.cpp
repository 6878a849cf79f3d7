#include "export/root/snapshot.h"

#include "contents/entries.h"
#include "export/dir/division.h"
#include "export/dir/output.h"
#include "export/dir/relocation.h"
#include "support/fs/path.h"

namespace cswbuild::exports {
namespace {

constexpr std::string_view made_up_output = "/cswbuild-dir";
constexpr std::string_view made_up_snapshot = "/cswbuild-dir/snapshots/rehearsed";
constexpr std::string_view made_up_part = "/cswbuild-dir/parts/rehearsed";

/// What a tree at the absolute path `root` holds, but for the originals, which no worker reads.
Entries tree_at(std::string_view root, Entries entries, const contents::PrefixLayout& layout,
                const scanner::Environment& environment, Memo& memo) {
  relocate(entries, layout, &environment, std::string(root), memo);
  std::erase_if(entries, [](const Entry& entry) { return relative_to(entry.path, originals_folder).has_value(); });
  for (Entry& entry : entries) {
    entry.path = join_path(root.substr(1), contents::without_prefix(entry.path));
  }
  return entries;
}

/// What a mount of the absolute path `source` shows. A mount follows a link, so one that leads there stands for it.
Entries seen_through_mount(const std::string& source, const Entries& sorted) {
  const std::string path = source.substr(1);
  const auto beneath = contents::entries_starting(sorted, path + "/");
  Entries seen(beneath.begin(), beneath.end());
  for (Entry& entry : seen) {
    entry.path.erase(0, path.size() + 1);
  }
  if (seen.empty()) {
    const Entry* entry = contents::find_entry(sorted, path);
    seen.push_back(entry != nullptr && entry->kind != FileKind::symlink ? *entry : Entry::symlink({}, source));
    seen.back().path.clear();
  }
  return seen;
}

}  // namespace

SnapshotInRoot lay_out_snapshot(const imagebuild::Draft& draft, const scanner::Environment& environment,
                                Workspace& workspace) {
  const contents::PrefixLayout layout = contents::PrefixLayout::of(environment);
  Division division = divide(draft, {.layout = layout}, &environment, workspace);
  const Snapshot snapshot = Snapshot::at(made_up_snapshot, division.record);
  SnapshotInRoot laid_out{
      .entries = tree_at(made_up_snapshot, with_links_to_part(division, std::string(name_of(made_up_part))), layout,
                         environment, workspace.memo),
      .python_paths = snapshot.python_paths,
      .python = layout.own_python.empty() ? base::python_or_placeholder(draft.base.facts, layout.python).executable
                                          : join_path(made_up_snapshot, layout.own_python)};
  for (const auto& [place, source] : snapshot.placements) {
    laid_out.placed.emplace(place, seen_through_mount(source, laid_out.entries));
  }
  append(laid_out.entries, tree_at(made_up_part, std::move(division.shared), layout, environment, workspace.memo));
  laid_out.entries.push_back(Entry::bytes(join_path(made_up_output.substr(1), marker_name), std::string(marker_text)));
  return laid_out;
}

}  // namespace cswbuild::exports
