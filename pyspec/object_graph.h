#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace cswbuild::pyspec {

/// What compiled code is made of. The value is marshal's letter for the type.
enum class ObjectKind : char {
  none = 'N',
  yes = 'T',
  no = 'F',
  ellipsis = '.',
  integer = 'i',
  long_integer = 'l',
  real = 'g',
  complex = 'y',
  bytes = 's',
  text = 'u',
  tuple = '(',
  frozenset = '>',
  slice = ':',
  code = 'c',
  fields = '*',  ///< The plain numbers in a code object, which marshal writes without a letter.
};

/// Python's constants, with equal ones stored once. An object's id is greater than the ids of its members.
class ObjectGraph {
 public:
  using Id = std::uint32_t;

  struct Object {
    std::string_view bytes;
    std::uint64_t hash = 0;  ///< Of the value alone, so it is the same in every graph.
    std::uint32_t first_member = 0;
    std::uint32_t member_count = 0;
    std::uint32_t height = 1;
    ObjectKind kind = ObjectKind::none;
    bool is_unique = false;  ///< It holds a NaN, so it equals only itself: a set can have two with the same bits.
  };

  explicit ObjectGraph(std::size_t expected_objects);

  /// The bytes must outlive the graph.
  Id add_scalar(ObjectKind kind, std::string_view bytes);

  /// Sorts the members of a frozenset in place.
  Id add_container(ObjectKind kind, std::span<Id> members);

  [[nodiscard]] const Object& operator[](Id id) const { return objects_[id]; }
  [[nodiscard]] std::span<const Id> members(const Object& object) const {
    return std::span(members_).subspan(object.first_member, object.member_count);
  }

 private:
  static constexpr Id vacant = ~Id{0};

  Id find_or_add(const Object& object, std::span<const Id> its_members);
  Id add(Object object, std::span<const Id> its_members);
  void grow_table();

  std::vector<Object> objects_;
  std::vector<Id> members_;
  std::vector<Id> table_;  ///< Open addressing; a power of two in size, and at most half full.
};

}  // namespace cswbuild::pyspec
