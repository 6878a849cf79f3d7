#include "cli/report/render.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

bool is_plain(char byte) { return byte >= ' ' && byte <= '~'; }

/// Control characters are not, nor marks that part lines or reorder text. UTF-8 sorts as its code points do.
bool is_harmless(std::string_view character) {
  const auto within = [&](std::string_view first, std::string_view last) {
    return character >= first && character <= last;
  };
  return character >= " " && !within("\x7f", "\xc2\x9f") &&  // U+007F to U+009F
         character != "\xd8\x9c" &&                          // U+061C
         !within("\xe2\x80\x8e", "\xe2\x80\x8f") &&          // U+200E and U+200F
         !within("\xe2\x80\xa8", "\xe2\x80\xae") &&          // U+2028 to U+202E
         !within("\xe2\x81\xa6", "\xe2\x81\xa9");            // U+2066 to U+2069
}

/// `spell` gets each character that is not harmless, and each byte that is no UTF-8.
std::string spelt_out(std::string_view text, std::string (*spell)(std::string_view character)) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    const std::size_t size = utf8_character_size(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(size, 1));
    if (is_plain(text.front()) || (size > 0 && is_harmless(character))) {
      safe += character;
    } else {
      safe += spell(character);
    }
    text.remove_prefix(character.size());
  }
  return safe;
}

std::string spell_bytes(std::string_view character) {
  std::string spelling;
  for (const unsigned char byte : character) {
    spelling += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
  }
  return spelling;
}

/// For a character below U+10000. In valid JSON, those below a space are only its layout.
std::string spell_in_json(std::string_view character) {
  if (character < " ") {
    return std::string(character);
  }
  unsigned point = static_cast<unsigned char>(character.front()) & (0xffU >> character.size());
  for (const unsigned char byte : character.substr(1)) {
    point = (point << 6U) | (byte & 0x3fU);
  }
  return fmt::format("\\u{:04x}", point);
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
  for (const std::string_view line : lines(trim(finding.details, "\n"))) {
    text += fmt::format("  | {}\n", printable(line));
  }
  if (!finding.hint.empty()) {
    text += fmt::format("  {}: {}\n", painted("1;36", "hint"), printable(finding.hint));
  }
  return text;
}

}  // namespace

std::string printable(std::string_view text) { return spelt_out(text, spell_bytes); }

std::string printable_lines(std::string_view text) {
  return spelt_out(text, [](std::string_view character) {
    return character == "\n" || character == "\t" ? std::string(character) : spell_bytes(character);
  });
}

std::string printable_json(std::string_view json) { return spelt_out(json, spell_in_json); }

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
