#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace cswbuild::inline support {

/// The candidate that `word` most likely stands for: one that it misspells, else one that it shortens or extends.
/// Nothing if none is close.
std::optional<std::string_view> nearest(std::string_view word, const std::vector<std::string_view>& candidates);

/// Whether a few slips of the fingers turn `intended` into `word`.
bool is_misspelling(std::string_view word, std::string_view intended);

}  // namespace cswbuild::inline support
