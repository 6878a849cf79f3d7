#include "export/dir/read_ahead.h"

#include <fmt/core.h>

#include <map>

#include "export/dir/output.h"
#include "support/fs/temporary.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

constexpr std::string_view read_ahead_heading = "cswbuild-read-ahead 1\n";
constexpr std::size_t read_ahead_size_limit = 256 * KiB;

/// Rows by the size and the path of their library.
using ReadAheadRows = std::map<std::pair<std::string_view, std::string_view>, std::string_view>;

/// Adds those of `text` that are for further libraries, while `room` lasts.
void take_rows(std::string_view text, ReadAheadRows& rows, std::size_t& room) {
  for (const std::string_view row : split(text, "\n")) {
    const auto fields = split(row, " ");
    if (fields.size() >= 4 && row.size() < room &&
        rows.emplace(std::pair(fields[1], row.substr(fields[3].data() - row.data())), row).second) {
      room -= row.size() + 1;
    }
  }
}

}  // namespace

std::string merge_read_ahead(std::string_view list, std::string_view touched) {
  ReadAheadRows rows;
  std::size_t room = read_ahead_size_limit - read_ahead_heading.size();
  take_rows(touched, rows, room);
  take_rows(list.starts_with(read_ahead_heading) ? list : "", rows, room);
  std::string merged(read_ahead_heading);
  for (const auto& [library, row] : rows) {
    merged += fmt::format("{}\n", row);
  }
  return merged;
}

void note_read_ahead(const fs::path& folder, std::string_view touched) {
  if (touched.empty() || !stat_file(folder / marker_name)) {
    return;
  }
  try {
    const std::string list = read_file_if_present(folder / read_ahead_name, MiB).value_or("");
    if (const std::string merged = merge_read_ahead(list, touched); merged != list) {
      write_file(folder / read_ahead_name, merged, Durability::unsynced);
    }
  } catch (const Error&) {
    return;  // The workers run as well without, only later.
  }
}

}  // namespace cswbuild::exports
