#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace cswbuild::inline support {

/// A new name for something unfinished: `.cswbuild-partial-MACHINE-PID-RANDOM`.
std::string new_partial_name();

bool is_partial_name(std::string_view name);

/// Whether the process that made up this name surely has ended. Nothing is sure of one on another machine.
bool owner_has_ended(std::string_view partial_name);

/// Removes this user's partial files and folders whose owner has ended, or that have not changed for a day.
/// Lists each folder only once in a run.
void remove_leftovers(const fs::path& folder);

}  // namespace cswbuild::inline support
