#pragma once

#include <optional>

#include "resolver/release.h"
#include "support/hash.h"

namespace cswbuild::resolver {

/// Sees a file's bytes go by, and says whether they are the published ones. Where the index gives no hash, it can
/// only tell a whole archive from a web page or a torn one. Its errors have the code `bad-download`.
class DownloadCheck {
 public:
  /// Throws for a hash of an unknown algorithm.
  explicit DownloadCheck(const PublishedFile& file);

  /// Throws as soon as there are too many bytes.
  void update(std::string_view bytes);
  void finish();

  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  const PublishedFile* file_;
  std::optional<Hash> hash_;
  std::uint64_t size_ = 0;
  std::string head_;
  std::string tail_;
};

}  // namespace cswbuild::resolver
