#include "support/archive/writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

namespace cswbuild::inline support {

ArchiveWriter::ArchiveWriter(Format format, Sink output)
    : output_(std::move(output)),
      archive_(archive_write_new(), archive_write_free),
      header_(archive_entry_new(), archive_entry_free) {
  const auto write = [](archive* /*archive*/, void* self, const void* data, std::size_t size) -> la_ssize_t {
    const std::string_view bytes(static_cast<const char*>(data), size);
    return static_cast<ArchiveWriter*>(self)->pass_on(bytes) ? std::ssize(bytes) : -1;
  };
  check((format == Format::tar ? archive_write_set_format_gnutar : archive_write_set_format_zip)(archive_.get()));
  check(archive_write_set_bytes_per_block(archive_.get(), 0));
  check(archive_write_open2(archive_.get(), this, nullptr, write, nullptr, nullptr));
}

/// Freeing an unfinished archive ends it as if it were whole, so those bytes go nowhere. A tar is refused them, which
/// stops the padding of its last member. A zip must get to the end, where it frees its compressor.
ArchiveWriter::~ArchiveWriter() {
  output_ = archive_format(archive_.get()) == ARCHIVE_FORMAT_ZIP ? Sink([](std::string_view) {}) : nullptr;
}

void ArchiveWriter::add(const ArchiveMember& member) {
  write_header(member);
  check(archive_write_finish_entry(archive_.get()));
}

void ArchiveWriter::add(const ArchiveMember& member, Reader& body) {
  write_header(member);
  std::uint64_t written = 0;
  drain(body, [&](std::string_view piece) {
    check(archive_write_data(archive_.get(), piece.data(), piece.size()));
    written += piece.size();
  });
  if (written != member.size) {
    throw Error(Failure::unfinished,
                fmt::format("`{}` has {} bytes, not the {} that it declared", member.path, written, member.size));
  }
  check(archive_write_finish_entry(archive_.get()));
}

void ArchiveWriter::finish() { check(archive_write_close(archive_.get())); }

void ArchiveWriter::write_header(const ArchiveMember& member) {
  archive_entry* header = archive_entry_clear(header_.get());
  archive_entry_copy_pathname(header, member.path.c_str());
  if (member.kind == FileKind::symlink) {
    archive_entry_set_filetype(header, AE_IFLNK);
    archive_entry_copy_symlink(header, member.link_target.c_str());
  } else {
    archive_entry_set_filetype(header, member.kind == FileKind::directory ? AE_IFDIR : AE_IFREG);
  }
  if (member.hard_link) {
    archive_entry_copy_hardlink(header, member.hard_link->c_str());
  }
  if (member.mtime) {
    archive_entry_set_mtime(header, *member.mtime, 0);
  }
  archive_entry_set_perm(header, member.mode);
  archive_entry_set_uid(header, member.uid);
  archive_entry_set_gid(header, member.gid);
  archive_entry_set_size(header, static_cast<la_int64_t>(member.size));
  check(archive_write_header(archive_.get(), header));
}

/// No exception may cross libarchive, so one waits in `failure_` until `check`. libarchive is not told of it: a writer
/// that has failed leaks its buffer.
bool ArchiveWriter::pass_on(std::string_view bytes) noexcept {
  try {
    if (output_ && !failure_) {
      output_(bytes);
    }
  } catch (...) {
    failure_ = std::current_exception();
  }
  return output_ != nullptr;
}

void ArchiveWriter::check(std::int64_t status) const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  if (status < 0) {
    const char* cause = archive_error_string(archive_.get());
    throw Error(Failure::unfinished,
                fmt::format("cannot write an archive: {}", cause != nullptr ? cause : "no cause given"));
  }
}

}  // namespace cswbuild::inline support
