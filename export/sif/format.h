#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/fs/file.h"

namespace cswbuild::exports {

struct SifPartition {
  enum class Role : std::uint32_t { primary = 2, data = 3, overlay = 4 };

  Role role = Role::primary;
  bool is_squashfs = true;
  std::uint32_t group = 0xf0000001;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::string name;  ///< At most 127 bytes.

  bool operator==(const SifPartition&) const = default;
};

/// The front of a SIF: its header and its table of descriptors, which say where the data objects are.
class SifTable {
 public:
  /// That of a SIF with nothing in it. `architecture` is as Go says it.
  static SifTable empty(std::string_view architecture, std::int64_t epoch);

  /// Refuses a table that ends beyond the first MiB, and an object that is not wholly in the file.
  static SifTable read(const File& file);

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] std::string architecture() const;  ///< Empty if unknown.
  [[nodiscard]] std::vector<SifPartition> partitions() const;
  [[nodiscard]] bool is_signed() const;
  [[nodiscard]] bool is_full() const;

  /// Where the last object ends.
  [[nodiscard]] std::uint64_t end() const;
  /// Where another partition would start.
  [[nodiscard]] std::uint64_t next_offset() const;

  /// The table must not be full. The image's UUID is derived anew from the result.
  void add(const SifPartition& partition, std::int64_t epoch);

 private:
  [[nodiscard]] std::uint64_t number(std::size_t at, std::size_t width = 8) const;
  void set_number(std::size_t at, std::uint64_t value, std::size_t width = 8);
  /// Where the descriptors that are in use, or those that are not, start.
  [[nodiscard]] std::vector<std::size_t> descriptors(bool used = true) const;

  std::string bytes_;
};

}  // namespace cswbuild::exports
