#pragma once

#include "additions/request.h"

namespace cswbuild::additions {

/// What does not exist, and what has no room in the image, is a usage error. What holds a credential is left out.
Added plan_additions(const Request& request, const ImageSoFar& so_far, Memo& memo, unsigned jobs);

}  // namespace cswbuild::additions
