#include "imagebuild/base/layer_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <exception>

#include "imagebuild/base/file_summary.h"

namespace cswbuild::imagebuild {
namespace {

/// The members of a layer, one by one. As a `Reader` it gives the body of the current one.
class LayerMembers final : public Reader {
 public:
  explicit LayerMembers(Reader& blob) : blob_(blob) {
    archive_read_support_filter_gzip(archive_.get());
    archive_read_support_filter_zstd(archive_.get());
    archive_read_support_format_tar(archive_.get());
    archive_read_support_format_empty(archive_.get());
    check(archive_read_open(archive_.get(), this, nullptr, fill, nullptr));
  }

  /// Null after the last.
  archive_entry* next() {
    archive_entry* member = nullptr;
    const int status = archive_read_next_header(archive_.get(), &member);
    // A name that is not in the locale's character set is a warning, and keeps its bytes.
    check(status == ARCHIVE_WARN ? ARCHIVE_OK : status);
    return status == ARCHIVE_EOF ? nullptr : member;
  }

  std::size_t read(std::span<char> buffer) override {
    const la_ssize_t count = archive_read_data(archive_.get(), buffer.data(), buffer.size());
    check(count);
    return static_cast<std::size_t>(count);
  }

  void finish() {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    while (!ended_) {
      ended_ = blob_.read(buffer_) == 0;
    }
  }

 private:
  static la_ssize_t fill(archive* /*archive*/, void* self, const void** bytes) {
    auto& members = *static_cast<LayerMembers*>(self);
    try {
      *bytes = members.buffer_.data();
      const std::size_t count = members.ended_ ? 0 : members.blob_.read(members.buffer_);
      members.ended_ = count == 0;
      return static_cast<la_ssize_t>(count);
    } catch (...) {
      members.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  void check(la_ssize_t status) {
    if (status < 0) {
      finish();  // A broken download or a wrong digest is the truer cause.
      const char* cause = archive_error_string(archive_.get());
      throw Error(Failure::usage,
                  fmt::format("it is no readable tar archive: {}", cause != nullptr ? cause : "damaged"),
                  "name a base whose layers are tar archives: plain, gzip or zstd");
    }
  }

  Reader& blob_;
  std::vector<char> buffer_ = std::vector<char>(256 * KiB);
  bool ended_ = false;
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

std::string_view member_text(const char* text) { return text != nullptr ? text : ""; }

FileKind member_kind(archive_entry* member) {
  switch (archive_entry_filetype(member)) {
    case AE_IFREG:
      return FileKind::regular;
    case AE_IFDIR:
      return FileKind::directory;
    case AE_IFLNK:
      return FileKind::symlink;
    default:
      return FileKind::other;
  }
}

}  // namespace

void apply_layer(Reader& blob, RootFilesystem& tree) {
  std::pair<std::size_t, std::size_t> source{tree.add_layer(), 0};
  LayerMembers members(blob);
  while (archive_entry* member = members.next()) {
    ++source.second;
    const std::string_view path = member_text(archive_entry_pathname(member));
    if (const char* target = archive_entry_hardlink(member)) {
      tree.add_hard_link(path, target);
      continue;
    }
    ImageFile file{.kind = member_kind(member),
                   .attributes = {archive_entry_perm(member), archive_entry_uid(member), archive_entry_gid(member)},
                   .link_target = std::string(member_text(archive_entry_symlink(member))),
                   .source = source};
    if (file.kind == FileKind::regular) {
      file.summary = summarise_file(path, static_cast<std::uint64_t>(archive_entry_size(member)), members);
    }
    tree.add(path, std::move(file));
  }
  members.finish();
}

void visit_members(Reader& blob, const std::function<void(const MemberBody&)>& visit) {
  LayerMembers members(blob);
  std::size_t number = 0;
  while (archive_entry* member = members.next()) {
    visit({++number, archive_entry_size(member), archive_entry_mtime(member), members});
  }
  members.finish();
}

}  // namespace cswbuild::imagebuild
