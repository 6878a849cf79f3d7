#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "support/error.h"

namespace cswbuild::imagebuild {

// The compact form in which facts are cached. It names no field, so a change of members needs a new cache key.

/// Specialise this with a tuple of pointers to all of a struct's members.
template <class T>
inline constexpr auto serialised_members = nullptr;

class Serialiser {
 public:
  std::string take() && { return std::move(bytes_); }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_integral_v<T>) {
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
      std::apply([&](auto... member) { (put(value.*member), ...); }, serialised_members<T>);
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
    if constexpr (std::is_integral_v<T>) {
      std::uint64_t number = 0;
      for (std::uint64_t shift = 0, byte = 0x80; byte >= 0x80 && shift < 64; shift += 7) {
        byte = static_cast<unsigned char>(take(1).front());
        number |= (byte & 0x7f) << shift;
      }
      value = static_cast<T>(number);
    } else {
      std::apply([&](auto... member) { (get(value.*member), ...); }, serialised_members<T>);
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

}  // namespace cswbuild::imagebuild
