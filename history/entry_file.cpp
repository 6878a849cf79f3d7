#include "history/entry_file.h"

#include <fmt/core.h>

#include <chrono>
#include <random>

#include "support/fs/temporary.h"

namespace cswbuild::history {

std::string new_entry_name(std::string_view kind) {
  std::random_device random;
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  return fmt::format("{}-{}-{:08x}.json", kind, now.time_since_epoch().count(), random());
}

void write_entry_file(const fs::path& file, Json fields) {
  fields["format"] = history_format;
  make_directories(file.parent_path());
  write_file(file, to_text(fields) + "\n", Durability::unsynced);
}

bool read_entry_file(const fs::path& file, const std::function<void(const Json&)>& read) {
  try {
    read_json(read_file(file, 64 * MiB), file.native(), read);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace cswbuild::history
