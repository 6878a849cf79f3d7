#include <fmt/core.h>

#include <cstring>

#include "pyspec/marshal.h"
#include "support/archive/little_endian.h"
#include "support/error.h"

namespace cswbuild::pyspec {
namespace {

// A code object is some numbers and then these fields, by their letters. `f` is the file name, `*` the first line.
struct CodeLayout {
  std::size_t leading_numbers;
  std::string_view fields;
};

CodeLayout code_layout(MinorVersion python) {
  if (python < MinorVersion{3, 8} || python > MinorVersion{3, 15}) {
    throw Error::malformed(fmt::format("the bytecode format of Python {} is unknown", python.text()));
  }
  return python < MinorVersion{3, 11} ? CodeLayout{6, "s(((((fu*s"} : CodeLayout{5, "s(((sfuu*ss"};
}

class MarshalReader {
 public:
  using Id = ObjectGraph::Id;

  MarshalReader(std::string_view marshalled, std::string_view filename, MinorVersion python)
      : rest_(marshalled),
        layout_(code_layout(python)),
        has_slices_(python >= MinorVersion{3, 14}),
        graph_(std::min<std::size_t>(marshalled.size() / 32, 1 << 16)),
        filename_(graph_.add_scalar(ObjectKind::text, filename)) {}

  Module read_module() && {
    const Id code = read_object(1);
    require(graph_[code].kind == ObjectKind::code, "it holds no code object");
    require(rest_.empty(), "bytes follow its end");
    return {std::move(graph_), code};
  }

 private:
  static constexpr Id unfinished = ~Id{0};

  [[noreturn]] static void refuse(const char* cause) {
    throw Error::malformed(fmt::format("the bytecode is not valid: {}", cause));
  }

  static void require(bool condition, const char* cause) {
    if (!condition) [[unlikely]] {
      refuse(cause);
    }
  }

  static void require_within(std::size_t count, std::size_t limit, const char* unit) {
    if (count > limit) [[unlikely]] {
      refuse(fmt::format("it passes the limit of {} {}", limit, unit).c_str());
    }
  }

  std::string_view read_bytes(std::size_t count) {
    require(count <= rest_.size(), "it is cut short");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  unsigned read_uint8() { return static_cast<unsigned char>(read_bytes(1).front()); }
  std::uint32_t read_uint32() { return from_little_endian<std::uint32_t>(read_bytes(4)); }

  Id read_object(std::size_t depth) {
    require_within(++objects_read_, marshal_object_limit, "objects");
    const unsigned type = read_uint8();
    const auto letter = static_cast<char>(type & ~marshal_reference_flag);
    if (letter == 'r') {
      const std::uint32_t index = read_uint32();
      require(index < references_.size() && references_[index] != unfinished, "a reference leads to no whole object");
      return references_[index];
    }
    if (letter == 'N' || letter == 'T' || letter == 'F' || letter == '.') {
      return graph_.add_scalar(ObjectKind{letter}, {});  // Python gives these no index, flag or not.
    }
    if ((type & marshal_reference_flag) == 0) {
      return read_value(letter, depth);
    }
    const std::size_t index = references_.size();
    references_.push_back(unfinished);
    const Id id = read_value(letter, depth);
    return references_[index] = id;
  }

  Id read_value(char letter, std::size_t depth) {
    require_within(depth, marshal_depth_limit, "levels of nesting");
    switch (letter) {
      case 'z':
      case 'Z':
        return read_ascii(read_uint8());
      case 'a':
      case 'A':
        return read_ascii(read_uint32());
      case 'u':
      case 't':
        return read_scalar(ObjectKind::text, read_uint32());
      case 's':
        return read_scalar(ObjectKind::bytes, read_uint32());
      case 'i':
        return read_scalar(ObjectKind::integer, 4);
      case 'l':
        return read_long_integer();
      case 'g':
        return read_scalar(ObjectKind::real, 8);
      case 'y':
        return read_scalar(ObjectKind::complex, 16);
      case ')':
        return read_container(ObjectKind::tuple, read_uint8(), depth);
      case '(':
      case '>':
        return read_container(ObjectKind{letter}, read_uint32(), depth);
      case ':':
        require(has_slices_, "it holds a slice, which this Python cannot load");
        return read_container(ObjectKind::slice, 3, depth);
      case 'c':
        return read_code(depth);
      default:
        refuse("it holds a type that the compiler never writes");
    }
  }

  Id read_scalar(ObjectKind kind, std::size_t size) { return graph_.add_scalar(kind, read_bytes(size)); }

  Id read_ascii(std::size_t size) {
    const std::string_view text = read_bytes(size);
    require(is_ascii(text), "an ASCII string holds other bytes");
    return graph_.add_scalar(ObjectKind::text, text);
  }

  // A count of two-byte digits, which bears the number's sign, and then the digits.
  Id read_long_integer() {
    const std::int64_t digits = static_cast<std::int32_t>(from_little_endian<std::uint32_t>(rest_));
    return read_scalar(ObjectKind::long_integer, 4 + (2 * static_cast<std::size_t>(std::abs(digits))));
  }

  Id read_container(ObjectKind kind, std::size_t count, std::size_t depth) {
    const std::size_t start = open_members_.size();
    for (std::size_t i = 0; i < count; ++i) {
      const Id member = read_object(depth + 1);
      open_members_.push_back(member);
    }
    return close_container(kind, start);
  }

  Id read_code(std::size_t depth) {
    const std::size_t start = open_members_.size();
    open_members_.push_back(read_scalar(ObjectKind::fields, 4 * layout_.leading_numbers));
    for (const char letter : layout_.fields) {
      const ObjectKind kind = letter == 'f' ? ObjectKind::text : ObjectKind{letter};
      const Id field = kind == ObjectKind::fields ? read_scalar(kind, 4) : read_object(depth + 1);
      require(graph_[field].kind == kind, "a code object has the fields of another Python");
      open_members_.push_back(letter == 'f' ? filename_ : field);
    }
    return close_container(ObjectKind::code, start);
  }

  // References let a value nest more deeply than its bytes do, so the height has a limit too.
  Id close_container(ObjectKind kind, std::size_t start) {
    const Id id = graph_.add_container(kind, std::span(open_members_).subspan(start));
    require_within(graph_[id].height, marshal_depth_limit, "levels of nesting");
    open_members_.resize(start);
    return id;
  }

  std::string_view rest_;
  CodeLayout layout_;
  bool has_slices_;
  ObjectGraph graph_;
  Id filename_;
  std::vector<Id> references_;
  std::vector<Id> open_members_;  ///< Of all the containers that are being read, outermost first.
  std::size_t objects_read_ = 0;
};

}  // namespace

bool is_ascii(std::string_view text) {
  std::uint64_t bits = 0;
  for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    bits |= word;
  }
  for (const char c : text) {
    bits |= static_cast<unsigned char>(c);
  }
  return (bits & 0x8080808080808080) == 0;
}

Module read_marshalled(std::string_view marshalled, std::string_view filename, MinorVersion python) {
  return MarshalReader(marshalled, filename, python).read_module();
}

}  // namespace cswbuild::pyspec
