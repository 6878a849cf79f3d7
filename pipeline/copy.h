#pragma once

#include "imagebuild/publish.h"
#include "pipeline/conversion.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

CopiedImage copy(const CopyRequest& request, Observer& observer);

}  // namespace cswbuild::pipeline
