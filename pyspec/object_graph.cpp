#include "pyspec/object_graph.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "support/archive/little_endian.h"

namespace cswbuild::pyspec {
namespace {

bool holds_nan(ObjectKind kind, std::string_view bytes) {
  const auto is_nan = [&](std::size_t at) {
    return std::isnan(std::bit_cast<double>(from_little_endian<std::uint64_t>(bytes.substr(at))));
  };
  return (kind == ObjectKind::real && is_nan(0)) || (kind == ObjectKind::complex && (is_nan(0) || is_nan(8)));
}

// Numbers come in the order that Python 3.11 and later write, so a loop over a set of them keeps its order.
auto set_order(const ObjectGraph::Object& object) {
  return std::tuple(object.kind, object.bytes.substr(0, 16), object.hash);
}

}  // namespace

ObjectGraph::ObjectGraph(std::size_t expected_objects) : table_(std::bit_ceil(2 * expected_objects + 2), vacant) {
  objects_.reserve(expected_objects);
  members_.reserve(2 * expected_objects);
}

ObjectGraph::Id ObjectGraph::add_scalar(ObjectKind kind, std::string_view bytes) {
  const std::uint64_t hash = XXH3_64bits(bytes.data(), bytes.size()) + static_cast<std::uint64_t>(kind);
  const Object object{.bytes = bytes, .hash = hash, .kind = kind, .is_unique = holds_nan(kind, bytes)};
  return object.is_unique ? add(object, {}) : find_or_add(object, {});
}

ObjectGraph::Id ObjectGraph::add_container(ObjectKind kind, std::span<Id> members) {
  if (kind == ObjectKind::frozenset) {
    std::ranges::sort(members, {}, [&](Id id) { return set_order(objects_[id]); });
  }
  Object object{.bytes = {}, .hash = static_cast<std::uint64_t>(kind), .kind = kind};
  for (const Id id : members) {
    object.hash = std::rotl((object.hash + objects_[id].hash) * 0x9E3779B97F4A7C15, 29);
    object.height = std::max(object.height, objects_[id].height + 1);
    object.is_unique |= objects_[id].is_unique;
  }
  return object.is_unique ? add(object, members) : find_or_add(object, members);
}

ObjectGraph::Id ObjectGraph::find_or_add(const Object& object, std::span<const Id> its_members) {
  if (2 * objects_.size() >= table_.size()) {
    grow_table();
  }
  const std::size_t mask = table_.size() - 1;
  for (std::size_t slot = object.hash & mask;; slot = (slot + 1) & mask) {
    if (table_[slot] == vacant) {
      return table_[slot] = add(object, its_members);
    }
    const Object& other = objects_[table_[slot]];
    if (other.hash == object.hash && other.kind == object.kind && other.bytes == object.bytes &&
        std::ranges::equal(members(other), its_members)) {
      return table_[slot];
    }
  }
}

ObjectGraph::Id ObjectGraph::add(Object object, std::span<const Id> its_members) {
  object.first_member = static_cast<std::uint32_t>(members_.size());
  object.member_count = static_cast<std::uint32_t>(its_members.size());
  members_.insert(members_.end(), its_members.begin(), its_members.end());
  objects_.push_back(object);
  return static_cast<Id>(objects_.size() - 1);
}

void ObjectGraph::grow_table() {
  table_.assign(std::bit_ceil(4 * objects_.size()), vacant);
  const std::size_t mask = table_.size() - 1;
  for (Id id = 0; id < objects_.size(); ++id) {
    if (objects_[id].is_unique) {
      continue;
    }
    std::size_t slot = objects_[id].hash & mask;
    while (table_[slot] != vacant) {
      slot = (slot + 1) & mask;
    }
    table_[slot] = id;
  }
}

}  // namespace cswbuild::pyspec
