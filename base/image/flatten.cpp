#include "base/image/flatten.h"

#include <map>
#include <span>

#include "base/image/layer_reader.h"
#include "support/archive/writer.h"
#include "support/fs/temporary.h"

namespace cswbuild::base {
namespace {

using PlacedImageFile = RootFilesystem::Files::value_type;

ArchiveMember member_at(const PlacedImageFile& placed, std::optional<std::int64_t> mtime) {
  const auto& [path, file] = placed;
  return {.path = path.substr(1),
          .kind = file.kind,
          .mode = file.attributes.mode,
          .uid = file.attributes.uid,
          .gid = file.attributes.gid,
          .mtime = mtime,
          .link_target = file.link_target};
}

/// All but the first of the names are hard links.
void add_under_names(const std::vector<const PlacedImageFile*>& names, const ArchiveMember& original, Reader& body,
                     ArchiveWriter& tar) {
  ArchiveMember first = member_at(*names.front(), original.mtime);
  first.size = original.size;
  tar.add(first, body);
  for (const PlacedImageFile* name : std::span(names).subspan(1)) {
    ArchiveMember link = member_at(*name, original.mtime);
    link.hard_link = first.path;
    tar.add(link);
  }
}

}  // namespace

void flatten_image(const registry::Image& image, const fs::path& spool, std::int64_t epoch,
                   const std::function<bool(std::string_view)>& hidden, const Sink& output) {
  RootFilesystem tree;
  std::vector<fs::path> blobs;
  for (const registry::Descriptor& layer : image.manifest.layers) {
    AtomicFile copy(spool, 0600);
    apply_layer(*observed(image.store->open_blob(layer), [&](std::string_view bytes) { copy.write(bytes); }), tree);
    copy.commit(blobs.emplace_back(spool / std::to_string(blobs.size())), Durability::unsynced);
  }
  ArchiveWriter tar(ArchiveWriter::Format::tar, output);
  std::map<ImageFile::Source, std::vector<const PlacedImageFile*>> names;
  for (const PlacedImageFile& placed : tree.files()) {
    if (placed.second.kind == FileKind::other || hidden(std::string_view(placed.first).substr(1))) {
      continue;
    }
    if (placed.second.kind == FileKind::regular) {
      names[placed.second.source].push_back(&placed);
    } else {
      tar.add(member_at(placed, epoch));
    }
  }
  for (std::size_t i = 0; i < blobs.size(); ++i) {
    visit_members(*open_file(blobs[i]), [&](std::size_t number, const ArchiveMember& member, Reader& body) {
      if (const auto* survivors = value_at(names, {i + 1, number})) {
        add_under_names(*survivors, member, body, tar);
      }
    });
  }
}

}  // namespace cswbuild::base
