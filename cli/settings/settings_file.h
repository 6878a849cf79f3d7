#pragma once

#include <string_view>

#include "cli/settings/options.h"
#include "support/stream.h"

namespace cswbuild::cli {

/// In a value of `allow`, a path follows this. A relative one in a settings file starts from that file's folder.
constexpr std::string_view allowed_secret_prefix = "secret-left-out:";

constexpr std::uint64_t settings_size_limit = 256 * KiB;

/// Reads one YAML mapping from option names, spelt with `-` or `_`, to values or lists of values. Nothing nests
/// deeper than that. A key with no value sets nothing. Each error names `file` and the line.
Assignments parse_settings(std::string_view yaml, const fs::path& file);

/// A file that is absent, or in a folder that is closed to this user, sets nothing.
Assignments read_settings_file(const fs::path& file);

}  // namespace cswbuild::cli
