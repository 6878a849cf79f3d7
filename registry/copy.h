#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "registry/image_tree.h"
#include "registry/store.h"

namespace cswbuild::registry {

/// An image or an index in a store, and its referrers, with every manifest read and no blob.
struct CopySource {
  std::shared_ptr<Store> store;
  Location location;
  ImageTree tree;
  Findings findings;  ///< What could not be read as it was stored.

  /// An image that is not there, or an index that lacks one of its images, is a usage error.
  static CopySource read(std::shared_ptr<Store> store, const Location& location);

  /// The tag that it was asked for by; else those that its layout or archive has for it.
  [[nodiscard]] std::vector<std::string> tags() const;
};

/// Counters that a copy advances. They must outlive the destination.
struct CopyProgress {
  std::atomic<std::uint64_t>& bytes_to_send;
  std::atomic<std::uint64_t>& bytes_sent;
};

struct CopiedLayer {
  Descriptor descriptor;
  Transfer transfer = Transfer::present;
};

struct Copy {
  std::vector<CopiedLayer> layers;
  std::vector<Descriptor> referrers;
  Findings findings;
};

/// Sends the blobs that `destination` lacks, several at a time, and then the manifests byte for byte, the root last.
/// A registry that takes no referrers gets the image without them, and that is a warning.
Copy copy_image(const CopySource& source, Store& destination, const std::vector<std::string>& tags,
                CopyProgress progress);

}  // namespace cswbuild::registry
