#pragma once

#include <stdexcept>
#include <type_traits>
#include <utility>

namespace cswbuild::inline support {

/// The value of an optional that an earlier step is sure to have set. A temporary's is moved out, and so cannot dangle.
template <class Optional>
decltype(auto) held(Optional&& optional) {
  if (!optional.has_value()) {
    throw std::logic_error("a value that must be set is not");
  }
  if constexpr (std::is_lvalue_reference_v<Optional>) {
    return *optional;
  } else {
    return typename Optional::value_type(*std::forward<Optional>(optional));
  }
}

}  // namespace cswbuild::inline support
