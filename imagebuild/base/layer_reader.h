#pragma once

#include "imagebuild/base/root_filesystem.h"
#include "support/stream.h"

namespace cswbuild::imagebuild {

/// Lays a tar archive, plain, gzip or zstd, over `tree`. It reads `blob` to the end, and writes nothing to disk.
void apply_layer(Reader& blob, RootFilesystem& tree);

struct MemberBody {
  std::size_t number = 0;  ///< As in `ImageFile::source`.
  std::int64_t size = 0;
  std::int64_t mtime = 0;
  Reader& bytes;
};

void visit_members(Reader& blob, const std::function<void(const MemberBody&)>& visit);

}  // namespace cswbuild::imagebuild
