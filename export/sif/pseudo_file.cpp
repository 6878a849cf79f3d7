#include "export/sif/pseudo_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "support/archive/writer.h"
#include "support/error.h"
#include "support/fs/path.h"

namespace cswbuild::exports {
namespace {

Error odd_pseudo_line(std::string_view name) {
  return Error::malformed(fmt::format("cannot follow what `unsquashfs` says of `{}`", name));
}

/// Never asks for a byte that may not come. As a `Reader` it gives the body that was last begun.
class PseudoStream final : public Reader {
 public:
  explicit PseudoStream(const Receive& receive) : receive_(receive) {}

  /// Up to the next `end` that is not escaped.
  std::string word(char end) {
    std::string text;
    for (char each = letter(); each != end; each = letter()) {
      text += each == '\\' ? letter() : each;
    }
    return text;
  }

  /// The rest of the line, which has no escapes.
  std::string line() {
    std::string text;
    for (char each = letter(); each != '\n'; each = letter()) {
      text += each;
    }
    return text;
  }

  /// Notes a body that will follow the lines, and says where among the bodies it starts.
  std::uint64_t expect(std::uint64_t size) { return std::exchange(expected_, expected_ + size); }

  void begin_body(std::uint64_t size) { body_left_ = size; }

  std::size_t read(std::span<char> buffer) override {
    if (body_left_ == 0) {
      return 0;
    }
    fill(std::min(body_left_, 256 * KiB));
    const std::size_t count = bytes_.copy(buffer.data(), std::min<std::uint64_t>(buffer.size(), body_left_), at_);
    at_ += count;
    body_left_ -= count;
    return count;
  }

 private:
  void fill(std::size_t count) {
    if (at_ == bytes_.size()) {
      bytes_ = receive_(count);
      at_ = 0;
    }
  }

  char letter() {
    fill(1 + std::min(expected_, 16 * KiB));
    return bytes_.at(at_++);
  }

  const Receive& receive_;
  std::string bytes_;
  std::size_t at_ = 0;
  std::uint64_t expected_ = 0;
  std::uint64_t body_left_ = 0;
};

struct PseudoInode {
  ArchiveMember member;
  std::vector<std::string> names;
};

/// Takes a number, and the space after it, off the front of `fields`.
template <class Number>
Number take_number(std::string_view& fields, std::string_view name, int radix = 10) {
  Number number = 0;
  const auto [end, failure] = std::from_chars(fields.data(), fields.data() + fields.size(), number, radix);
  if (failure != std::errc()) {
    throw odd_pseudo_line(name);
  }
  fields.remove_prefix(std::min(fields.size(), static_cast<std::size_t>(end - fields.data()) + 1));
  return number;
}

/// After the name and the type: "DATE MODE UID GID", then a file's "SIZE OFFSET" or a link's target.
ArchiveMember read_pseudo_member(const std::string& name, std::string_view type, PseudoStream& stream) {
  const std::string line = stream.line();
  std::string_view fields = line;
  ArchiveMember member{.kind = type == "D" ? FileKind::directory : FileKind::other};
  member.mtime = take_number<std::int64_t>(fields, name);
  member.mode = take_number<std::uint32_t>(fields, name, 8);
  // An owner is printed with a sign.
  member.uid = static_cast<std::uint32_t>(take_number<std::int64_t>(fields, name));
  member.gid = static_cast<std::uint32_t>(take_number<std::int64_t>(fields, name));
  if (type == "S") {
    member.kind = FileKind::symlink;
    member.link_target = fields;
  } else if (type == "R") {
    member.kind = FileKind::regular;
    member.size = take_number<std::uint64_t>(fields, name);
    if (take_number<std::uint64_t>(fields, name) != stream.expect(member.size)) {
      throw odd_pseudo_line(name);
    }
  }
  return member;
}

/// In the order of their bodies, and without the root.
std::vector<PseudoInode> read_pseudo_inodes(PseudoStream& stream) {
  // The lines end with "#\n# START OF DATA - DO NOT MODIFY\n#\n".
  constexpr std::string_view last_name = "#\n#";
  std::vector<PseudoInode> inodes;
  std::map<std::string, std::size_t> numbers;
  for (std::string name = stream.word(' '); name != last_name; name = stream.word(' ')) {
    const std::string type = stream.word(' ');
    const std::string folder(parent_of(name));
    if (name == "/" || type == "x") {
      stream.line();
    } else if (!folder.empty() && !numbers.contains(folder)) {
      throw odd_pseudo_line(name);
    } else if (type == "L") {
      const auto first = numbers.find(stream.word('\n'));
      if (first == numbers.end()) {
        throw odd_pseudo_line(name);
      }
      inodes[first->second].names.push_back(name);
    } else {
      numbers[name] = inodes.size();
      inodes.push_back({read_pseudo_member(name, type, stream), {name}});
    }
  }
  stream.line();
  stream.line();
  return inodes;
}

}  // namespace

void pseudo_file_to_tar(const Receive& receive, const IsHidden& hidden, const Sink& output) {
  PseudoStream stream(receive);
  ArchiveWriter tar(ArchiveWriter::Format::tar, output);
  for (auto& [member, names] : read_pseudo_inodes(stream)) {
    stream.begin_body(member.size);
    for (const std::string& name : names) {
      if (member.kind == FileKind::other || hidden(name)) {
        continue;
      }
      member.path = name;
      if (member.kind == FileKind::regular && !member.hard_link) {
        tar.add(member, stream);
        member.hard_link = name;
        member.size = 0;
      } else {
        tar.add(member);
      }
    }
    skip_to_end(stream);
  }
}

}  // namespace cswbuild::exports
