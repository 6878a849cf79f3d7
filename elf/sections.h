#pragma once

#include <elf.h>

#include <optional>
#include <string>
#include <vector>

#include "support/fs/file.h"

namespace cswbuild::elf {

/// The tables of a shared library for x86-64, which is what Cerebras workers are.
struct Tables {
  Elf64_Ehdr header{};
  std::vector<Elf64_Phdr> segments;
  std::vector<Elf64_Shdr> sections;
  std::vector<std::string> section_names;
};

struct Symbol {
  std::string name;
  std::string version;  ///< Of one that is defined.
  bool is_defined = false;
  bool is_function = false;
  bool is_default = true;  ///< Whether a name with no version leads to it.
  bool is_weak = false;    ///< But not for another name of a strong function, as all of NCCL's interface is.
};

// Each gives nothing for a file of any other kind, and for a damaged one.

std::optional<Tables> read_tables(const File& file);

/// The dynamic symbols, without those that only name a version.
std::optional<std::vector<Symbol>> read_symbols(const File& file);

}  // namespace cswbuild::elf
