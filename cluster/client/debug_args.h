#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/client/client.h"

namespace cswbuild::cluster {

/// The field that turns the pre-step on. No 2.x client can write it, so the job label `build_custom_worker` with the
/// value "true" does the same.
inline constexpr std::string_view flag_path = "debug_usr.build_custom_worker";

/// The text of a debug args file. One that is missing or malformed is a usage error with the file, line and cause.
/// The functions below take such a text; an empty one stands for no file.
std::string read_debug_args(const fs::path& file);

/// Calls `step` on the text of `file`, and puts the file in front of the line that an error gives.
template <class Step>
auto in_debug_args(const fs::path& file, Step step) {
  try {
    return step();
  } catch (const Error& error) {
    throw Error(Failure::usage, error.what(), "correct that line").within("`" + file.native() + "`");
  }
}

/// What the text says of the flag; nothing if it is silent.
std::optional<bool> flag_in_text(std::string_view text);

/// What the words after `--debug_args` ("a.b=c") say of the flag. The last wins, and it wins over a file.
std::optional<bool> flag_in_words(std::span<const std::string> words);

/// The text with the flag on, and all else as it was.
std::string with_flag(std::string_view text);

/// Debug args that the installed client accepts.
struct DerivedArgs {
  std::string text;
  std::vector<std::string> dropped;   ///< Dotted paths that the schema lacks, each once. The flag may be among them.
  std::vector<std::string> replaced;  ///< Those where the user had given another value.
  std::vector<std::string> imposed;   ///< Those that must keep the value that `text` gives them.
};

/// The user's text, less the flag and what the schema rejects, with `image` as the worker image and the cluster's
/// own build off. It is an error if the client takes no image, or if a value has the wrong type for it: that
/// error gives the line, and the caller adds the file.
DerivedArgs derive(std::string_view text, const Client& client, std::string_view image);

/// The same for the `dir:` route, where the packages come by a mount.
DerivedArgs derive_without_image(std::string_view text, const Client& client);

/// The words after `--debug_args`, less the flag, what the schema rejects and what would undo `derived`.
/// Those paths are added to `derived.dropped` and `derived.replaced`.
std::vector<std::string> derive_words(std::span<const std::string> words, const Client& client, DerivedArgs& derived);

/// The paths in the text that the client's own parser would reject.
std::vector<std::string> rejected_fields(std::string_view text, const Schema& schema);

}  // namespace cswbuild::cluster
