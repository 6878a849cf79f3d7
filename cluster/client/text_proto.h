#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

// Protobuf's text format, read without a schema. Each part knows its place in the text, so that an edit leaves
// comments, layout and every other field as they were.
namespace cswbuild::cluster {

inline constexpr std::size_t text_proto_size_limit = std::size_t{1} << 20U;
inline constexpr std::size_t text_proto_depth_limit = 64;

struct TextField;

struct TextValue {
  enum class Kind : std::uint8_t { word, string, message };

  Kind kind = Kind::message;
  std::string text;  ///< A number or a name as written; a string with its escapes undone and its pieces joined.
  std::vector<TextField> fields;
  std::size_t begin = 0;  ///< With its quotes or braces.
  std::size_t end = 0;

  /// `true`, `True`, `t` and `1`, and their opposites.
  [[nodiscard]] std::optional<bool> as_bool() const;
};

struct TextField {
  std::string name;
  std::vector<TextValue> values;  ///< One, unless it is a list.
  bool list = false;
  std::size_t begin = 0;
  std::size_t end = 0;  ///< After its `,` or `;`, if it has one.
};

/// The outermost message. An error gives the line and the cause.
TextValue parse_text_proto(std::string_view text);

/// "line 3: ...", for the line that holds `offset`.
Error malformed_at(std::string_view text, std::size_t offset, std::string_view cause);

/// A string literal that reads back as `bytes`.
std::string text_proto_string(std::string_view bytes);

/// A step on the way to a field. With a `key` it is that entry of a map, and the next step is "value".
struct TextStep {
  std::string name;
  std::optional<std::string> key;
};
using TextPath = std::vector<TextStep>;

/// The steps of "a.b.c".
TextPath text_path(std::string_view dotted);

/// The fields at a path, in order, in every copy of the messages on the way. Of map entries with one key, the last.
std::vector<const TextField*> find_fields(const TextValue& message, std::span<const TextStep> path);

/// Replaces the bytes from `begin` to `end`.
struct TextEdit {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string text;
};

/// Removes a field, and its line if nothing else is on it.
TextEdit removal_of(std::string_view text, const TextField& field);

/// The edits must not overlap. Insertions at one place keep their order.
std::string apply_edits(std::string_view text, std::vector<TextEdit> edits);

/// Gives a field the value `literal`, inside the messages that the text has already: a second copy would be an error.
std::string set_field(std::string_view text, const TextPath& path, std::string_view literal);

}  // namespace cswbuild::cluster
