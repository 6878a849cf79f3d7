#pragma once

#include "export/dir/output.h"
#include "imagebuild/publish.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

struct CopiedImage {
  std::string name;
  imagebuild::PublishedImage image;
  std::optional<exports::Snapshot> snapshot;  ///< If this is set, the image is not.
};

/// Writes an image that cswbuild made as a snapshot, which brings the libraries that it loaded from its base.
CopiedImage copy_into_snapshot(const CopyRequest& request, Observer& observer);

/// Writes a snapshot as an image, on the request's base.
CopiedImage copy_out_of_snapshot(const CopyRequest& request, Observer& observer);

}  // namespace cswbuild::pipeline
