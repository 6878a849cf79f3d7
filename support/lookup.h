#pragma once

namespace cswbuild::inline support {

/// The value under `key`, or null.
template <class Map>
const typename Map::mapped_type* value_at(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found != map.end() ? &found->second : nullptr;
}

}  // namespace cswbuild::inline support
