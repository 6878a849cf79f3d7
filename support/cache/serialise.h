#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/error.h"

namespace cswbuild::inline support {

// The compact form in which facts are cached: numbers, strings, containers, and plain structs of these. It names no
// member, so a value is read only under a key that has `program_salt` in it.

struct AnyMember {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <class T, class... Members>
consteval std::size_t count_members() {
  if constexpr (requires { T{Members()..., AnyMember()}; }) {
    return count_members<T, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

#define CSWBUILD_VISIT_IF(count, ...)                                 \
  if constexpr (count_members<std::remove_const_t<T>>() == (count)) { \
    auto& [__VA_ARGS__] = value;                                      \
    visit(__VA_ARGS__);                                               \
  }

template <class T, class Visit>
void visit_fields(T& value, Visit visit) {
  static_assert(count_members<std::remove_const_t<T>>() >= 2 && count_members<std::remove_const_t<T>>() <= 11);
  CSWBUILD_VISIT_IF(2, a, b)
  CSWBUILD_VISIT_IF(3, a, b, c)
  CSWBUILD_VISIT_IF(4, a, b, c, d)
  CSWBUILD_VISIT_IF(5, a, b, c, d, e)
  CSWBUILD_VISIT_IF(6, a, b, c, d, e, f)
  CSWBUILD_VISIT_IF(7, a, b, c, d, e, f, g)
  CSWBUILD_VISIT_IF(8, a, b, c, d, e, f, g, h)
  CSWBUILD_VISIT_IF(9, a, b, c, d, e, f, g, h, i)
  CSWBUILD_VISIT_IF(10, a, b, c, d, e, f, g, h, i, j)
  CSWBUILD_VISIT_IF(11, a, b, c, d, e, f, g, h, i, j, k)
}

#undef CSWBUILD_VISIT_IF

class Serialiser {
 public:
  std::string take() && { return std::move(bytes_); }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      auto rest = static_cast<std::uint64_t>(value);
      for (; rest >= 0x80; rest >>= 7) {
        bytes_ += static_cast<char>(rest | 0x80);
      }
      bytes_ += static_cast<char>(rest);
    } else if constexpr (requires { value.begin(); }) {
      put(value.size());
      for (const auto& item : value) {
        put(item);
      }
    } else {
      visit_fields(value, [this](const auto&... member) { (this->put(member), ...); });
    }
  }

  void put(const std::string& text) {
    put(text.size());
    bytes_ += text;
  }

  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) {
      put(*value);
    }
  }

  template <class T>
  void put(const std::pair<const std::string, T>& item) {
    put(item.first);
    put(item.second);
  }

 private:
  std::string bytes_;
};

class Deserialiser {
 public:
  explicit Deserialiser(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T read() {
    T value{};
    get(value);
    return value;
  }

 private:
  std::string_view take(std::size_t count) {
    if (count > rest_.size()) {
      throw Error::malformed("a cached value ends too early");
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      std::uint64_t number = 0;
      for (std::uint64_t shift = 0, byte = 0x80; byte >= 0x80 && shift < 64; shift += 7) {
        byte = static_cast<unsigned char>(take(1).front());
        number |= (byte & 0x7f) << shift;
      }
      value = static_cast<T>(number);
    } else {
      visit_fields(value, [this](auto&... member) { (this->get(member), ...); });
    }
  }

  void get(std::string& text) { text = take(read<std::size_t>()); }

  template <class T>
  void get(std::optional<T>& value) {
    if (read<bool>()) {
      value = read<T>();
    }
  }

  template <class T>
  void get(std::vector<T>& items) {
    for (auto count = read<std::size_t>(); count > 0; --count) {
      items.push_back(read<T>());
    }
  }

  void get(std::set<std::string>& items) {
    for (auto count = read<std::size_t>(); count > 0; --count) {
      items.insert(items.end(), read<std::string>());
    }
  }

  template <class T>
  void get(std::map<std::string, T>& items) {
    for (auto count = read<std::size_t>(); count > 0; --count) {
      auto key = read<std::string>();
      items.emplace_hint(items.end(), std::move(key), read<T>());
    }
  }

  std::string_view rest_;
};

template <class T>
std::string serialise(const T& value) {
  Serialiser serialiser;
  serialiser.put(value);
  return std::move(serialiser).take();
}

/// Law: `deserialise<T>(serialise(value)) == value`. Bytes that end too early are an error.
template <class T>
T deserialise(std::string_view bytes) {
  return Deserialiser(bytes).read<T>();
}

}  // namespace cswbuild::inline support
