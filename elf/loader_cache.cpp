#include "elf/loader_cache.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <set>

namespace cswbuild::elf {
namespace {

constexpr std::string_view cache_magic = "glibc-ld.so.cache1.1";
constexpr std::uint64_t in_hwcaps_folder = 1ULL << 62;

struct CacheHeader {
  std::array<char, 20> magic{};
  std::uint32_t rows = 0;
  std::uint32_t strings_size = 0;
  std::array<std::uint32_t, 5> unused{};
};

/// Its strings are offsets from the header.
struct CacheRow {
  std::uint32_t flags = 0;
  std::uint32_t name = 0;
  std::uint32_t path = 0;
  std::uint32_t unused = 0;
  std::uint64_t hardware = 0;
};

template <class Struct>
Struct struct_at(std::string_view bytes, std::size_t offset) {
  Struct value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

template <class Struct>
std::string_view bytes_of(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// The loader bisects in an order where a run of digits counts as a number, above any other character.
std::vector<std::uint64_t> cache_order(std::string_view name) {
  constexpr std::uint64_t number = 1ULL << 32;
  std::vector<std::uint64_t> parts;
  for (const unsigned char c : name) {
    if (c < '0' || c > '9') {
      parts.push_back(c);
    } else if (!parts.empty() && parts.back() >= number) {
      parts.back() = number + (((parts.back() - number) * 10 + (c - '0')) % number);
    } else {
      parts.push_back(number + (c - '0'));
    }
  }
  return parts;
}

}  // namespace

CachedLibrary CachedLibrary::of(std::string name, std::string path, const ElfFacts& elf) {
  constexpr std::uint32_t for_glibc = 3;
  const std::map<std::uint16_t, std::uint32_t> kinds{
      {EM_X86_64, 0x300}, {EM_S390, 0x400}, {EM_PPC64, 0x500}, {EM_AARCH64, 0xa00}};
  const auto kind = kinds.find(elf.machine);
  return {std::move(name), std::move(path), for_glibc | (kind != kinds.end() ? kind->second : 0)};
}

std::optional<std::vector<CachedLibrary>> parse_loader_cache(std::string_view bytes) {
  // Before glibc 2.32, a table in an older form comes first.
  bytes.remove_prefix(std::min(bytes.find(cache_magic), bytes.size()));
  if (bytes.size() < sizeof(CacheHeader)) {
    return std::nullopt;
  }
  const std::uint32_t rows = struct_at<CacheHeader>(bytes, 0).rows;
  if (rows > (bytes.size() - sizeof(CacheHeader)) / sizeof(CacheRow)) {
    return std::nullopt;
  }
  const auto string_at = [&](std::size_t offset) {
    const std::string_view rest = bytes.substr(std::min(offset, bytes.size()), 1024);
    return std::string(rest.substr(0, rest.find('\0')));
  };
  std::vector<CachedLibrary> libraries;
  std::vector<CachedLibrary> tuned;
  for (std::size_t i = 0; i < rows; ++i) {
    const auto row = struct_at<CacheRow>(bytes, sizeof(CacheHeader) + (i * sizeof(CacheRow)));
    if ((row.hardware & in_hwcaps_folder) == 0) {
      libraries.push_back({string_at(row.name), string_at(row.path), row.flags, row.hardware});
    } else {
      tuned.push_back({string_at(row.name), string_at(row.path), row.flags});
    }
  }
  std::set<std::pair<std::string, std::uint32_t>> known;
  for (const CachedLibrary& library : libraries) {
    known.emplace(library.name, library.flags);
  }
  std::ranges::sort(tuned, {}, &CachedLibrary::path);
  std::ranges::copy_if(tuned, std::back_inserter(libraries),
                       [&](const CachedLibrary& library) { return known.emplace(library.name, library.flags).second; });
  return libraries;
}

std::string format_loader_cache(std::vector<CachedLibrary> libraries) {
  std::ranges::stable_sort(libraries, std::greater(),
                           [](const CachedLibrary& library) { return cache_order(library.name); });
  std::string rows;
  std::string strings;
  const auto add_string = [&](const std::string& text) {
    const std::size_t offset = sizeof(CacheHeader) + (libraries.size() * sizeof(CacheRow)) + strings.size();
    strings.append(text).push_back('\0');
    return static_cast<std::uint32_t>(offset);
  };
  for (const CachedLibrary& library : libraries) {
    rows += bytes_of(CacheRow{library.flags, add_string(library.name), add_string(library.path), 0, library.hardware});
  }
  CacheHeader header{.rows = static_cast<std::uint32_t>(libraries.size()),
                     .strings_size = static_cast<std::uint32_t>(strings.size())};
  std::ranges::copy(cache_magic, header.magic.begin());
  return std::string(bytes_of(header)) + rows + strings;
}

}  // namespace cswbuild::elf
