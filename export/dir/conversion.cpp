#include "export/dir/conversion.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/image/image_facts.h"
#include "base/own_python.h"
#include "contents/bytecode/bytecode.h"
#include "contents/entries.h"
#include "export/dir/division.h"
#include "export/dir/outside.h"
#include "export/dir/relocation.h"
#include "export/dir/tree.h"
#include "export/dir/unpacked_image.h"
#include "export/unpacked_files.h"
#include "pyspec/name.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

using BundleKind = contents::Bundle::Kind;

/// The kind of bundle that a path belongs in, and the package that it seems to be of. Who owned it is not on record.
std::pair<BundleKind, std::string> guess_bundle(std::string_view path, const contents::PrefixLayout& layout) {
  const auto first_name = [](std::string_view rest) { return std::string(rest.substr(0, rest.find_first_of("/.-"))); };
  const std::string_view inner = contents::without_prefix(path);
  if (inner.starts_with("added/root/") || inner.starts_with("added/libraries/")) {
    return {BundleKind::added_binaries, ""};
  }
  if (inner.starts_with("added/")) {
    return {inner.starts_with("added/code") ? BundleKind::added_code : BundleKind::added_files, ""};
  }
  if (const auto rest = relative_to(inner, "src")) {
    return {BundleKind::editable, std::string(rest->substr(0, rest->find('/')))};
  }
  for (const std::string& site : layout.site_folders) {
    if (const auto rest = relative_to(inner, site); rest && contains(*rest, "/") && !rest->starts_with("__")) {
      return {BundleKind::package, pyspec::normalise_name(first_name(*rest))};
    }
  }
  return {BundleKind::scaffolding, ""};
}

std::vector<contents::Bundle> in_bundles(Entries sorted, const contents::PrefixLayout& layout) {
  std::map<std::pair<BundleKind, std::string>, Entries> groups;
  for (Entry& entry : sorted) {
    groups[guess_bundle(entry.path, layout)].push_back(std::move(entry));
  }
  std::vector<contents::Bundle> bundles;
  for (auto& [key, entries] : groups) {
    contents::Bundle& bundle = bundles.emplace_back(contents::Bundle{.kind = key.first, .entries = std::move(entries)});
    bundle.packages.assign(key.second.empty() ? 0 : 1, key.second);
    bundle.name = bundle.is_added() ? "additions" : "";
  }
  return bundles;
}

std::vector<contents::Addition> additions_in(const imagebuild::Inventory& inventory) {
  std::vector<contents::Addition> additions;
  additions.reserve(inventory.additions.size());
  for (const imagebuild::InventoryAddition& added : inventory.additions) {
    additions.push_back({added.kind, added.name, added.value});
  }
  return additions;
}

/// The prefix, the added files, and the base's libraries, sorted.
Entries entries_of_image(const UnpackedImage& image, const base::RootFilesystem& tree, const std::string& prefix,
                         const imagebuild::Inventory& inventory) {
  Entries entries;
  for (const auto& [absolute, file] : tree.files()) {
    const std::string path = absolute.substr(1);
    const auto inner = relative_to(path, prefix);
    const bool is_wanted = inner || is_added_file(path, inventory) || contains(name_of(path), ".so") ||
                           name_of(path) == contents::base_hook_file_name;
    if (is_wanted && file.kind != FileKind::other) {
      entries.push_back(image.entry_of(file, inner ? join_path(contents::image_prefix, *inner) : path));
    }
  }
  contents::sort_without_repeats(entries);
  return entries;
}

/// The base's hook ends with a call that lists the site folders.
contents::PrefixLayout layout_of(const Entries& entries, pyspec::MinorVersion python) {
  contents::PrefixLayout layout{.python = python,
                                .own_site_folder = fmt::format("lib/python{}/site-packages", python.text())};
  for (const Entry& entry : entries) {
    if (name_of(entry.path) == contents::base_hook_file_name && entry.kind == FileKind::regular) {
      const std::string hook = read_all(*entry.open(), MiB, entry.path);
      const std::string_view call = std::string_view(hook).substr(std::min(hook.rfind("(["), hook.size()));
      for (const std::string_view word : split(call.substr(0, call.find(']')), "\\\"")) {
        if (const auto folder = relative_to(word, fmt::format("/{}", contents::image_prefix))) {
          layout.site_folders.emplace_back(*folder);
        }
      }
    } else if (name_of(entry.path) == contents::guard_file_name) {
      layout.own_site_folder = parent_of(contents::without_prefix(entry.path));
    }
  }
  if (layout.site_folders.empty()) {
    layout.site_folders = {layout.own_site_folder};
  }
  return layout;
}

}  // namespace

Entries entries_of_snapshot(const fs::path& snapshot, unsigned jobs) {
  Entries entries = as_in_image(read_tree(snapshot, jobs), snapshot);
  std::erase_if(entries, is_only_for_snapshots);
  for (const fs::path& part : parts_of(snapshot)) {
    append(entries, as_in_image(read_tree(part, jobs), part));
  }
  contents::sort_without_repeats(entries);
  contents::drop_bytecode_without_source(entries);  // The links to the start-up had some.
  return entries;
}

FinishedDraft draft_of_snapshot(const fs::path& snapshot, base::Base base, std::int64_t epoch, unsigned jobs) {
  SnapshotRecord record = read_record(snapshot);
  if (!record.layout.own_python.empty()) {
    base::adopt_own_python(record.layout, base);
  }
  const contents::BasePython python = base::python_or_placeholder(base.facts, record.layout.python);
  Entries entries = contents::python_scaffolding(record.layout, python);
  append(entries, entries_of_snapshot(snapshot, jobs));
  contents::sort_without_repeats(entries);
  entries = move_out_of_prefix(std::move(entries), record.placements, base);
  contents::date_bytecode(entries, epoch);
  imagebuild::Inventory inventory = held(std::move(record.inventory));
  return {{.base = std::move(base),
           .bundles = in_bundles(std::move(entries), record.layout),
           .additions = additions_in(inventory)},
          record.layout,
          inventory};
}

FinishedDraft draft_of_image(const registry::Image& image, imagebuild::Inventory inventory, const fs::path& scratch,
                             Workspace& workspace) {
  const auto unpacked = std::make_shared<const UnpackedImage>(image, inventory.base_layers, scratch, workspace);
  base::RootFilesystem tree;
  unpacked->list_files(tree);
  const base::Base whole{image, base::image_facts(tree, image.config, python_of(inventory), false),
                         std::bind_front(&UnpackedImage::list_files, unpacked)};
  Entries entries = entries_of_image(*unpacked, tree, whole.facts.real_prefix, inventory);
  contents::date_bytecode(entries, std::nullopt);
  const contents::PrefixLayout layout = layout_of(entries, whole.facts.target.python);
  Entries inside;
  contents::Bundle added_files{.kind = BundleKind::added_files};
  contents::Bundle library_links{.kind = BundleKind::added_binaries};
  base::HostLayer system;
  for (const Entry& entry : entries) {
    const bool is_inside = relative_to(entry.path, contents::image_prefix).has_value();
    if (is_inside && entry.kind == FileKind::directory &&
        !contents::entries_starting(entries, entry.path + "/").empty()) {
      continue;
    }
    (is_inside                                                                 ? inside
     : is_added_file(entry.path, inventory)                                    ? added_files.entries
     : entry.link_target().starts_with("/" + contents::under_prefix("added/")) ? library_links.entries
                                                                               : system.entries)
        .push_back(entry);
  }
  imagebuild::Draft draft{.base = whole,
                          .host_layers = {std::move(system)},
                          .bundles = in_bundles(std::move(inside), layout),
                          .additions = additions_in(inventory)};
  append(draft.bundles, {std::move(added_files), std::move(library_links)});
  return {std::move(draft), layout, std::move(inventory)};
}

}  // namespace cswbuild::exports
