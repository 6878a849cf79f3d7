#include "support/archive/tar_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>

#include "support/archive/gunzip.h"

namespace cswbuild::inline support {
namespace {

ArchiveMember describe_member(archive_entry* header) {
  const auto text = [](const char* name) { return name != nullptr ? std::optional<std::string>(name) : std::nullopt; };
  return {.path = text(archive_entry_pathname(header)).value_or(""),
          .kind = kind_of(archive_entry_filetype(header)),
          .mode = archive_entry_perm(header),
          .uid = archive_entry_uid(header),
          .gid = archive_entry_gid(header),
          .mtime = archive_entry_mtime(header),
          .size = static_cast<std::uint64_t>(archive_entry_size(header)),
          .link_target = text(archive_entry_symlink(header)).value_or(""),
          .hard_link = text(archive_entry_hardlink(header))};
}

}  // namespace

TarReader::TarReader(Reader& source)
    : source_(gunzipped(source)), buffer_(256 * KiB), archive_(archive_read_new(), archive_read_free) {
  const auto fill = [](archive* /*archive*/, void* self, const void** bytes) -> la_ssize_t {
    auto& reader = *static_cast<TarReader*>(self);
    *bytes = reader.buffer_.data();
    return reader.fill_buffer();
  };
  archive_read_support_filter_zstd(archive_.get());
  archive_read_support_format_tar(archive_.get());
  archive_read_support_format_empty(archive_.get());
  check(archive_read_open(archive_.get(), this, nullptr, fill, nullptr));
}

TarReader::TarReader(const File& file) : archive_(archive_read_new(), archive_read_free) {
  constexpr std::size_t record_size = 512;
  archive_read_support_format_tar(archive_.get());
  check(archive_read_open_fd(archive_.get(), file.descriptor(), record_size));
}

std::optional<ArchiveMember> TarReader::next() {
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(archive_.get(), &header);
  // A name that is not in the locale's character set is a warning, and keeps its bytes.
  check(status == ARCHIVE_WARN ? ARCHIVE_OK : status);
  if (status == ARCHIVE_EOF) {
    finish_source();
    return std::nullopt;
  }
  has_holes_ = archive_entry_sparse_count(header) > 0;
  body_left_ = static_cast<std::uint64_t>(archive_entry_size(header));
  return describe_member(header);
}

std::size_t TarReader::read(std::span<char> buffer) {
  const la_ssize_t status = archive_read_data(archive_.get(), buffer.data(), buffer.size());
  check(status);
  auto count = static_cast<std::size_t>(status);
  if (count == 0) {  // libarchive fills the holes in a file, but not one at its end.
    count = std::min<std::uint64_t>(buffer.size(), body_left_);
    std::ranges::fill(buffer.first(count), '\0');
  }
  body_left_ -= std::min<std::uint64_t>(count, body_left_);
  return count;
}

std::optional<std::uint64_t> TarReader::body_offset() const {
  return has_holes_ ? std::nullopt : std::optional<std::uint64_t>(archive_filter_bytes(archive_.get(), 0));
}

/// No exception may cross libarchive, so one waits in `failure_`.
std::int64_t TarReader::fill_buffer() noexcept {
  try {
    const std::size_t count = source_ ? source_->read(buffer_) : 0;
    if (count == 0) {
      source_.reset();
    }
    return static_cast<std::int64_t>(count);
  } catch (...) {
    failure_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

void TarReader::finish_source() {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  if (const auto source = std::move(source_)) {
    skip_to_end(*source);
  }
}

void TarReader::check(std::int64_t status) {
  if (status < 0) {
    finish_source();  // A broken download or a wrong digest is the truer cause.
    const char* cause = archive_error_string(archive_.get());
    throw Error(Failure::usage, cause != nullptr ? cause : "it is damaged", {}, Code::bad_archive);
  }
}

}  // namespace cswbuild::inline support
