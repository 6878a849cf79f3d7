#include "worker/rehearsal/least.h"

#include <span>

namespace cswbuild::worker {
namespace {

Uses together(Uses first, std::span<const Use> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The least of `candidates` that serves beside `kept`, which does not serve alone.
Uses least_beside(const Uses& kept, std::span<const Use> candidates, const std::function<bool(const Uses&)>& serves) {
  if (candidates.size() < 2) {
    return {candidates.begin(), candidates.end()};
  }
  const auto first = candidates.first(candidates.size() / 2);
  const auto second = candidates.subspan(first.size());
  if (serves(together(kept, first))) {
    return least_beside(kept, first, serves);
  }
  const Uses of_second = least_beside(together(kept, first), second, serves);
  const Uses with_those = together(kept, of_second);
  return serves(with_those) ? of_second : together(least_beside(with_those, first, serves), of_second);
}

}  // namespace

Uses least_that_serves(const Uses& all, const std::function<bool(const Uses&)>& serves) {
  return least_beside({}, all, serves);
}

}  // namespace cswbuild::worker
