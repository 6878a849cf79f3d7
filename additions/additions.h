#pragma once

#include "additions/request.h"

namespace cswbuild::additions {

/// What does not exist, and what has no room in the image, is a usage error.
Added plan_additions(const Request& request, const Ground& ground, Memo& memo);

}  // namespace cswbuild::additions
