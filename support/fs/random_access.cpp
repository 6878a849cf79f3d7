#include "support/fs/random_access.h"

#include <memory>

#include "support/fs/file.h"

namespace cswbuild::inline support {

RandomAccess RandomAccess::file(const fs::path& path) {
  const auto file = std::make_shared<const File>(File::open(path));
  return {path.native(), file->stat().size,
          [file](std::uint64_t offset, std::size_t count) { return file->read_at(offset, count); }};
}

RandomAccess RandomAccess::bytes(std::string name, std::string content) {
  const auto shared = std::make_shared<const std::string>(std::move(content));
  return {std::move(name), shared->size(),
          [shared](std::uint64_t offset, std::size_t count) { return shared->substr(offset, count); }};
}

}  // namespace cswbuild::inline support
