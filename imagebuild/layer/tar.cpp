#include "imagebuild/layer/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <unordered_set>

#include "support/path.h"

namespace cswbuild::imagebuild {
namespace {

/// libarchive's writer, with our errors and our sink.
class TarWriter {
 public:
  TarWriter(std::int64_t date, const Sink& output) : date_(date), output_(output) {
    // GNU's format holds names as plain bytes; pax would convert them by the locale.
    check(archive_write_set_format_gnutar(archive_.get()));
    check(archive_write_set_bytes_per_block(archive_.get(), 0));
    check(archive_write_open2(archive_.get(), this, nullptr, pass_on, nullptr, nullptr));
  }
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter() { closed_ = true; }

  void add_folder(const std::string& path, const BaseFolder& folder) {
    describe(path, AE_IFDIR, folder.mode);
    archive_entry_set_uid(header_.get(), folder.uid);
    archive_entry_set_gid(header_.get(), folder.gid);
    check(archive_write_header(archive_.get(), header_.get()));
  }

  void add_link(const std::string& path, const std::string& target) {
    describe(path, AE_IFLNK, 0777);
    archive_entry_copy_symlink(header_.get(), target.c_str());
    check(archive_write_header(archive_.get(), header_.get()));
  }

  void add_file(const std::string& path, std::uint32_t mode, Reader& bytes) {
    describe(path, AE_IFREG, mode);
    const std::uint64_t size = bytes.size().value();
    archive_entry_set_size(header_.get(), static_cast<la_int64_t>(size));
    check(archive_write_header(archive_.get(), header_.get()));
    std::uint64_t written = 0;
    drain(bytes, [&](std::string_view piece) {
      check(archive_write_data(archive_.get(), piece.data(), piece.size()));
      written += piece.size();
    });
    if (written != size) {
      throw Error(Failure::unfinished,
                  fmt::format("`{}` has {} bytes, not the {} that it declared", path, written, size));
    }
  }

  void finish() { check(archive_write_close(archive_.get())); }

 private:
  /// No exception may cross libarchive, so one waits in `failure_` until `check`.
  static la_ssize_t pass_on(archive* /*archive*/, void* self, const void* data, std::size_t size) noexcept {
    auto& writer = *static_cast<TarWriter*>(self);
    try {
      if (!writer.closed_) {
        writer.output_({static_cast<const char*>(data), size});
        return static_cast<la_ssize_t>(size);
      }
    } catch (...) {
      writer.failure_ = std::current_exception();
    }
    return -1;
  }

  void describe(const std::string& path, unsigned type, std::uint32_t mode) {
    archive_entry_clear(header_.get());
    archive_entry_copy_pathname(header_.get(), path.c_str());
    archive_entry_set_filetype(header_.get(), type);
    archive_entry_set_perm(header_.get(), mode);
    archive_entry_set_mtime(header_.get(), date_, 0);
  }

  void check(la_ssize_t status) {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    if (status < 0) {
      const char* cause = archive_error_string(archive_.get());
      throw Error(Failure::unfinished,
                  fmt::format("cannot write a layer: {}", cause != nullptr ? cause : "no cause given"));
    }
  }

  std::int64_t date_;
  const Sink& output_;
  bool closed_ = false;  ///< Freeing an unfinished archive pads it, which nobody wants to see.
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_write_new(), archive_write_free};
  std::unique_ptr<archive_entry, void (*)(archive_entry*)> header_{archive_entry_new(), archive_entry_free};
};

std::string real_path(const std::string& path, const BaseFacts& base) {
  return relative_to(path, image_prefix) ? base.real_prefix + path.substr(image_prefix.size()) : path;
}

}  // namespace

void write_tar(const Entries& entries, const BaseFacts& base, std::int64_t epoch, Memo& memo, const Sink& output) {
  TarWriter tar(epoch, output);
  std::unordered_set<std::string> written_folders{""};
  const auto add_folder = [&](const auto& self, const std::string& path, std::uint32_t mode) -> void {
    if (written_folders.insert(path).second) {
      self(self, std::string(parent_of(path)), 0755);
      const auto in_base = base.folders.find(path);
      tar.add_folder(path, in_base != base.folders.end() ? in_base->second : BaseFolder{.mode = mode});
    }
  };

  for (const Entry& entry : entries) {
    const std::string path = real_path(entry.path, base);
    if (entry.kind == FileKind::directory) {
      add_folder(add_folder, path, entry.mode);
    } else if (entry.kind == FileKind::symlink) {
      add_folder(add_folder, std::string(parent_of(path)), 0755);
      tar.add_link(path, entry.link_target);
    } else if (const auto bytes = entry.host_path.empty() ? entry.open() : memo.open_hashing(entry)) {
      add_folder(add_folder, std::string(parent_of(path)), 0755);
      tar.add_file(path, entry.mode, *bytes);
    }
  }
  tar.finish();
}

Fingerprint placement_fingerprint(const BaseFacts& base) {
  Fingerprint fingerprint = Fingerprint::of(base.real_prefix);
  for (const auto& [path, folder] : base.folders) {
    if (folder.mode != 0755 || folder.uid != 0 || folder.gid != 0) {
      fingerprint = fingerprint.with(fmt::format("{} {} {} {}", folder.mode, folder.uid, folder.gid, path));
    }
  }
  return fingerprint;
}

}  // namespace cswbuild::imagebuild
