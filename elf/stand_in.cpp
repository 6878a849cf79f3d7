#include "elf/stand_in.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "elf/handle.h"
#include "support/fs/temporary.h"

namespace cswbuild::elf {
namespace {

constexpr std::uint64_t page_size = 4 * KiB;

/// In the order of the file. All but the last two are in one segment that can be run.
enum Part : std::uint8_t {
  hash_part,
  symbol_part,
  string_part,
  version_part,
  definition_part,
  code_part,
  dynamic_part,
  names_part
};

struct SectionDraft {
  const char* name;
  std::uint32_t type;
  std::uint32_t link = 0;
  std::uint32_t info = 0;
  std::uint64_t entry_size = 0;
  std::string bytes;
  std::uint64_t offset = 0;  ///< And its address.

  template <class T>
  void add(const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  std::uint32_t add_string(std::string_view text) {
    const auto start = static_cast<std::uint32_t>(bytes.size());
    bytes.append(text).push_back('\0');
    return start;
  }
};

class StandIn {
 public:
  StandIn(const ElfFacts& original, std::vector<Symbol> functions, std::string_view message)
      : original_(original), functions_(std::move(functions)) {
    parts_[string_part].add_string("");
    add_versions();
    add_symbols();
    add_hash_table();
    add_code(message);
    const std::vector<Elf64_Dyn> named = names_for_loader();
    std::uint64_t offset = sizeof(Elf64_Ehdr) + (4 * sizeof(Elf64_Phdr));
    for (SectionDraft& part : std::span(parts_).first(names_part)) {
      const std::uint64_t alignment = part.type == SHT_DYNAMIC ? page_size : 16;
      part.offset = (offset + alignment - 1) / alignment * alignment;
      offset = part.offset + part.bytes.size();
    }
    point_symbols_at_code();
    add_dynamic(named);
  }

  std::string write() {
    const TemporaryDirectory folder;
    AtomicFile file(folder.path());
    const ElfHandle elf = open_elf([&] { return elf_begin(file.file().descriptor(), ELF_C_WRITE, nullptr); });
    Elf64_Ehdr* header = checked(elf64_newehdr(elf.get()));
    add_sections(elf.get());
    const SectionDraft& last = parts_[names_part];
    header->e_ident[EI_DATA] = ELFDATA2LSB;
    header->e_type = ET_DYN;
    header->e_machine = EM_X86_64;
    header->e_version = EV_CURRENT;
    header->e_phoff = sizeof(Elf64_Ehdr);
    header->e_shoff = (last.offset + last.bytes.size() + 7) / 8 * 8;
    header->e_shstrndx = names_part + 1;

    const std::uint64_t code_end = parts_[code_part].offset + parts_[code_part].bytes.size();
    const std::uint64_t at = parts_[dynamic_part].offset;
    const std::uint64_t size = parts_[dynamic_part].bytes.size();
    const std::array<Elf64_Phdr, 4> segments{{{PT_LOAD, PF_R | PF_X, 0, 0, 0, code_end, code_end, page_size},
                                              {PT_LOAD, PF_R | PF_W, at, at, at, size, size, page_size},
                                              {PT_DYNAMIC, PF_R | PF_W, at, at, at, size, size, 8},
                                              {PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 0, 0, 16}}};
    std::ranges::copy(segments, checked(elf64_newphdr(elf.get(), segments.size())));
    elf_flagelf(elf.get(), ELF_C_SET, ELF_F_LAYOUT);
    const std::int64_t written = elf_update(elf.get(), ELF_C_WRITE);
    return checked(written > 0 ? &file.file() : nullptr)->read_at(0, written);
  }

 private:
  template <class T>
  static T* checked(T* result) {
    return result != nullptr
               ? result
               : throw Error(Failure::unfinished, fmt::format("cannot write a stand-in library: {}", elf_errmsg(-1)),
                             "check that `TMPDIR` has room");
  }

  void add_versions() {
    versions_ = {original_.soname};
    versions_.insert(versions_.end(), original_.versions_defined.begin(), original_.versions_defined.end());
    SectionDraft& part = parts_[definition_part];
    for (const std::string& name : versions_) {
      const auto number = static_cast<Elf64_Half>(++part.info);
      const Elf64_Word next = number == versions_.size() ? 0 : sizeof(Elf64_Verdef) + sizeof(Elf64_Verdaux);
      part.add(Elf64_Verdef{VER_DEF_CURRENT, static_cast<Elf64_Half>(number == 1 ? VER_FLG_BASE : 0), number, 1,
                            static_cast<Elf64_Word>(elf_hash(name.c_str())), sizeof(Elf64_Verdef), next});
      part.add(Elf64_Verdaux{parts_[string_part].add_string(name), 0});
    }
  }

  /// The first of `versions_` only names the file, though a real one may have that name too.
  Elf64_Half version_number(const Symbol& function) {
    const auto found = std::find(versions_.begin() + 1, versions_.end(), function.version);
    const auto number = found != versions_.end() ? found - versions_.begin() + 1 : VER_NDX_GLOBAL;
    return static_cast<Elf64_Half>(number | (function.is_default ? 0 : 0x8000));
  }

  void add_symbols() {
    parts_[version_part].add(Elf64_Half{VER_NDX_LOCAL});
    for (const Symbol& function : functions_) {
      name_offsets_.push_back(parts_[string_part].add_string(function.name));
      parts_[version_part].add(version_number(function));
    }
    parts_[symbol_part].bytes.resize((functions_.size() + 1) * sizeof(Elf64_Sym));
  }

  void point_symbols_at_code() {
    SectionDraft& part = parts_[symbol_part];
    part.bytes.resize(sizeof(Elf64_Sym));
    for (std::size_t i = 0; i < functions_.size(); ++i) {
      const std::string& name = functions_[i].name;
      const bool gives_text = name.ends_with("ErrorString") || name.ends_with("ErrorName") ||
                              name.ends_with("StatusString") || name.ends_with("StatusName") ||
                              name.ends_with("GetLastError");
      part.add(Elf64_Sym{name_offsets_[i], ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_DEFAULT, code_part + 1,
                         parts_[code_part].offset + (gives_text ? text_entry : 0), 0});
    }
  }

  void add_hash_table() {
    std::vector<Elf64_Word> buckets((functions_.size() / 2) + 1);
    std::vector<Elf64_Word> chains(functions_.size() + 1);
    for (Elf64_Word i = 1; i <= functions_.size(); ++i) {
      chains[i] = std::exchange(buckets[elf_hash(functions_[i - 1].name.c_str()) % buckets.size()], i);
    }
    SectionDraft& part = parts_[hash_part];
    part.add(static_cast<Elf64_Word>(buckets.size()));
    part.add(static_cast<Elf64_Word>(chains.size()));
    for (const auto* table : {&buckets, &chains}) {
      std::ranges::for_each(*table, [&](Elf64_Word word) { part.add(word); });
    }
  }

  static constexpr std::uint64_t text_entry = 30;

  void add_code(std::string_view message) {
    using namespace std::string_view_literals;
    SectionDraft& part = parts_[code_part];
    part.bytes += "\xb8\x01\0\0\0"sv;          // mov eax, SYS_write
    part.bytes += "\xbf\x02\0\0\0"sv;          // mov edi, 2
    part.bytes += "\x48\x8d\x35\x15\0\0\0"sv;  // lea rsi, message
    part.bytes += "\xba"sv;                    // mov edx, its size
    part.add(static_cast<std::uint32_t>(message.size()));
    part.bytes += "\x0f\x05"sv;                    // syscall
    part.bytes += "\xb8\x01\0\0\0\xc3"sv;          // mov eax, 1; ret
    part.bytes += "\x48\x8d\x05\x01\0\0\0\xc3"sv;  // text_entry: lea rax, message; ret
    part.add_string(message);
  }

  std::vector<Elf64_Dyn> names_for_loader() {
    std::vector<Elf64_Dyn> entries;
    const auto add = [&](Elf64_Sxword tag, std::string_view text) {
      entries.push_back({tag, {parts_[string_part].add_string(text)}});
    };
    add(DT_SONAME, original_.soname);
    for (const std::string& name : original_.needed) {
      add(DT_NEEDED, name);
    }
    if (original_.runpath || !original_.rpath.empty()) {
      add(original_.runpath ? DT_RUNPATH : DT_RPATH,
          fmt::format("{}", fmt::join(original_.runpath.value_or(original_.rpath), ":")));
    }
    return entries;
  }

  void add_dynamic(std::vector<Elf64_Dyn> entries) {
    entries.insert(entries.end(), {{DT_HASH, {parts_[hash_part].offset}},
                                   {DT_SYMTAB, {parts_[symbol_part].offset}},
                                   {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                   {DT_STRTAB, {parts_[string_part].offset}},
                                   {DT_STRSZ, {parts_[string_part].bytes.size()}},
                                   {DT_VERSYM, {parts_[version_part].offset}},
                                   {DT_VERDEF, {parts_[definition_part].offset}},
                                   {DT_VERDEFNUM, {versions_.size()}},
                                   {DT_NULL, {0}}});
    std::ranges::for_each(entries, [&](const Elf64_Dyn& entry) { parts_[dynamic_part].add(entry); });
  }

  void add_sections(Elf* elf) {
    SectionDraft& names = parts_[names_part];
    names.offset = parts_[dynamic_part].offset + parts_[dynamic_part].bytes.size();
    std::vector<std::uint32_t> name_offsets{names.add_string("")};
    std::ranges::transform(parts_, std::back_inserter(name_offsets),
                           [&](const SectionDraft& part) { return names.add_string(part.name); });
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      SectionDraft& part = parts_[i];
      Elf_Scn* section = checked(elf_newscn(elf));
      *checked(elf_newdata(section)) = {part.bytes.data(), ELF_T_BYTE, EV_CURRENT, part.bytes.size(), 0, 1};
      const std::uint64_t flags =
          i == names_part ? 0 : SHF_ALLOC | (i == code_part ? SHF_EXECINSTR : 0) | (i == dynamic_part ? SHF_WRITE : 0);
      *checked(elf64_getshdr(section)) = {
          name_offsets[i + 1], part.type, flags,     flags != 0 ? part.offset : 0, part.offset,
          part.bytes.size(),   part.link, part.info, flags != 0 ? 8U : 1U,         part.entry_size};
    }
  }

  const ElfFacts& original_;
  std::vector<Symbol> functions_;
  std::vector<std::string> versions_;
  std::vector<std::uint32_t> name_offsets_;
  std::array<SectionDraft, 8> parts_{{{".hash", SHT_HASH, symbol_part + 1, 0, sizeof(Elf64_Word)},
                                      {".dynsym", SHT_DYNSYM, string_part + 1, 1, sizeof(Elf64_Sym)},
                                      {".dynstr", SHT_STRTAB},
                                      {".gnu.version", SHT_GNU_versym, symbol_part + 1, 0, sizeof(Elf64_Half)},
                                      {".gnu.version_d", SHT_GNU_verdef, string_part + 1},
                                      {".text", SHT_PROGBITS},
                                      {".dynamic", SHT_DYNAMIC, string_part + 1, 0, sizeof(Elf64_Dyn)},
                                      {".shstrtab", SHT_STRTAB}}};
};

}  // namespace

bool is_of_cxx_runtime(const Symbol& symbol) {
  static constexpr auto starts = std::to_array<std::string_view>({"_ZS",
                                                                  "_ZNS",
                                                                  "_ZNKS",
                                                                  "_ZTIS",
                                                                  "_ZTINS",
                                                                  "_ZTVS",
                                                                  "_ZTVNS",
                                                                  "_ZN9__gnu_cxx",
                                                                  "_ZNK9__gnu_cxx",
                                                                  "_ZN10__cxxabiv1",
                                                                  "_ZNK10__cxxabiv1",
                                                                  "_ZTVN10__cxxabiv1",
                                                                  "_Znw",
                                                                  "_Zna",
                                                                  "_Zdl",
                                                                  "_Zda",
                                                                  "__cxa_",
                                                                  "__gxx_",
                                                                  "__dynamic_cast",
                                                                  "__once_proxy",
                                                                  "_Unwind_"});
  return std::ranges::any_of(starts, [&](std::string_view start) { return symbol.name.starts_with(start); });
}

bool is_in_stand_in(const Symbol& symbol) {
  return symbol.is_defined && symbol.is_function && !symbol.is_weak && !is_of_cxx_runtime(symbol);
}

std::string make_stand_in(const ElfFacts& original, const std::vector<Symbol>& symbols, std::string_view message) {
  std::vector<Symbol> functions;
  std::ranges::copy_if(symbols, std::back_inserter(functions), is_in_stand_in);
  return StandIn(original, std::move(functions), message).write();
}

}  // namespace cswbuild::elf
