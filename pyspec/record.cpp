#include "pyspec/record.h"

#include <fmt/core.h>

#include <array>

#include "pyspec/lexing.h"
#include "support/error.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

constexpr std::size_t sha256_bytes = 32;

constexpr bool ends_field(char c) { return c <= ',' && (c == ',' || c == '\n' || c == '\r'); }

std::string take_field(std::string_view& text) {
  if (!take(text, "\"")) {
    return std::string(take_while(text, [](char c) { return !ends_field(c); }));
  }
  std::string field;
  while (true) {
    field += take_while(text, [](char c) { return c != '"'; });
    if (!take(text, "\"")) {
      throw Error::malformed("a quote is never closed");
    }
    if (!take(text, "\"")) {
      break;
    }
    field += '"';
  }
  if (!text.empty() && !ends_field(text.front())) {
    throw Error::malformed("text follows a closing quote");
  }
  return field;
}

// Like pip and `importlib.metadata`, this takes a row that stops after its path or its hash.
RecordRow take_row(std::string_view& text) {
  RecordRow row;
  row.path = take_field(text);
  if (row.path.empty() || row.path.find('\0') != std::string::npos) {
    throw Error::malformed("the path is empty or holds a NUL byte");
  }
  if (take(text, ",")) {
    row.hash = take_field(text);
  }
  if (const std::string size = take(text, ",") ? take_field(text) : ""; !trim(size).empty()) {
    row.size = parse_unsigned(trim(size));
    if (!row.size) {
      throw Error::malformed("the size is not a number");
    }
  }
  if (text.starts_with(',')) {
    throw Error::malformed("the row has more than three fields");
  }
  return row;
}

void append_field(std::string& text, std::string_view field) {
  if (std::ranges::any_of(field, [](char c) { return ends_field(c) || c == '"'; })) {
    text.append("\"").append(replace_all(field, "\"", "\"\"")).append("\"");
  } else {
    text.append(field);
  }
}

}  // namespace

std::vector<RecordRow> parse_record(std::string_view text) {
  constexpr std::size_t usual_row_size = 90;
  std::vector<RecordRow> rows;
  rows.reserve(std::min(text.size() / usual_row_size, record_row_limit));
  for (std::string_view rest = text;;) {
    take_while(rest, [](char c) { return c == '\n' || c == '\r'; });
    if (rest.empty()) {
      return rows;
    }
    if (rows.size() == record_row_limit) {
      throw Error(Failure::usage, fmt::format("it is longer than the limit of {} rows", record_row_limit),
                  "reinstall the package, or move to another release of it", Code::too_large);
    }
    const std::string_view before = text.substr(0, text.size() - rest.size());
    try {
      rows.push_back(take_row(rest));
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", std::ranges::count(before, '\n') + 1));
    }
  }
}

std::string format_record(const std::vector<RecordRow>& rows) {
  std::string text;
  for (const RecordRow& row : rows) {
    append_field(text, row.path);
    text += ',';
    append_field(text, row.hash);
    text.append(",").append(row.size ? std::to_string(*row.size) : "").append("\n");
  }
  return text;
}

std::string record_hash(std::string_view sha256) { return "sha256=" + to_base64url(sha256); }

std::optional<std::string> recorded_sha256(const RecordRow& row) {
  std::string_view text = row.hash;
  if (!take(text, "sha256=")) {
    return std::nullopt;
  }
  auto hash = text.size() == 2 * sha256_bytes ? from_hex(text) : from_base64(text);
  return hash && hash->size() == sha256_bytes ? std::move(hash) : std::nullopt;
}

bool is_installers_file(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"INSTALLER", "RECORD", "REQUESTED", "direct_url.json", "uv_build.json", "uv_cache.json"});
  return std::ranges::count(names, name) > 0;
}

}  // namespace cswbuild::pyspec
