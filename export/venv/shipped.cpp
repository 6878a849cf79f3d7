#include "export/venv/shipped.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host/layers.h"
#include "base/image/layer_reader.h"
#include "contents/entries.h"
#include "export/dir/conversion.h"
#include "export/unpacked_files.h"
#include "support/lookup.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::exports {
namespace {

/// Where an entry of the result is, for a path of an image. Nothing for one that is no part of the venv.
std::optional<std::string> shipped_path(const std::string& path, const imagebuild::Inventory& inventory) {
  if (relative_to(path, contents::image_prefix)) {
    return path;
  }
  if (is_added_file(path, inventory)) {
    return contents::under_prefix("added/files/" + path);
  }
  // The layers name the real folder, if the base's `/opt` is a link.
  const std::string folder = fmt::format("/{}/", name_of(contents::image_prefix));
  const auto parts = split_once(path, folder);
  return parts ? std::optional(contents::under_prefix(parts->second)) : std::nullopt;
}

Entries read_venv_layer(Reader& blob, const imagebuild::Inventory& inventory, UnpackedFiles& files) {
  Entries entries;
  base::visit_members(blob, [&](std::size_t /*number*/, ArchiveMember member, Reader& body) {
    const std::string plain = join_path("", member.path);
    if (member.hard_link || member.kind == FileKind::other || plain.starts_with('/') || relative_to(plain, "..")) {
      throw Error(Failure::usage, fmt::format("the image has `{}`, which no image of cswbuild's has", member.path),
                  "another tool has changed it: build the image again", Code::malformed);
    }
    if (auto path = shipped_path(plain, inventory); path && !name_of(plain).starts_with(".wh.")) {
      member.path = *std::move(path);
      entries.push_back(files.add(member, body));
    }
  });
  return entries;
}

/// Version 1 kept no originals, so its files name the path that it was written at. A venv's `activate` has that.
std::string root_of_version_1(const fs::path& snapshot) {
  const std::string script = read_file_if_present(snapshot / "bin/activate", MiB).value_or("");
  const auto sides = script.starts_with("export VIRTUAL_ENV=/") ? split_once(lines(script).front(), "=") : std::nullopt;
  return sides ? std::string(sides->second) : snapshot.native();
}

}  // namespace

ShippedFiles described_by(const imagebuild::Inventory& inventory) {
  const imagebuild::InventoryPackage* python = value_at(inventory.packages, "python");
  ShippedFiles files{.python = python_of(inventory), .has_own_python = python != nullptr && !python->purl.empty()};
  for (const auto& [name, package] : inventory.packages) {
    for (const auto& [path, hash] : package.modified) {
      files.edited.insert(path);
    }
  }
  return files;
}

std::vector<std::size_t> venv_layers(const imagebuild::Inventory& inventory) {
  std::vector<std::size_t> layers;
  for (std::size_t i = 0; i < inventory.layers.size(); ++i) {
    const auto& [name, packages] = inventory.layers[i];
    if (!packages.empty() || !base::names_host_layer(name)) {
      layers.push_back(inventory.base_layers + i);
    }
  }
  return layers;
}

ShippedFiles files_of_image(const registry::Image& image, const imagebuild::Inventory& inventory,
                            const std::vector<std::size_t>& layers, const fs::path& scratch, Workspace& workspace) {
  UnpackedFiles unpacked(scratch);
  std::vector<Entries> of_layers(layers.size());
  workspace.progress.layers += layers.size();
  parallel_for(layers.size(), std::max(workspace.jobs, 1U), [&](std::size_t i) {
    const auto blob = image.store->open_blob(image.manifest.layers.at(layers[i]));
    of_layers[i] = read_venv_layer(*blob, inventory, unpacked);
    ++workspace.progress.layers_done;
  });
  unpacked.flush();
  ShippedFiles files = described_by(inventory);
  std::ranges::reverse(of_layers);  // Of two entries with one path, that of the later layer is to stay.
  for (Entries& entries : of_layers) {
    append(files.entries, std::move(entries));
  }
  contents::sort_without_repeats(files.entries);
  return files;
}

ShippedFiles files_of_snapshot(const fs::path& snapshot, unsigned jobs) {
  const SnapshotRecord record = read_record(snapshot);
  ShippedFiles files = record.inventory ? described_by(*record.inventory)
                                        : ShippedFiles{.spelt_root = root_of_version_1(snapshot),
                                                       .python = record.layout.python,
                                                       .has_own_python = !stat_file(snapshot / "pyvenv.cfg")};
  files.entries = entries_of_snapshot(snapshot, jobs);
  return files;
}

ShippedFiles files_of_draft(const imagebuild::Draft& draft, const imagebuild::Inventory& inventory) {
  ShippedFiles files = described_by(inventory);
  for (const contents::Bundle& bundle : draft.bundles) {
    for (const Entry& entry : bundle.entries) {
      if (auto path = shipped_path(entry.path, inventory)) {
        files.entries.emplace_back(entry).path = *std::move(path);
      }
    }
  }
  contents::sort_without_repeats(files.entries);
  return files;
}

}  // namespace cswbuild::exports
