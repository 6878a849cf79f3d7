#include "elf/sections.h"

#include <gelf.h>

#include <map>
#include <set>

#include "elf/handle.h"
#include "support/lookup.h"

namespace cswbuild::elf {
namespace {

constexpr std::size_t most_sections = 1000;
constexpr std::uint64_t largest_table = 256 * MiB;

ElfHandle open_library(const File& file) {
  ElfHandle elf = open_elf([&] { return elf_begin(file.descriptor(), ELF_C_READ, nullptr); });
  const Elf64_Ehdr* header = elf64_getehdr(elf.get());
  if (header == nullptr || header->e_machine != EM_X86_64 || header->e_type != ET_DYN ||
      header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_shnum == 0 || header->e_shnum > most_sections ||
      header->e_phnum > most_sections || header->e_phentsize != sizeof(Elf64_Phdr) ||
      header->e_shentsize != sizeof(Elf64_Shdr)) {
    elf.reset();
  }
  return elf;
}

struct Section {
  Elf_Data* data = nullptr;
  std::size_t strings = 0;
};

Section find_section(Elf* elf, std::uint32_t type) {
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr; section = elf_nextscn(elf, section)) {
    if (const Elf64_Shdr* header = elf64_getshdr(section); header != nullptr && header->sh_type == type) {
      return {header->sh_size <= largest_table ? elf_getdata(section, nullptr) : nullptr, header->sh_link};
    }
  }
  return {};
}

std::string string_at(Elf* elf, std::size_t table, std::size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text != nullptr ? text : "";
}

std::map<int, std::string> version_names(Elf* elf) {
  const Section section = find_section(elf, SHT_GNU_verdef);
  std::map<int, std::string> names;
  GElf_Verdef version{};
  GElf_Verdaux name{};
  for (std::uint64_t at = 0;
       at < largest_table && gelf_getverdef(section.data, static_cast<int>(at), &version) != nullptr;
       at += version.vd_next) {
    if ((version.vd_flags & VER_FLG_BASE) == 0 && version.vd_aux < largest_table &&
        gelf_getverdaux(section.data, static_cast<int>(at + version.vd_aux), &name) != nullptr) {
      names[version.vd_ndx] = string_at(elf, section.strings, name.vda_name);
    }
    if (version.vd_next == 0) {
      break;
    }
  }
  return names;
}

}  // namespace

std::optional<Tables> read_tables(const File& file) {
  const ElfHandle elf = open_library(file);
  const Elf64_Phdr* segments = elf ? elf64_getphdr(elf.get()) : nullptr;
  std::size_t count = 0;
  if (segments == nullptr || elf_getphdrnum(elf.get(), &count) != 0) {
    return std::nullopt;
  }
  Tables tables{*elf64_getehdr(elf.get()), {segments, segments + count}};
  for (std::size_t i = 0; i < tables.header.e_shnum; ++i) {
    const Elf64_Shdr* section = elf64_getshdr(elf_getscn(elf.get(), i));
    if (section == nullptr) {
      return std::nullopt;
    }
    tables.sections.push_back(*section);
    tables.section_names.push_back(string_at(elf.get(), tables.header.e_shstrndx, section->sh_name));
  }
  return count == tables.header.e_phnum ? std::optional(std::move(tables)) : std::nullopt;
}

std::optional<std::vector<Symbol>> read_symbols(const File& file) {
  constexpr GElf_Versym hidden = 0x8000;
  const ElfHandle elf = open_library(file);
  const Section table = elf ? find_section(elf.get(), SHT_DYNSYM) : Section();
  if (table.data == nullptr) {
    return std::nullopt;
  }
  const Section versions = find_section(elf.get(), SHT_GNU_versym);
  const std::map<int, std::string> names = version_names(elf.get());
  std::vector<Symbol> symbols;
  GElf_Sym raw{};
  std::set<GElf_Addr> strong;
  for (int i = 1; gelf_getsym(table.data, i, &raw) != nullptr; ++i) {
    if (raw.st_shndx != SHN_UNDEF && raw.st_info == GELF_ST_INFO(STB_GLOBAL, STT_FUNC)) {
      strong.insert(raw.st_value);
    }
  }
  for (int i = 1; gelf_getsym(table.data, i, &raw) != nullptr; ++i) {
    GElf_Versym number = 0;
    gelf_getversym(versions.data, i, &number);
    const std::string* version = value_at(names, number & ~hidden);
    if (raw.st_shndx != SHN_ABS && GELF_ST_BIND(raw.st_info) != STB_LOCAL) {
      symbols.push_back(
          {.name = string_at(elf.get(), table.strings, raw.st_name),
           .version = version != nullptr ? *version : "",
           .is_defined = raw.st_shndx != SHN_UNDEF,
           .is_function = GELF_ST_TYPE(raw.st_info) == STT_FUNC || GELF_ST_TYPE(raw.st_info) == STT_GNU_IFUNC,
           .is_default = (number & hidden) == 0,
           .is_weak = GELF_ST_BIND(raw.st_info) == STB_WEAK && !strong.contains(raw.st_value)});
    }
  }
  return symbols;
}

}  // namespace cswbuild::elf
