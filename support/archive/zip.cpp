#include "support/archive/zip.h"

#include <fmt/core.h>
#include <isa-l/crc.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "support/archive/inflater.h"
#include "support/archive/little_endian.h"
#include "support/held.h"

namespace cswbuild::inline support {
namespace {

constexpr std::uint16_t zip_stored = 0;
constexpr std::uint16_t zip_deflated = 8;

/// The little-endian field of `width` bytes at `offset` of a record. What lies beyond the record counts as zeros.
std::uint64_t zip_field(std::string_view record, std::size_t offset, std::size_t width) {
  return from_little_endian<std::uint64_t>(record.substr(std::min(offset, record.size()), width));
}

std::string read_exactly(const ZipSource& source, std::uint64_t offset, std::uint64_t count) {
  const bool is_inside = offset <= source.size && count <= source.size - offset;
  std::string bytes = is_inside && count > 0 ? source.read(offset, count) : "";
  if (bytes.size() != count) {
    throw source.refusal("it is truncated");
  }
  return bytes;
}

/// The end of an archive. It grows towards the front, so that no byte is fetched twice.
class ZipTail {
 public:
  explicit ZipTail(const ZipSource& source) : source_(source) {}

  std::string_view from(std::uint64_t offset) {
    const std::uint64_t start = source_.size - bytes_.size();
    if (offset < start) {
      bytes_.insert(0, read_exactly(source_, offset, start - offset));
    }
    return std::string_view(bytes_).substr(bytes_.size() - (source_.size - offset));
  }

 private:
  const ZipSource& source_;
  std::string bytes_;
};

std::uint64_t find_end_record(const ZipSource& source, ZipTail& tail) {
  constexpr std::size_t record_size = 22;
  for (const std::uint64_t window : {4 * KiB, 65 * KiB}) {
    const std::uint64_t start = source.size - std::min(source.size, window);
    const std::string_view bytes = tail.from(start);
    for (std::size_t at = bytes.size(); at > 0 && (at = bytes.rfind("PK\5\6", at - 1)) != std::string_view::npos;) {
      if (at + record_size + zip_field(bytes, at + 20, 2) == bytes.size()) {
        return start + at;
      }
    }
  }
  throw source.refusal("it is truncated, or no zip archive");
}

struct ZipDirectory {
  std::uint64_t count = 0;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;
};

ZipDirectory locate_directory(const ZipSource& source, ZipTail& tail) {
  constexpr std::size_t locator_size = 20;
  std::uint64_t end = find_end_record(source, tail);
  std::string_view record = tail.from(end);
  ZipDirectory directory{zip_field(record, 10, 2), zip_field(record, 12, 4), zip_field(record, 16, 4)};
  if (end >= locator_size && tail.from(end - locator_size).starts_with("PK\6\7")) {
    const std::uint64_t wide_end = zip_field(tail.from(end - locator_size), 8, 8);
    record = wide_end < end && end - wide_end < MiB ? tail.from(wide_end) : "";
    if (!record.starts_with("PK\6\6")) {
      throw source.refusal("its zip64 directory is corrupt");
    }
    directory = {zip_field(record, 32, 8), zip_field(record, 40, 8), zip_field(record, 48, 8)};
    end = wide_end;
  }
  if (directory.size > end || directory.offset != end - directory.size) {
    throw source.refusal("its directory is not where it says");
  }
  if (directory.count > zip_member_limit || directory.size > zip_directory_limit) {
    throw source.refusal(fmt::format("its directory is beyond the limit of {} members or {} MiB", zip_member_limit,
                                     zip_directory_limit / MiB));
  }
  return directory;
}

/// A number that does not fit its field is in the zip64 block among the `extra` ones.
void widen_to_zip64(ZipMember& member, std::string_view extra) {
  while (extra.size() >= 4 && zip_field(extra, 0, 2) != 1) {
    extra.remove_prefix(std::min<std::size_t>(extra.size(), 4 + zip_field(extra, 2, 2)));
  }
  const std::size_t block_end = std::min<std::size_t>(extra.size(), 4 + zip_field(extra, 2, 2));
  std::size_t at = 4;
  for (std::uint64_t* number : {&member.size, &member.packed_size, &member.offset}) {
    if (*number == UINT32_MAX && at + 8 <= block_end) {
      *number = zip_field(extra, at, 8);
      at += 8;
    }
  }
}

ZipMember take_zip_member(std::string_view& directory, const ZipSource& source) {
  constexpr std::size_t fixed_size = 46;
  const std::size_t name_size = zip_field(directory, 28, 2);
  const std::size_t extra_size = zip_field(directory, 30, 2);
  const std::size_t record_size = fixed_size + name_size + extra_size + zip_field(directory, 32, 2);
  if (!directory.starts_with("PK\1\2") || record_size > directory.size()) {
    throw source.refusal("its directory is corrupt");
  }
  const std::uint64_t mode = zip_field(directory, 40, 2);
  ZipMember member{.name = std::string(directory.substr(fixed_size, name_size)),
                   .size = zip_field(directory, 24, 4),
                   .packed_size = zip_field(directory, 20, 4),
                   .offset = zip_field(directory, 42, 4),
                   .crc = static_cast<std::uint32_t>(zip_field(directory, 16, 4)),
                   .method = static_cast<std::uint16_t>(zip_field(directory, 10, 2)),
                   .executable = S_ISREG(mode) && (mode & 0111) != 0};
  widen_to_zip64(member, directory.substr(fixed_size + name_size, extra_size));
  if ((zip_field(directory, 8, 2) & 1) != 0 || (member.method != zip_stored && member.method != zip_deflated)) {
    throw source.refusal(fmt::format("`{}` is encrypted, or neither stored nor deflated", member.name));
  }
  directory.remove_prefix(record_size);
  return member;
}

/// Members that share bytes are how a small archive unpacks to a vast one.
void set_member_ends(std::vector<ZipMember>& members, std::uint64_t end, const ZipSource& source) {
  std::ranges::sort(members, std::greater(), &ZipMember::offset);
  std::uint64_t unpacked = 0;
  for (ZipMember& member : members) {
    if (member.offset >= end || member.packed_size >= end - member.offset) {
      throw source.refusal(fmt::format("`{}` overlaps what follows it", member.name));
    }
    if (member.size > zip_unpacked_limit - unpacked) {
      throw source.refusal(fmt::format("it unpacks to more than the limit of {} GiB", zip_unpacked_limit / GiB));
    }
    unpacked += member.size;
    member.end = std::exchange(end, member.offset);
  }
}

class ZipMemberReader final : public Reader {
 public:
  ZipMemberReader(std::shared_ptr<const ZipSource> source, ZipMember member)
      : source_(std::move(source)), member_(std::move(member)), next_(member_.offset), end_(member_.end) {
    constexpr std::size_t fixed_size = 30;
    fetch();
    const std::size_t name_size = zip_field(input_, 26, 2);
    const std::size_t header_size = fixed_size + name_size + zip_field(input_, 28, 2);
    end_ = member_.offset + header_size + member_.packed_size;
    if (!input_.starts_with("PK\3\4") || end_ > member_.end || input_.substr(fixed_size, name_size) != member_.name) {
      throw corrupt("its header disagrees with the directory");
    }
    input_ = input_.substr(header_size, member_.packed_size);
    if (member_.method == zip_deflated) {
      inflater_.emplace(Inflater::Framing::none);
    }
  }

  std::size_t read(std::span<char> buffer) override {
    if (buffer.empty()) {
      return 0;
    }
    const std::size_t count = inflater_ ? inflate(buffer) : copy(buffer);
    crc_ = crc32_gzip_refl(crc_, reinterpret_cast<const unsigned char*>(buffer.data()), count);
    given_ += count;
    if (given_ > member_.size || (count == 0 && given_ < member_.size)) {
      throw corrupt("its size is wrong");
    }
    if (given_ == member_.size && crc_ != member_.crc) {
      throw corrupt("its CRC is wrong");
    }
    return count;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return member_.size; }

 private:
  [[nodiscard]] Error corrupt(std::string_view cause) const {
    return source_->refusal(fmt::format("`{}` is corrupt: {}", member_.name, cause));
  }

  void fetch() {
    if (input_.empty() && next_ < end_) {
      piece_ = read_exactly(*source_, next_, std::min(end_ - next_, MiB));
      next_ += piece_.size();
      input_ = piece_;
    }
  }

  std::size_t copy(std::span<char> buffer) {
    fetch();
    const std::size_t count = input_.copy(buffer.data(), buffer.size());
    input_.remove_prefix(count);
    return count;
  }

  std::size_t inflate(std::span<char> buffer) {
    std::optional<std::size_t> count = 0;
    while (count == 0 && !held(inflater_).has_ended()) {
      fetch();
      count = held(inflater_).inflate(input_, buffer);
    }
    if (!count) {
      throw corrupt("it does not inflate");
    }
    return *count;
  }

  std::shared_ptr<const ZipSource> source_;
  ZipMember member_;
  std::uint64_t next_;  ///< What is left to fetch lies from here to `end_`.
  std::uint64_t end_;
  std::string piece_;
  std::string_view input_;  ///< What is left of `piece_`.
  std::optional<Inflater> inflater_;
  std::uint64_t given_ = 0;
  std::uint32_t crc_ = 0;
};

}  // namespace

Error ZipSource::refusal(std::string_view cause) const {
  return {Failure::unfinished, fmt::format("`{}` is refused: {}", name, cause),
          "replace it with a sound copy, or tell whoever published it", error_code};
}

Zip::Zip(RandomAccess source, Code error_code)
    : source_(std::make_shared<const ZipSource>(ZipSource{std::move(source), error_code})) {
  ZipTail tail(*source_);
  const ZipDirectory directory = locate_directory(*source_, tail);
  std::string_view records = tail.from(directory.offset).substr(0, directory.size);
  while (members_.size() < directory.count) {
    members_.push_back(take_zip_member(records, *source_));
    members_.back().number = members_.size() - 1;
  }
  if (!records.empty()) {
    throw refusal("its directory holds more members than it counts");
  }
  set_member_ends(members_, directory.offset, *source_);
  std::erase_if(members_, [](const ZipMember& member) { return member.name.ends_with('/'); });
  std::ranges::sort(members_, {}, &ZipMember::name);
  if (const auto twin = std::ranges::adjacent_find(members_, {}, &ZipMember::name); twin != members_.end()) {
    throw refusal(fmt::format("it holds `{}` twice", twin->name));
  }
}

const ZipMember* Zip::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(members_, name, std::less(), &ZipMember::name);
  return found != members_.end() && found->name == name ? &*found : nullptr;
}

std::unique_ptr<Reader> Zip::open(const ZipMember& member) const {
  return std::make_unique<ZipMemberReader>(source_, member);
}

std::string Zip::read(std::string_view name, std::uint64_t limit) const {
  const ZipMember* member = find(name);
  return member != nullptr ? read_all(*open(*member), limit, fmt::format("`{}` in `{}`", name, source_->name)) : "";
}

}  // namespace cswbuild::inline support
