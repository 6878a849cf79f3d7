#include "cli/report/render.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/text/encoding.h"

namespace cswbuild::cli {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

/// Control characters are not, nor marks that part lines or reorder text. UTF-8 sorts as its code points do.
bool is_harmless(std::string_view character) {
  const auto within = [&](std::string_view first, std::string_view last) {
    return character >= first && character <= last;
  };
  return character >= " " && !within("\x7f", "\xc2\x9f") &&  // U+007F to U+009F
         !within("\xe2\x80\xa8", "\xe2\x80\xae") &&          // U+2028 to U+202E
         !within("\xe2\x81\xa6", "\xe2\x81\xa9");            // U+2066 to U+2069
}

/// The length of the first character, or 0 if it must be spelt out.
std::size_t harmless_length(std::string_view text) {
  const std::size_t length = utf8_character_size(text);
  return is_harmless(text.substr(0, length)) ? length : 0;
}

std::size_t width_of(std::string_view text) { return text.size() - std::ranges::count_if(text, is_continuation); }

std::string render_under(std::string_view label, const Finding& finding, bool colour) {
  const auto painted = [colour](std::string_view style, std::string_view text) {
    return colour ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
  };
  const std::string_view style =
      finding.level == Level::error ? "1;31" : (finding.level == Level::warning ? "1;33" : "1");
  std::string text = painted(style, label) + ": ";
  if (!finding.package.empty()) {
    text += painted("1", printable(finding.package)) + ": ";
  }
  text += printable(finding.message) + "\n";
  if (!finding.hint.empty()) {
    text += fmt::format("  {}: {}\n", painted("1;36", "hint"), printable(finding.hint));
  }
  return text;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = harmless_length(text);
    if (length > 0) {
      safe += text.substr(0, length);
    } else {
      safe += text.front() == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return safe;
}

std::string_view level_name(Level level) {
  return level == Level::error ? "error" : (level == Level::warning ? "warning" : "note");
}

std::string render_finding(const Finding& finding, bool colour) {
  return render_under(fmt::format("{}[{}]", level_name(finding.level), facts_of(finding.code).name), finding, colour);
}

std::string render_verdict(const Finding& finding, bool colour) { return render_under("failed", finding, colour); }

std::string render_table(const std::vector<Column>& columns, std::vector<Row> rows) {
  Row& headings = *rows.emplace(rows.begin());
  for (const Column& column : columns) {
    headings.emplace_back(column.heading);
  }
  std::vector<std::size_t> widths(columns.size());
  for (Row& row : rows) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::max(widths[i], width_of(row[i]));
    }
  }
  std::string table;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      table += (columns[i].right_aligned ? padding + row[i] : row[i] + padding) + "  ";
    }
    table.erase(table.find_last_not_of(' ') + 1);
    table += '\n';
  }
  return table;
}

std::string human_duration(double seconds) {
  if (seconds < 0.9995) {
    return fmt::format("{:.0f} ms", seconds * 1000);
  }
  const long whole = std::lround(seconds);
  return whole < 60 ? fmt::format("{:.1f} s", seconds) : fmt::format("{} min {:02} s", whole / 60, whole % 60);
}

}  // namespace cswbuild::cli
