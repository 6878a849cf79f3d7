#pragma once

#include "imagebuild/publish.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

struct CopiedImage {
  std::string name;
  imagebuild::PublishedImage image;
};

CopiedImage copy(const CopyRequest& request, Observer& observer);

}  // namespace cswbuild::pipeline
