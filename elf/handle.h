#pragma once

#include <libelf.h>

#include <memory>

namespace cswbuild::elf {

using ElfHandle = std::unique_ptr<Elf, int (*)(Elf*)>;

/// Takes what `open` gives, once libelf is ready.
template <class Open>
ElfHandle open_elf(Open open) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  return {open(), elf_end};
}

}  // namespace cswbuild::elf
