#include "export/root_folder.h"

#include <algorithm>
#include <array>

#include "base/host/layers.h"
#include "base/unknown.h"
#include "contents/bytecode/bytecode.h"
#include "contents/entries.h"
#include "elf/file_view.h"
#include "export/root/kept.h"
#include "export/root/mounts.h"
#include "export/root/snapshot.h"
#include "export/root/unpack.h"
#include "export/sif/filesystem.h"
#include "export/sif/runtime.h"
#include "imagebuild/options.h"

namespace cswbuild::exports {
namespace {

/// Runtimes mount something of their own at each of these, or in it.
constexpr auto folders_of_runtimes =
    std::to_array<std::string_view>({"dev", "etc", "proc", "run", "sys", "tmp", "var/tmp"});

/// The entries of a root folder, as they are laid over one another. They stay sorted.
class RootEntries final : public elf::FileView {
 public:
  explicit RootEntries(Entries base) { cover(std::move(base)); }

  /// As a layer does, a file replaces a folder with all that is in it, and a folder replaces a file or a link.
  void cover(Entries upper) {
    contents::sort_without_repeats(upper);
    std::erase_if(entries_, [&](const Entry& entry) { return is_covered(entry.path, upper); });
    append(entries_, std::move(upper));
    contents::sort_without_repeats(entries_);
  }

  /// Where a mount at `place` would go, since a mount follows links. The result is spelt as the path of an entry.
  [[nodiscard]] std::string resolve(std::string_view place) {
    const std::string path = join_path("/", place);
    return real_path(path).value_or(path).substr(1);
  }

  const std::string* link_at(const std::string& path) override {
    const Entry* entry = contents::find_entry(entries_, std::string_view(path).substr(1));
    return entry != nullptr && entry->kind == FileKind::symlink ? &entry->link_target() : nullptr;
  }

  const elf::ElfFacts* elf_at(const std::string& /*path*/) override { return nullptr; }

  Entries take() && { return std::move(entries_); }

 private:
  static bool is_covered(const std::string& path, const Entries& upper) {
    for (std::string_view above = parent_of(path); !above.empty(); above = parent_of(above)) {
      if (const Entry* entry = contents::find_entry(upper, above);
          entry != nullptr && entry->kind != FileKind::directory) {
        return true;
      }
    }
    return contents::has_path(upper, path);
  }

  Entries entries_;
};

/// What is beneath the draft's entries. A host base is among those already, unless the workers get a snapshot.
Entries base_of_root(const RootFolderOptions& options, const imagebuild::Draft& draft,
                     const scanner::Interpreter& interpreter, Workspace& workspace) {
  if (draft.base.image) {
    return kept_base_entries(draft.base, options.sif_base, workspace);
  }
  if (draft.base.is_host() && !options.is_snapshot) {
    return {};
  }
  Memo& memo = workspace.memo;
  const base::Base unknown = draft.base.is_unknown ? draft.base : base::unknown_base(interpreter, memo);
  return base::bare_base_entries(interpreter, base::probe_built_in_paths(interpreter, memo), unknown, memo,
                                 workspace.jobs);
}

RootFolder add_image(const RootFolderOptions& options, const imagebuild::Draft& draft, pyspec::MinorVersion python,
                     RootEntries& root) {
  Entries entries = filesystem_entries(draft, python, options.sif_base ? Beneath::flat_sif : Beneath::image);
  for (Entry& entry : entries) {
    if (relative_to(entry.path, contents::image_prefix)) {
      entry.path.replace(0, contents::image_prefix.size(), draft.base.facts.real_prefix);
    }
  }
  root.cover(std::move(entries));
  return {.variables = imagebuild::image_variables(draft)};
}

/// A snapshot sets its own variables as Python starts, so the workers begin with only those of their base.
RootFolder add_snapshot(const RootFolderOptions& options, const imagebuild::Draft& draft,
                        const scanner::Environment& environment, Workspace& workspace, RootEntries& root) {
  std::vector<std::string> variables = imagebuild::base_variables(draft.base);
  SnapshotInRoot snapshot = lay_out_snapshot(draft, environment, workspace);
  if (!options.sif_base) {
    append(snapshot.entries, runtime_entries(draft.base, variables));
  }
  for (auto& [place, seen] : snapshot.placed) {
    const std::string path = root.resolve(place);
    for (Entry& entry : seen) {
      entry.path = join_path(path, entry.path);
    }
    append(snapshot.entries, std::move(seen));
  }
  root.cover(std::move(snapshot.entries));
  return {.variables = std::move(variables), .python_paths = snapshot.python_paths, .python = snapshot.python};
}

/// Adds the caller's entries and the folders that every runtime needs. Returns the paths of them all.
std::vector<std::string> add_mount_points(Entries extra, RootEntries& root) {
  for (const std::string_view folder : folders_of_runtimes) {
    extra.push_back(Entry::directory(std::string(folder), folder.ends_with("tmp") ? 01777 : 0755));
  }
  std::vector<std::string> paths;
  for (Entry& entry : extra) {
    entry.path = paths.emplace_back(root.resolve(entry.path));
  }
  root.cover(std::move(extra));
  return paths;
}

}  // namespace

RootFolder write_root_folder(const RootFolderOptions& options, const imagebuild::Draft& draft,
                             const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                             Workspace& workspace) {
  RootEntries root(base_of_root(options, draft, interpreter, workspace));
  RootFolder folder = options.is_snapshot ? add_snapshot(options, draft, environment, workspace, root)
                                          : add_image(options, draft, interpreter.target.python, root);
  const std::vector<std::string> reserved = add_mount_points(options.extra, root);
  Entries all = std::move(root).take();
  keep_large_files(all, workspace);
  MountPlan plan = plan_mounts(std::move(all), reserved, workspace.jobs);

  contents::Bytecode bytecode(environment, interpreter, imagebuild::default_epoch, workspace);
  const Entries entries = bytecode.add_to(plan.written);
  bytecode.prepare({&plan.written});
  unpack_tar(options.path, "set `TMPDIR` to a folder with more room, or give `--runtime none`",
             [&](const Sink& output) { write_entries(entries, {}, imagebuild::default_epoch, workspace, output); });
  bytecode.save();
  folder.mounted = std::move(plan.mounted);
  return folder;
}

}  // namespace cswbuild::exports
