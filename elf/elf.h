#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/cache/memo.h"
#include "support/entry.h"

namespace cswbuild::elf {

/// How a file stores its numbers.
struct WordFormat {
  bool is_64_bit = true;
  bool big_endian = false;

  bool operator==(const WordFormat&) const = default;
};

/// What the dynamic loader reads of a program or a shared library.
struct ElfFacts {
  std::uint16_t machine = 0;  ///< `EM_X86_64`, for one.
  WordFormat words;
  bool complete = false;  ///< Whether the members below could be read. If not, they are empty.
  std::string interpreter;
  std::string soname;
  std::vector<std::string> needed;
  std::vector<std::string> rpath;  ///< Empty beside a RUNPATH, which overrules it.
  std::optional<std::vector<std::string>> runpath;
  std::map<std::string, std::vector<std::string>> versions_needed;  ///< By library, without the weak ones.
  std::vector<std::string> versions_defined;
  bool wants_executable_stack = false;

  /// Whether the two can be in one process.
  [[nodiscard]] bool fits(const ElfFacts& other) const;

  /// As `uname -m` says it; empty for a machine that no wheel is made for.
  [[nodiscard]] std::string machine_name() const;
  bool operator==(const ElfFacts&) const = default;
};

/// "libz.so", "libz.so.1.2" and "_ssl.abi3.so", but not "ld.so.conf".
bool is_library_name(std::string_view path);

/// Whether the name and mode are those of a library or a program. It opens nothing.
bool may_be_elf(const Entry& entry);

/// Nothing for bytes that are no ELF program or library. The first 64 bytes suffice for incomplete facts.
std::optional<ElfFacts> parse_elf(std::string_view bytes);

/// The same for an entry, which is opened only if `memo` does not know it. Of a host file only the headers are read.
std::optional<ElfFacts> elf_facts(const Entry& entry, Memo& memo);

}  // namespace cswbuild::elf
