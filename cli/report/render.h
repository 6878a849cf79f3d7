#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/finding.h"

namespace cswbuild::cli {

/// Text that cannot steer a terminal or forge a line of a log: control characters, marks that reorder text, and
/// bytes that are no UTF-8 are spelt out, as in `\x1b`.
std::string printable(std::string_view text);

/// The same, but that line feeds and tabs stay.
std::string printable_lines(std::string_view text);

/// Valid JSON with the same value, in which such characters are escapes, as in `\u009b`.
std::string printable_json(std::string_view json);

std::string_view level_name(Level level);

/// "warning[code]: package: message", and the hint on a line of its own.
std::string render_finding(const Finding& finding, bool colour);

/// "failed: message", and the hint: the last word on errors that were shown before it.
std::string render_verdict(const Finding& finding, bool colour);

struct Column {
  std::string_view heading;
  bool right_aligned = false;
};

using Row = std::vector<std::string>;

/// Each row has a cell for each column.
std::string render_table(const std::vector<Column>& columns, std::vector<Row> rows);

/// "85 ms", "4.2 s", "3 min 07 s".
std::string human_duration(double seconds);

}  // namespace cswbuild::cli
