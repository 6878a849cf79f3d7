#include "elf/device_code.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace cswbuild::elf {
namespace {

/// Bytes of the file that are to go, and the segments that this takes.
struct Cut {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::size_t holder = 0;
  std::size_t spare = 0;  ///< The holder becomes two, and a note gives up its place in the table.

  [[nodiscard]] bool overlaps(std::uint64_t offset, std::uint64_t count) const {
    return offset < start + size && (offset >= start || count > start - offset);
  }
};

std::optional<Cut> plan_cut(const Tables& tables, std::uint64_t file_size) {
  const auto& [header, segments, sections, names] = tables;
  const auto index = static_cast<std::size_t>(std::ranges::find(names, ".nv_fatbin") - names.begin());
  if (index == names.size() || sections[index].sh_offset > file_size ||
      sections[index].sh_size > file_size - sections[index].sh_offset) {
    return std::nullopt;
  }
  const Elf64_Shdr& code = sections[index];
  const auto holder = std::ranges::find_if(segments, [&](const Elf64_Phdr& each) {
    return each.p_type == PT_LOAD && each.p_offset <= code.sh_offset &&
           each.p_filesz >= code.sh_offset + code.sh_size - each.p_offset;
  });
  const auto spare = std::ranges::find(segments, PT_NOTE, &Elf64_Phdr::p_type);
  std::uint64_t page = 4 * KiB;
  for (const Elf64_Phdr& segment : segments) {
    page = std::max(page, segment.p_type == PT_LOAD ? segment.p_align : 0);
  }
  // What is writable may have relocations in it.
  if (holder == segments.end() || (holder->p_flags & PF_W) != 0 || spare == segments.end() ||
      !std::has_single_bit(page) || code.sh_size / 3 < page) {
    return std::nullopt;
  }
  const std::uint64_t start = ((code.sh_offset / page) + 1) * page;
  const Cut cut{start, ((code.sh_offset + code.sh_size - 1) / page * page) - start,
                static_cast<std::size_t>(holder - segments.begin()),
                static_cast<std::size_t>(spare - segments.begin())};
  const auto hits_segment = [&](const Elf64_Phdr& each) {
    return &each != &*holder && cut.overlaps(each.p_offset, each.p_filesz);
  };
  const auto hits_section = [&](const Elf64_Shdr& each) {
    return &each != &code && each.sh_type != SHT_NOBITS && cut.overlaps(each.sh_offset, each.sh_size);
  };
  const bool is_clear = std::ranges::none_of(segments, hits_segment) && std::ranges::none_of(sections, hits_section) &&
                        !cut.overlaps(header.e_phoff, segments.size() * sizeof(Elf64_Phdr)) &&
                        !cut.overlaps(header.e_shoff, sections.size() * sizeof(Elf64_Shdr));
  return is_clear ? std::optional(cut) : std::nullopt;
}

Tables after_cut(Tables tables, const Cut& cut) {
  const auto shift = [&](auto& offset) { offset -= offset >= cut.start + cut.size ? cut.size : 0; };
  Elf64_Phdr& front = tables.segments[cut.holder];
  Elf64_Phdr back = front;
  front.p_filesz = cut.start - front.p_offset;
  front.p_memsz = front.p_filesz + cut.size;
  back.p_offset += front.p_memsz;
  back.p_vaddr += front.p_memsz;
  back.p_paddr += front.p_memsz;
  back.p_filesz -= front.p_memsz;
  back.p_memsz -= front.p_memsz;
  tables.segments.insert(tables.segments.begin() + static_cast<std::ptrdiff_t>(cut.holder + 1), back);
  tables.segments.erase(tables.segments.begin() +
                        static_cast<std::ptrdiff_t>(cut.spare + (cut.spare > cut.holder ? 1 : 0)));
  for (Elf64_Phdr& segment : tables.segments) {
    shift(segment.p_offset);
  }
  for (Elf64_Shdr& section : tables.sections) {
    if (section.sh_type != SHT_NOBITS && cut.overlaps(section.sh_offset, section.sh_size)) {
      section.sh_size = cut.start - section.sh_offset;
    }
    shift(section.sh_offset);
  }
  shift(tables.header.e_phoff);
  shift(tables.header.e_shoff);
  return tables;
}

class CutReader final : public Reader {
 public:
  explicit CutReader(const Entry& library) : file_(File::open(library.host_path())), listed_(library.host_stat()) {
    const auto tables = read_tables(file_);
    const auto cut = tables ? plan_cut(*tables, listed_.size) : std::nullopt;
    if (!tables || !cut) {
      throw file_changed(file_.path());
    }
    cut_ = *cut;
    tables_ = after_cut(*tables, cut_);
  }

  std::size_t read(std::span<char> buffer) override {
    const bool is_in_front = position_ < cut_.start;
    const std::uint64_t left = (is_in_front ? cut_.start : listed_.size - cut_.size) - position_;
    buffer = buffer.first(std::min<std::uint64_t>(buffer.size(), left));
    const std::string bytes = file_.read_at(position_ + (is_in_front ? 0 : cut_.size), buffer.size());
    if (bytes.size() != buffer.size() || (left == buffer.size() && file_.stat().mtime_ns != listed_.mtime_ns)) {
      throw file_changed(file_.path());
    }
    std::ranges::copy(bytes, buffer.begin());
    patch(buffer, 0, std::as_bytes(std::span(&tables_.header, 1)));
    patch(buffer, tables_.header.e_phoff, std::as_bytes(std::span(tables_.segments)));
    patch(buffer, tables_.header.e_shoff, std::as_bytes(std::span(tables_.sections)));
    position_ += buffer.size();
    return buffer.size();
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return listed_.size - cut_.size; }

 private:
  void patch(std::span<char> buffer, std::uint64_t offset, std::span<const std::byte> bytes) const {
    const std::uint64_t start = std::max(offset, position_);
    const std::uint64_t end = std::min(offset + bytes.size(), position_ + buffer.size());
    if (start < end) {
      std::memcpy(&buffer[start - position_], &bytes[start - offset], end - start);
    }
  }

  File file_;
  FileStat listed_;
  Cut cut_;
  Tables tables_;
  std::uint64_t position_ = 0;
};

}  // namespace

std::uint64_t removable_device_code(const Tables& tables, std::uint64_t file_size) {
  return plan_cut(tables, file_size).value_or(Cut()).size;
}

Entry without_device_code(const Entry& library, std::uint64_t removable) {
  return {.path = library.path,
          .mode = library.mode,
          .size = library.size - removable,
          .fingerprint = library.fingerprint.with("without device code"),
          .source = [library] { return std::make_unique<CutReader>(library); }};
}

}  // namespace cswbuild::elf
