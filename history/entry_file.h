#pragma once

#include <functional>

#include "support/text/json.h"

namespace cswbuild::history {

// Each entry of the history is a small JSON file. This header is the folder's own.

constexpr int history_format = 1;

/// A file name that starts with `kind`, and that no other run on any machine chooses.
std::string new_entry_name(std::string_view kind);

/// Makes the file's folder too. The history's own folder, which keeps other users out, must be there already.
void write_entry_file(const fs::path& file, Json fields);

/// False if the file is gone or damaged, or if `read` misses a field.
bool read_entry_file(const fs::path& file, const std::function<void(const Json& fields)>& read);

}  // namespace cswbuild::history
