#include "support/fs/random_access.h"

#include <memory>

#include "support/fs/file.h"

namespace cswbuild::inline support {

RandomAccess RandomAccess::file(const fs::path& path) {
  const auto file = std::make_shared<const File>(File::open(path));
  return {path.native(), file->stat().size,
          [file](std::uint64_t offset, std::size_t count) { return file->read_at(offset, count); }};
}

}  // namespace cswbuild::inline support
