#pragma once

#include <exception>
#include <memory>

#include "support/archive/member.h"
#include "support/stream.h"

struct archive;
struct archive_entry;

namespace cswbuild::inline support {

/// Writes an archive to a sink, whose errors reach the caller as they are. Each member has gone out whole when `add`
/// returns. One that is dropped before `finish` writes nothing more.
class ArchiveWriter {
 public:
  /// The tar is GNU's, which holds names as plain bytes. pax would convert them by the locale, as zip does.
  enum class Format { tar, zip };

  ArchiveWriter(Format format, Sink output);
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;
  ~ArchiveWriter();

  /// A folder or a link.
  void add(const ArchiveMember& member);

  /// It is an error if `body` has another size than the member.
  void add(const ArchiveMember& member, Reader& body);

  void finish();

 private:
  void write_header(const ArchiveMember& member);
  bool pass_on(std::string_view bytes) noexcept;
  void check(std::int64_t status) const;

  Sink output_;
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::unique_ptr<archive_entry, void (*)(archive_entry*)> header_;
};

}  // namespace cswbuild::inline support
