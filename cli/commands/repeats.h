#pragma once

#include "cli/commands/commands.h"
#include "registry/location.h"
#include "support/finding.h"

namespace cswbuild::cli {

/// Notes in the history which findings the user is about to see for an image, and returns those seen before.
Findings note_what_is_printed(const registry::Location& image, const Call& call);

/// The same, and keeps those from being printed again. Returns words that count the warnings among them, if any.
std::string hush_repeats(const registry::Location& image, const Call& call);

/// Adds a line to the summary that says how a new image differs from the venv's image before it.
void say_what_is_new(const registry::Location& image, const Call& call);

}  // namespace cswbuild::cli
