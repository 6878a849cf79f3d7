#pragma once

#include <string>
#include <string_view>

#include "history/run.h"

namespace cswbuild::cli {

/// "label:    value", ready to print. The values of such lines stand below each other.
std::string labelled_line(std::string_view label, std::string_view value);

/// "`zoo` at commit 1a2b3c4d5e6f, with uncommitted changes", with no more than `digits` of the commit.
std::string describe_editable(const history::EditableState& editable, std::size_t digits = std::string::npos);

/// Labelled lines for a job's command, its folder, its params and each of its editables.
std::string describe_run(const history::Run& run);

}  // namespace cswbuild::cli
