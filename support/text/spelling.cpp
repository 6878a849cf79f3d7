#include "support/text/spelling.h"

#include <algorithm>
#include <numeric>

#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

/// Counts letters added, dropped or changed, and neighbours swapped.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

bool is_misspelling(std::string_view word, std::string_view intended) {
  return edit_distance(word, intended) <= std::max<std::size_t>(1, intended.size() / 3);
}

std::optional<std::string_view> nearest(std::string_view word, const std::vector<std::string_view>& candidates) {
  const std::string typed = to_lower(word);
  const auto rank = [&](std::string_view candidate) {
    const bool overlaps = typed.size() >= 3 && (contains(candidate, typed) || contains(typed, candidate));
    return std::pair(is_misspelling(typed, candidate) ? 0 : (overlaps ? 1 : 2), edit_distance(typed, candidate));
  };
  const auto best = std::ranges::min_element(candidates, {}, rank);
  return best != candidates.end() && rank(*best).first < 2 ? std::optional(*best) : std::nullopt;
}

}  // namespace cswbuild::inline support
