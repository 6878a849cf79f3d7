#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/image/root_filesystem.h"
#include "export/sif/pseudo_file.h"
#include "support/process.h"

namespace cswbuild::exports {

// All that is asked of squashfs-tools.

/// The first `mksquashfs` or `unsquashfs` that is new enough: on `PATH`, in `/usr/sbin`, or among Apptainer's own.
fs::path find_squashfs_tool(const std::string& name);

/// A filesystem that starts some way into a file.
struct SquashfsPlace {
  fs::path file;  ///< Absolute.
  std::uint64_t offset = 0;
};

struct SquashfsOptions {
  std::int64_t epoch = 0;
  bool keep_dates = false;  ///< Whether files keep the tar's dates, in place of the epoch.
  unsigned jobs = 1;
};

/// Empties the file, and then writes there what `write_tar` gives its sink.
void make_squashfs(const fs::path& mksquashfs, const SquashfsPlace& place, const SquashfsOptions& options,
                   const std::function<void(const Sink&)>& write_tar);

struct SquashfsMember {
  std::string path;  ///< Absolute.
  std::uint64_t size = 0;
  base::ImageFile file;
};

/// Reads what `unsquashfs -lln` prints. Devices, and lines that are no member's, are passed over.
std::vector<SquashfsMember> parse_squashfs_listing(std::string_view listing);

/// Reads a filesystem without mounting or unpacking it.
class SquashfsReader {
 public:
  explicit SquashfsReader(const SquashfsPlace& place);

  /// What is in and above an absolute folder; everything if that is empty.
  [[nodiscard]] std::vector<SquashfsMember> list(const std::string& folder) const;

  /// Shows `take` the bytes of each regular file. Of one above 32 MiB it shows only the start.
  void read(const std::vector<SquashfsMember*>& members,
            const std::function<void(SquashfsMember&, std::string_view)>& take) const;

  /// Writes all that is not `hidden` as the start of a tar. It needs no privilege and no room on disk.
  void write_as_tar(const IsHidden& hidden, const Sink& output) const;

 private:
  [[nodiscard]] Command command(const std::string& action, const std::vector<SquashfsMember*>& members) const;

  fs::path program_;
  SquashfsPlace place_;
};

}  // namespace cswbuild::exports
