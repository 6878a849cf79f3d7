#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "support/code.h"

namespace cswbuild::inline support {

/// Something that a stage has to tell the user. It is worded as an `Error` is.
struct Finding {
  Code code = Code::none;
  Level level = facts_of(code).level;
  std::string package;  ///< The normalised name, or empty.
  std::string message;
  std::string hint;
  std::string details;   ///< Lines that another program printed, such as a traceback.
  std::string evidence;  ///< Never shown. Where it differs, the finding is news although it reads the same.

  bool operator==(const Finding&) const = default;
};

using Findings = std::vector<Finding>;

/// Moves `more` to the end of `all`.
template <class T>
void append(std::vector<T>& all, std::vector<T> more) {
  all.insert(all.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

}  // namespace cswbuild::inline support
