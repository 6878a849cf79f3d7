#pragma once

#include "resolver/download.h"
#include "resolver/wheel.h"

namespace cswbuild::resolver {

/// What a published wheel installs, but for its RECORD and its bytecode.
struct PublishedRecord {
  std::uint64_t wheel_size = 0;
  std::vector<pyspec::RecordRow> rows;  ///< Each with a SHA-256, and sorted by path, which is relative to the venv.

  [[nodiscard]] const pyspec::RecordRow* find(std::string_view path) const;
};

/// What `fetch_record` saved. It saves nothing for a wheel without a hash, whose bytes may change.
std::optional<PublishedRecord> saved_record(const PublishedFile& wheel, const InstallFolders& folders, Cache& cache);

PublishedRecord fetch_record(const PublishedFile& wheel, const InstallFolders& folders, Downloader& downloader,
                             Cache& cache);

}  // namespace cswbuild::resolver
