#include "imagebuild/base/flatten.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include "imagebuild/base/layer_reader.h"
#include "support/temporary.h"

namespace cswbuild::imagebuild {
namespace {

using PlacedImageFile = RootFilesystem::Files::value_type;

/// Writes the members of a tar, and never its end.
class OpenEndedTar {
 public:
  explicit OpenEndedTar(const Sink& output) : output_(output) {
    pass_on(archive_write_set_format_gnutar(archive_.get()));
    pass_on(archive_write_set_bytes_per_block(archive_.get(), 0));
    pass_on(archive_write_open2(archive_.get(), &written_, nullptr, collect, nullptr, nullptr));
  }

  void add_folder_or_link(const PlacedImageFile& placed, std::int64_t mtime) {
    const bool is_link = placed.second.kind == FileKind::symlink;
    describe(placed, is_link ? AE_IFLNK : AE_IFDIR, mtime);
    if (is_link) {
      archive_entry_copy_symlink(header_.get(), placed.second.link_target.c_str());
    }
    pass_on(archive_write_header(archive_.get(), header_.get()));
  }

  /// All but the first of the names are hard links.
  void add_file(const std::vector<const PlacedImageFile*>& names, const MemberBody& body) {
    describe(*names.front(), AE_IFREG, body.mtime);
    archive_entry_set_size(header_.get(), body.size);
    pass_on(archive_write_header(archive_.get(), header_.get()));
    drain(body.bytes,
          [&](std::string_view piece) { pass_on(archive_write_data(archive_.get(), piece.data(), piece.size())); });
    pass_on(archive_write_finish_entry(archive_.get()));
    for (const PlacedImageFile* name : std::span(names).subspan(1)) {
      describe(*name, AE_IFREG, body.mtime);
      archive_entry_copy_hardlink(header_.get(), names.front()->first.substr(1).c_str());
      pass_on(archive_write_header(archive_.get(), header_.get()));
    }
  }

 private:
  static la_ssize_t collect(archive* /*archive*/, void* written, const void* data, std::size_t size) {
    static_cast<std::string*>(written)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  }

  void describe(const PlacedImageFile& placed, unsigned type, std::int64_t mtime) {
    const auto& [path, file] = placed;
    archive_entry_clear(header_.get());
    archive_entry_copy_pathname(header_.get(), path.substr(1).c_str());
    archive_entry_set_filetype(header_.get(), type);
    archive_entry_set_perm(header_.get(), file.attributes.mode);
    archive_entry_set_uid(header_.get(), file.attributes.uid);
    archive_entry_set_gid(header_.get(), file.attributes.gid);
    archive_entry_set_mtime(header_.get(), mtime, 0);
  }

  void pass_on(la_ssize_t status) {
    if (status < 0) {
      const char* cause = archive_error_string(archive_.get());
      throw Error(Failure::unfinished,
                  fmt::format("cannot flatten the base: {}", cause != nullptr ? cause : "no cause given"));
    }
    output_(written_);
    written_.clear();
  }

  const Sink& output_;
  std::string written_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_write_new(), archive_write_free};
  std::unique_ptr<archive_entry, void (*)(archive_entry*)> header_{archive_entry_new(), archive_entry_free};
};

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
  OpenEndedTar tar(output);
  std::map<std::pair<std::size_t, std::size_t>, std::vector<const PlacedImageFile*>> names;
  for (const PlacedImageFile& placed : tree.files()) {
    if (placed.second.kind == FileKind::other || hidden(std::string_view(placed.first).substr(1))) {
      continue;
    }
    if (placed.second.kind == FileKind::regular) {
      names[placed.second.source].push_back(&placed);
    } else {
      tar.add_folder_or_link(placed, epoch);
    }
  }
  for (std::size_t i = 0; i < blobs.size(); ++i) {
    visit_members(*open_file(blobs[i]), [&](const MemberBody& body) {
      if (const auto* survivors = value_at(names, {i + 1, body.number})) {
        tar.add_file(*survivors, body);
      }
    });
  }
}

}  // namespace cswbuild::imagebuild
