#include "export/dir/unpacked_image.h"

#include "base/image/layer_reader.h"
#include "export/unpacked_files.h"
#include "support/threads/parallel.h"

namespace cswbuild::exports {

UnpackedImage::UnpackedImage(const registry::Image& image, const fs::path& scratch, Workspace& workspace)
    : layers_(image.manifest.layers.size()) {
  workspace.progress.layers += layers_.size();
  parallel_for(layers_.size(), std::max(workspace.jobs, 1U), [&](std::size_t i) {
    UnpackedFiles files(scratch / std::to_string(i));
    const auto blob = image.store->open_blob(image.manifest.layers[i]);
    base::visit_members(*blob, [&](std::size_t /*number*/, const ArchiveMember& member, Reader& body) {
      layers_[i].push_back({member, member.hard_link ? Entry() : files.add(member, body)});
    });
    files.flush();
    ++workspace.progress.layers_done;
  });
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
