#pragma once

#include <atomic>

#include "registry/oci.h"
#include "support/workspace.h"

namespace cswbuild::imagebuild {

/// The packed layers in the cache. It stays within the cache's limit at all times, and where there is no room, or the
/// disk is full, it keeps nothing. Safe to share between threads.
class BlobCache {
 public:
  /// A blob on its way in.
  class Writer {
   public:
    explicit Writer(BlobCache& cache);
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() { give_up(); }

    void write(std::string_view bytes);
    void commit(const registry::Digest& digest);

   private:
    void give_up();

    BlobCache& cache_;
    std::optional<AtomicFile> file_;
    std::int64_t size_ = 0;
  };

  explicit BlobCache(Workspace& workspace) : workspace_(workspace) {}

  /// Before any is written: frees room for about `wanted` bytes, and allows no more than `most`. Returns the room.
  std::uint64_t make_room(std::uint64_t wanted, std::uint64_t most);

  [[nodiscard]] fs::path path_of(const registry::Descriptor& blob) const;
  [[nodiscard]] bool has(const registry::Descriptor& blob) const;

  /// Whether it holds the right bytes. Wrong ones are discarded.
  bool check(const registry::Descriptor& blob);

  void remove(const registry::Descriptor& blob);

 private:
  Workspace& workspace_;
  std::int64_t allowed_ = 0;
  std::atomic<std::int64_t> room_ = 0;
};

}  // namespace cswbuild::imagebuild
