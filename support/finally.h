#pragma once

#include <functional>

namespace cswbuild::inline support {

/// Calls `action` and then `finish`, whether or not `action` throws.
inline void finally(const std::function<void()>& action, const std::function<void()>& finish) {
  try {
    action();
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

}  // namespace cswbuild::inline support
