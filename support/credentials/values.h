#pragma once

#include <initializer_list>
#include <string_view>

#include "support/credentials/credentials.h"

namespace cswbuild::inline support {

/// Whether a value looks drawn by a machine, and not spelt by a person as names, paths and titles are.
bool looks_random(std::string_view value);

/// Whether a value only shows where a credential would go, as in a manual.
bool is_placeholder(std::string_view value);

/// Whether a value in the place of a password could be one, and is no template or word such as "changeme".
bool may_be_password(std::string_view value);

/// Whether `value` is a credential if it is assigned to `name`, such as `WANDB_API_KEY` or `--hf-token`.
bool is_credential_under(std::string_view name, std::string_view value, Suspicion suspicion);

/// The same for an argument of a command, whose `name` is that of its option, or is empty. `--aws_key` says as much as
/// `AWS_KEY`.
bool is_credential_as_argument(std::string_view name, std::string_view value);

/// Whether an argument is one random word, and no option, path or list.
bool is_random_argument(std::string_view value);

/// Whether a name is one such as `--revision` or `--run_id`, whose values may look random and are no secrets.
bool names_label(std::string_view name);

/// Whether `text` has one of the `parts`, which are in lower case, in any case.
bool mentions_any(std::string_view text, std::initializer_list<std::string_view> parts);

}  // namespace cswbuild::inline support
