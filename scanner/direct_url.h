#pragma once

#include <string>
#include <string_view>

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// Drops the login and the query, and masks a token in the path. An error quotes nothing of the text, which may hold
/// some.
DirectUrl parse_direct_url(std::string_view text);

/// A direct_url.json that is the same whichever installer wrote the original. Law: it parses to `direct_url`.
std::string format_direct_url(const DirectUrl& direct_url);

}  // namespace cswbuild::scanner
