#include "imagebuild/layer/blob_cache.h"

#include <unistd.h>

#include "support/cache/cache_size.h"

namespace cswbuild::imagebuild {
namespace {

constexpr std::string_view layer_blobs = "blobs-v1";

}  // namespace

BlobCache::Writer::Writer(BlobCache& cache) : cache_(cache) {
  try {
    file_.emplace(cache.workspace_.cache.folder(layer_blobs), 0600);
  } catch (const Error&) {
    give_up();
  }
}

void BlobCache::Writer::write(std::string_view bytes) {
  if (!file_) {
    return;
  }
  size_ += std::ssize(bytes);
  if (cache_.room_.fetch_sub(std::ssize(bytes)) < std::ssize(bytes)) {
    return give_up();
  }
  try {
    file_->write(bytes);
  } catch (const Error&) {
    give_up();
  }
}

void BlobCache::Writer::commit(const registry::Digest& digest) {
  try {
    if (file_) {
      file_->commit(cache_.path_of({.digest = digest}), Durability::unsynced);
      size_ = 0;
    }
  } catch (const Error&) {
    give_up();
  }
}

void BlobCache::Writer::give_up() {
  file_.reset();
  cache_.room_ += std::exchange(size_, 0);
}

std::uint64_t BlobCache::make_room(std::uint64_t wanted, std::uint64_t most) {
  const std::uint64_t limit = std::min<std::uint64_t>(workspace_.cache_limit, INT64_MAX);
  const auto used = [&] {
    std::uint64_t bytes = 0;
    for (const CacheSection& section : measure_cache(workspace_.cache.root())) {
      bytes += section.use.bytes;
    }
    return bytes;
  };
  std::uint64_t taken = used();
  // A tenth stays for what else the cache holds. This build may still need its wheels and bytecode.
  if (const std::uint64_t fitting = limit - std::min({wanted, most, limit - (limit / 10)}); taken > fitting) {
    taken -= shrink_cache(workspace_.cache.root(), fitting, layer_blobs).bytes;
  }
  room_ = allowed_ = static_cast<std::int64_t>(std::min(most, limit - std::min(limit, taken)));
  return allowed_;
}

fs::path BlobCache::path_of(const registry::Descriptor& blob) const {
  return workspace_.cache.root() / layer_blobs / blob.digest.hex();
}

bool BlobCache::has(const registry::Descriptor& blob) const { return stat_path(path_of(blob)).has_value(); }

bool BlobCache::check(const registry::Descriptor& blob) {
  if (!has(blob)) {
    return false;
  }
  try {
    skip_to_end(*registry::verified(open_file(path_of(blob)), blob, "the cache"));
    return true;
  } catch (const Error&) {
    workspace_.cache.discard(path_of(blob));
    return false;
  }
}

void BlobCache::remove(const registry::Descriptor& blob) {
  if (::unlink(path_of(blob).c_str()) == 0) {
    room_ += std::min(static_cast<std::int64_t>(blob.size), std::max<std::int64_t>(allowed_ - room_, 0));
  }
}

}  // namespace cswbuild::imagebuild
