#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace cswbuild::pyspec {

/// Texts that are each made of up to `longest` of the pieces, the same ones on every run.
inline std::vector<std::string> texts_from(const std::vector<std::string_view>& pieces, std::size_t longest = 8) {
  std::mt19937 random(1);
  std::vector<std::string> texts(3000);
  for (std::string& text : texts) {
    for (std::size_t count = random() % (longest + 1); count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
  }
  return texts;
}

/// The message of the `Error` that `action` throws, or nothing.
template <typename Action>
std::string refusal(Action action) {
  try {
    action();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace cswbuild::pyspec
