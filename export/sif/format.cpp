#include "export/sif/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/sha256.h"

namespace cswbuild::exports {
namespace {

/// Where each field starts. Numbers are little-endian.
namespace sif_header {
constexpr std::size_t magic = 32, version = 42, architecture = 45, uuid = 48, created = 64, modified = 72, free = 80,
                      total = 88, table_offset = 96, table_size = 104, data_offset = 112, data_size = 120, length = 128;
}
namespace sif_descriptor {
constexpr std::size_t type = 0, used = 4, id = 5, group = 9, offset = 17, size = 25, padded_size = 33, created = 41,
                      modified = 49, name = 73, filesystem = 201, role = 205, architecture = 209, length = 585;
}

constexpr std::string_view sif_magic{"SIF_MAGIC\0", 10};
constexpr std::string_view sif_version{"01\0", 3};
constexpr std::uint64_t sif_partition_type = 0x4004;
constexpr std::uint64_t sif_signature_type = 0x4005;
constexpr std::uint64_t sif_squashfs = 1;
constexpr std::uint64_t sif_alignment = 4096;
constexpr std::uint64_t largest_sif_table = MiB;
constexpr std::size_t longest_sif_name = 127;

/// By their codes.
constexpr auto sif_architectures =
    std::to_array<std::string_view>({"", "386", "amd64", "arm", "arm64", "ppc64", "ppc64le", "mips", "mipsle", "mips64",
                                     "mips64le", "s390x", "riscv64"});

std::string sif_architecture_code(std::string_view architecture) {
  const auto* const found = std::ranges::find(sif_architectures, architecture);
  return fmt::format("{:02}", found == sif_architectures.end() ? 0 : found - sif_architectures.begin());
}

bool lies_within(std::uint64_t offset, std::uint64_t size, std::uint64_t start, std::uint64_t end) {
  return offset >= start && offset <= end && size <= end - offset;
}

}  // namespace

SifTable SifTable::empty(std::string_view architecture, std::int64_t epoch) {
  constexpr std::uint64_t count = 48;
  constexpr std::string_view launch_line = "#!/usr/bin/env run-singularity\n";
  SifTable table;
  table.bytes_.resize(sif_alignment + (count * sif_descriptor::length));
  table.bytes_.replace(0, launch_line.size(), launch_line);
  table.bytes_.replace(sif_header::magic, sif_magic.size(), sif_magic);
  table.bytes_.replace(sif_header::version, sif_version.size(), sif_version);
  table.bytes_.replace(sif_header::architecture, 2, sif_architecture_code(architecture));
  table.set_number(sif_header::created, static_cast<std::uint64_t>(epoch));
  table.set_number(sif_header::modified, static_cast<std::uint64_t>(epoch));
  table.set_number(sif_header::free, count);
  table.set_number(sif_header::total, count);
  table.set_number(sif_header::table_offset, sif_alignment);
  table.set_number(sif_header::table_size, count * sif_descriptor::length);
  table.set_number(sif_header::data_offset, table.bytes_.size());
  return table;
}

SifTable SifTable::read(const File& file) {
  SifTable table;
  table.bytes_ = file.read_at(0, sif_header::length);
  if (table.bytes_.size() < sif_header::length ||
      table.bytes_.substr(sif_header::magic, sif_magic.size()) != sif_magic) {
    throw Error::malformed("it is no SIF");
  }
  if (table.bytes_.substr(sif_header::version, sif_version.size()) != sif_version) {
    throw Error::malformed("it is a SIF of an unknown version");
  }
  const std::uint64_t start = table.number(sif_header::table_offset);
  const std::uint64_t count = table.number(sif_header::total);
  if (count > largest_sif_table ||
      !lies_within(start, count * sif_descriptor::length, sif_header::length, largest_sif_table)) {
    throw Error::malformed("its descriptors are not within the first MiB");
  }
  const std::uint64_t length = start + (count * sif_descriptor::length);
  const std::uint64_t file_size = file.stat().size;
  table.bytes_ += file.read_at(sif_header::length, length - sif_header::length);
  const auto is_whole = [&](std::size_t at) {
    return lies_within(table.number(at + sif_descriptor::offset), table.number(at + sif_descriptor::size), length,
                       file_size);
  };
  if (table.bytes_.size() < length || !lies_within(table.number(sif_header::data_offset), 0, length, file_size) ||
      !std::ranges::all_of(table.descriptors(), is_whole)) {
    throw Error::malformed("it is cut short or damaged");
  }
  return table;
}

std::string SifTable::architecture() const {
  const auto* const found =
      std::ranges::find(sif_architectures, bytes_.substr(sif_header::architecture, 2), sif_architecture_code);
  return found == sif_architectures.end() ? "" : std::string(*found);
}

std::vector<SifPartition> SifTable::partitions() const {
  std::vector<SifPartition> found;
  for (const std::size_t at : descriptors()) {
    if (number(at + sif_descriptor::type, 4) == sif_partition_type) {
      const std::string name = bytes_.substr(at + sif_descriptor::name, longest_sif_name);
      found.push_back({.role = static_cast<SifPartition::Role>(number(at + sif_descriptor::role, 4)),
                       .is_squashfs = number(at + sif_descriptor::filesystem, 4) == sif_squashfs,
                       .group = static_cast<std::uint32_t>(number(at + sif_descriptor::group, 4)),
                       .offset = number(at + sif_descriptor::offset),
                       .size = number(at + sif_descriptor::size),
                       .name = name.substr(0, name.find('\0'))});
    }
  }
  return found;
}

bool SifTable::is_signed() const {
  return std::ranges::any_of(
      descriptors(), [&](std::size_t at) { return number(at + sif_descriptor::type, 4) == sif_signature_type; });
}

bool SifTable::is_full() const { return number(sif_header::free) == 0 || descriptors(false).empty(); }

std::uint64_t SifTable::end() const {
  std::uint64_t last = number(sif_header::data_offset);
  for (const std::size_t at : descriptors()) {
    last = std::max(last, number(at + sif_descriptor::offset) + number(at + sif_descriptor::size));
  }
  return last;
}

std::uint64_t SifTable::next_offset() const { return (end() + sif_alignment - 1) / sif_alignment * sif_alignment; }

void SifTable::add(const SifPartition& partition, std::int64_t epoch) {
  const std::size_t at = descriptors(false).at(0);
  const std::uint64_t padding = partition.offset - end();
  const std::string name = partition.name.substr(0, longest_sif_name);
  bytes_.replace(at, sif_descriptor::length, sif_descriptor::length, '\0');
  set_number(at + sif_descriptor::type, sif_partition_type, 4);
  set_number(at + sif_descriptor::used, 1, 1);
  set_number(at + sif_descriptor::id, ((at - number(sif_header::table_offset)) / sif_descriptor::length) + 1, 4);
  set_number(at + sif_descriptor::group, partition.group, 4);
  set_number(at + sif_descriptor::offset, partition.offset);
  set_number(at + sif_descriptor::size, partition.size);
  set_number(at + sif_descriptor::padded_size, padding + partition.size);
  set_number(at + sif_descriptor::created, static_cast<std::uint64_t>(epoch));
  set_number(at + sif_descriptor::modified, static_cast<std::uint64_t>(epoch));
  bytes_.replace(at + sif_descriptor::name, name.size(), name);
  set_number(at + sif_descriptor::filesystem, sif_squashfs, 4);
  set_number(at + sif_descriptor::role, static_cast<std::uint64_t>(partition.role), 4);
  bytes_.replace(at + sif_descriptor::architecture, 2, bytes_.substr(sif_header::architecture, 2));

  set_number(sif_header::free, number(sif_header::free) - 1);
  set_number(sif_header::data_size, end() - number(sif_header::data_offset));
  constexpr std::size_t uuid_length = sif_header::created - sif_header::uuid;
  bytes_.replace(sif_header::uuid, uuid_length, sha256(bytes_).substr(0, uuid_length));
}

std::uint64_t SifTable::number(std::size_t at, std::size_t width) const {
  std::uint64_t value = 0;
  for (std::size_t i = width; i > 0; --i) {
    value = (value << 8) | static_cast<unsigned char>(bytes_.at(at + i - 1));
  }
  return value;
}

void SifTable::set_number(std::size_t at, std::uint64_t value, std::size_t width) {
  for (std::size_t i = 0; i < width; ++i) {
    bytes_.at(at + i) = static_cast<char>(value >> (8 * i));
  }
}

std::vector<std::size_t> SifTable::descriptors(bool used) const {
  std::vector<std::size_t> found;
  for (std::size_t at = number(sif_header::table_offset); at < bytes_.size(); at += sif_descriptor::length) {
    if ((number(at + sif_descriptor::used, 1) != 0) == used) {
      found.push_back(at);
    }
  }
  return found;
}

}  // namespace cswbuild::exports
