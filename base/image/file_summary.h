#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/base.h"
#include "base/site.h"

namespace cswbuild::base {

/// What is kept of the bytes of a base's file.
struct FileSummary {
  std::optional<elf::ElfFacts> elf;
  std::optional<int> python_patch;            ///< Of a Python program or of libpython.
  std::optional<pyspec::MinorVersion> glibc;  ///< Of libc.
  SiteStyle site = SiteStyle::upstream;       ///< Of `site.py`.
  std::optional<BaseDistribution> distribution;
  std::string text;  ///< Of the loader's configuration, and of its cache.
};

/// Whether `summarise_file` would read a file of this name.
bool is_worth_summary(std::string_view path);

/// Null, without reading, for a file whose name shows that it does not matter. Of an ELF file above 32 MB only the
/// header is read.
std::shared_ptr<const FileSummary> summarise_file(std::string_view path, std::uint64_t size, Reader& body);

/// 3.11 of "python3.11", "platform-python3.11" and "libpython3.11.so.1.0".
std::optional<pyspec::MinorVersion> python_version_in(std::string_view name);

}  // namespace cswbuild::base
