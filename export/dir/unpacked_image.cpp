#include "export/dir/unpacked_image.h"

#include "base/image/layer_reader.h"
#include "contents/prefix.h"
#include "export/plain_files.h"
#include "export/unpacked_files.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::exports {
namespace {

/// A snapshot takes only libraries from a base, and cswbuild's own files if the base is one of its images.
bool is_likely_to_be_read(const ArchiveMember& member) {
  return base::is_worth_summary(member.path) || contains(name_of(member.path), ".so") ||
         contains(member.path, name_of(contents::image_prefix));
}

/// An entry that is not unpacked, and reads its layer again if it is opened after all, as through a hard link.
Entry left_in_layer(const ArchiveMember& member, std::size_t number, const std::shared_ptr<registry::Store>& store,
                    const registry::Descriptor& layer) {
  const Opener open = [number, store, layer] {
    std::string bytes;
    base::visit_members(*store->open_blob(layer), [&](std::size_t each, const ArchiveMember& found, Reader& body) {
      if (each == number) {
        bytes = read_some(body, found.size);
      }
    });
    return open_bytes(std::move(bytes));
  };
  return {.mode = usual_mode(member.mode) & 0755U,
          .size = member.size,
          .fingerprint = Fingerprint::of(layer.digest.text()).with(number),
          .source = open};
}

}  // namespace

UnpackedImage::UnpackedImage(const registry::Image& image, std::size_t base_layers, const fs::path& scratch,
                             Workspace& workspace)
    : layers_(image.manifest.layers.size()) {
  UnpackedFiles files(scratch);
  workspace.progress.layers += layers_.size();
  parallel_for(layers_.size(), std::max(workspace.jobs, 1U), [&](std::size_t i) {
    const registry::Descriptor& layer = image.manifest.layers[i];
    const auto add = [&](std::size_t number, const ArchiveMember& member, Reader& body) {
      if (member.hard_link) {
        layers_[i].push_back({member, {}});
      } else if (i < base_layers && member.kind == FileKind::regular && !is_likely_to_be_read(member)) {
        layers_[i].push_back({member, left_in_layer(member, number, image.store, layer)});
      } else {
        layers_[i].push_back({member, files.add(member, body)});
      }
    };
    base::visit_members(*image.store->open_blob(layer), add);
    ++workspace.progress.layers_done;
  });
  files.flush();
}

void UnpackedImage::list_files(base::RootFilesystem& tree) const {
  for (const std::vector<Member>& members : layers_) {
    const std::size_t layer = tree.add_layer();
    for (std::size_t number = 0; const auto& [header, entry] : members) {
      const bool is_read = header.kind == FileKind::regular && !header.hard_link && base::is_worth_summary(header.path);
      base::apply_member(header, {layer, ++number}, *(is_read ? entry.open() : open_bytes({})), tree);
    }
  }
}

Entry UnpackedImage::entry_of(const base::ImageFile& file, std::string path) const {
  if (file.kind == FileKind::directory) {  // A layer may imply a folder, and have no member for it.
    return Entry::directory(std::move(path));
  }
  const auto [layer, number] = file.source;
  Entry entry = layers_.at(layer - 1).at(number - 1).entry;
  entry.path = std::move(path);
  return entry;
}

}  // namespace cswbuild::exports
