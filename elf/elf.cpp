#include "elf/elf.h"

#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "elf/handle.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::elf {
namespace {

constexpr std::size_t most_elf_pieces = 20'000;
constexpr std::uint64_t most_elf_bytes = 8 * MiB;
constexpr std::uint64_t largest_elf_in_memory = 4 * GiB;

Error damaged_elf() { return Error::malformed("the ELF file is damaged"); }

/// Reads pieces of a file through its segments, as the loader does: sections may be stripped, or stale after patchelf.
class ElfSegments {
 public:
  ElfSegments(Elf* elf, std::size_t count) : elf_(elf), segments_(count) {
    for (std::size_t i = 0; i < count; ++i) {
      if (gelf_getphdr(elf, static_cast<int>(i), &segments_[i]) == nullptr) {
        throw damaged_elf();
      }
    }
  }

  [[nodiscard]] const GElf_Phdr* find(std::uint32_t type) const {
    const auto found = std::ranges::find(segments_, type, &GElf_Phdr::p_type);
    return found != segments_.end() ? &*found : nullptr;
  }

  [[nodiscard]] std::uint64_t offset_of(std::uint64_t address) const {
    for (const GElf_Phdr& segment : segments_) {
      if (segment.p_type == PT_LOAD && address >= segment.p_vaddr && address - segment.p_vaddr < segment.p_filesz) {
        return segment.p_offset + (address - segment.p_vaddr);
      }
    }
    throw damaged_elf();
  }

  Elf_Data* piece(std::uint64_t offset, std::uint64_t size, Elf_Type type) {
    if (++pieces_ > most_elf_pieces || size > most_elf_bytes - bytes_) {
      throw damaged_elf();
    }
    bytes_ += size;
    Elf_Data* data = elf_getdata_rawchunk(elf_, static_cast<std::int64_t>(offset), size, type);
    return data != nullptr ? data : throw damaged_elf();
  }

  template <class Number>
  Number number(std::uint64_t offset) {
    Number value = 0;
    std::memcpy(&value, piece(offset, sizeof value, sizeof value == 2 ? ELF_T_HALF : ELF_T_WORD)->d_buf, sizeof value);
    return value;
  }

  /// The text at `offset`, which must end within `room` bytes.
  std::string text(std::uint64_t offset, std::uint64_t room) {
    for (std::uint64_t size = 64; room > 0; size *= 16) {
      const Elf_Data* data = piece(offset, std::min(size, room), ELF_T_BYTE);
      const std::string_view bytes(static_cast<const char*>(data->d_buf), data->d_size);
      if (const std::size_t end = bytes.find('\0'); end != std::string_view::npos) {
        return std::string(bytes.substr(0, end));
      }
      if (size >= room) {
        break;
      }
    }
    throw damaged_elf();
  }

 private:
  Elf* elf_;
  std::vector<GElf_Phdr> segments_;
  std::size_t pieces_ = 0;
  std::uint64_t bytes_ = 0;
};

class DynamicSegment {
 public:
  DynamicSegment(ElfSegments& file, const GElf_Phdr& segment) : file_(file) {
    Elf_Data* data = file.piece(segment.p_offset, segment.p_filesz, ELF_T_DYN);
    GElf_Dyn tag;
    for (int i = 0; gelf_getdyn(data, i, &tag) != nullptr && tag.d_tag != DT_NULL; ++i) {
      tags_.emplace(tag.d_tag, tag.d_un.d_val);
    }
    strings_size_ = value(DT_STRSZ).value_or(0);
    strings_ = strings_size_ > 0 ? file.offset_of(value(DT_STRTAB).value_or(0)) : 0;
  }

  void describe(ElfFacts& facts) {
    for (auto [tag, end] = tags_.equal_range(DT_NEEDED); tag != end; ++tag) {
      facts.needed.push_back(text(tag->second));
    }
    if (const auto soname = value(DT_SONAME)) {
      facts.soname = text(*soname);
    }
    if (const auto runpath = value(DT_RUNPATH)) {
      facts.runpath = folders(*runpath);
    } else if (const auto rpath = value(DT_RPATH)) {
      facts.rpath = folders(*rpath);
    }
    if (const auto needs = value(DT_VERNEED)) {
      read_needs(file_.offset_of(*needs), facts);
    }
    if (const auto definitions = value(DT_VERDEF)) {
      read_definitions(file_.offset_of(*definitions), facts);
    }
  }

 private:
  [[nodiscard]] std::optional<std::uint64_t> value(std::int64_t tag) const {
    const auto found = tags_.find(tag);
    return found != tags_.end() ? std::optional(found->second) : std::nullopt;
  }

  std::uint32_t word(std::uint64_t offset) { return file_.number<std::uint32_t>(offset); }

  std::string text(std::uint64_t index) {
    return file_.text(strings_ + index, index < strings_size_ ? strings_size_ - index : 0);
  }

  std::vector<std::string> folders(std::uint64_t index) {
    const std::string list = text(index);
    const auto parts = split(list, ":");
    return {parts.begin(), parts.end()};
  }

  /// The offsets of a list of records, each of which says at `link` how far it is to the next.
  std::vector<std::uint64_t> chain(std::uint64_t first, std::size_t link) {
    std::vector<std::uint64_t> records{first};
    while (const std::uint32_t step = word(records.back() + link)) {
      records.push_back(records.back() + step);
    }
    return records;
  }

  // Version records have one layout in both classes.
  void read_needs(std::uint64_t first, ElfFacts& facts) {
    for (const std::uint64_t need : chain(first, offsetof(GElf_Verneed, vn_next))) {
      auto& versions = facts.versions_needed[text(word(need + offsetof(GElf_Verneed, vn_file)))];
      const std::uint64_t first_version = need + word(need + offsetof(GElf_Verneed, vn_aux));
      for (const std::uint64_t version : chain(first_version, offsetof(GElf_Vernaux, vna_next))) {
        if ((file_.number<std::uint16_t>(version + offsetof(GElf_Vernaux, vna_flags)) & VER_FLG_WEAK) == 0) {
          versions.push_back(text(word(version + offsetof(GElf_Vernaux, vna_name))));
        }
      }
    }
  }

  void read_definitions(std::uint64_t first, ElfFacts& facts) {
    for (const std::uint64_t definition : chain(first, offsetof(GElf_Verdef, vd_next))) {
      if ((file_.number<std::uint16_t>(definition + offsetof(GElf_Verdef, vd_flags)) & VER_FLG_BASE) == 0) {
        const std::uint64_t names = definition + word(definition + offsetof(GElf_Verdef, vd_aux));
        facts.versions_defined.push_back(text(word(names + offsetof(GElf_Verdaux, vda_name))));
      }
    }
  }

  ElfSegments& file_;
  std::multimap<std::int64_t, std::uint64_t> tags_;
  std::uint64_t strings_ = 0;
  std::uint64_t strings_size_ = 0;
};

ElfFacts with_dynamic_facts(ElfFacts facts, ElfSegments file) {
  if (const GElf_Phdr* interpreter = file.find(PT_INTERP)) {
    facts.interpreter = file.text(interpreter->p_offset, interpreter->p_filesz);
  }
  if (const GElf_Phdr* dynamic = file.find(PT_DYNAMIC)) {
    DynamicSegment(file, *dynamic).describe(facts);
  }
  // On x86, a file that says nothing about its stack asks for an executable one.
  const GElf_Phdr* stack = file.find(PT_GNU_STACK);
  facts.wants_executable_stack =
      stack != nullptr ? (stack->p_flags & PF_X) != 0 : facts.machine == EM_X86_64 || facts.machine == EM_386;
  facts.complete = true;
  return facts;
}

template <class Begin>
std::optional<ElfFacts> read_elf(Begin begin) {
  const ElfHandle elf = open_elf(begin);
  GElf_Ehdr header;
  if (!elf || gelf_getehdr(elf.get(), &header) == nullptr || (header.e_type != ET_DYN && header.e_type != ET_EXEC)) {
    return std::nullopt;
  }
  ElfFacts facts{.machine = header.e_machine,
                 .words = {.is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64,
                           .big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB}};
  try {
    return with_dynamic_facts(facts, ElfSegments(elf.get(), header.e_phnum));
  } catch (const Error&) {
    return facts;
  }
}

std::optional<ElfFacts> read_elf_entry(const Entry& entry) {
  if (entry.is_on_disk()) {
    const File file = File::open(entry.host_path());
    if (file.read_at(0, SELFMAG) != ELFMAG) {
      return std::nullopt;
    }
    errno = 0;
    auto facts = read_elf([&] { return elf_begin(file.descriptor(), ELF_C_READ, nullptr); });
    // libelf reports a failing disk as it does a malformed file, and only the second may be remembered.
    if (errno == ENOMEM || errno == EIO || errno == ESTALE) {
      throw Error::system("read", entry.host_path(), errno);
    }
    return facts;
  }
  if (read_some(*entry.open(), SELFMAG) != ELFMAG) {
    return std::nullopt;
  }
  return parse_elf(read_all(*entry.open(), largest_elf_in_memory, fmt::format("`{}`", entry.path)));
}

}  // namespace

bool ElfFacts::fits(const ElfFacts& other) const { return machine == other.machine && words == other.words; }

std::string ElfFacts::machine_name() const {
  switch (machine) {
    case EM_X86_64:
      return "x86_64";
    case EM_AARCH64:
      return "aarch64";
    case EM_386:
      return "i686";
    case EM_ARM:
      return "armv7l";
    case EM_PPC64:
      return words.big_endian ? "ppc64" : "ppc64le";
    case EM_S390:
      return "s390x";
    case EM_RISCV:
      return "riscv64";
    default:
      return "";
  }
}

bool is_library_name(std::string_view path) {
  const std::string_view name = name_of(path);
  const std::size_t suffix = name.rfind(".so.");
  return name.ends_with(".so") ||
         (suffix != std::string_view::npos && name.find_first_of("0123456789", suffix) == suffix + 4);
}

bool may_be_elf(const Entry& entry) {
  if (entry.kind != FileKind::regular || entry.size < sizeof(Elf32_Ehdr)) {
    return false;
  }
  if (is_library_name(entry.path)) {
    return true;
  }
  if ((entry.mode & 0111) == 0) {
    return false;
  }
  // Some wheels mark every file executable. A program has no suffix, or a version in its place: `protoc-3.13`.
  const std::string_view name = name_of(entry.path);
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos || name.find_first_of("0123456789", dot) == dot + 1 || name.ends_with(".bin");
}

std::optional<ElfFacts> parse_elf(std::string_view bytes) {
  if (!bytes.starts_with(ELFMAG)) {
    return std::nullopt;
  }
  // libelf writes to the memory only when asked to update the file.
  return read_elf([&] { return elf_memory(const_cast<char*>(bytes.data()), bytes.size()); });
}

std::optional<ElfFacts> elf_facts(const Entry& entry, Memo& memo) {
  return memo.get<std::optional<ElfFacts>>("elf", entry.fingerprint, [&] { return read_elf_entry(entry); });
}

}  // namespace cswbuild::elf
