#pragma once

#include <string_view>

#include "resolver/release.h"
#include "support/http/url.h"
#include "support/stream.h"

namespace cswbuild::resolver {

constexpr std::uint64_t page_size_limit = 128 * MiB;

/// The files on a page of the simple API, or on a find-links page, that was served from `url`.
/// Throws for a page that is neither, such as a login form: it must never pass for an empty list.
PublishedFiles parse_html_page(std::string_view text, const Url& url, const KeepFile& keep);
PublishedFiles parse_json_page(std::string_view text, const Url& url, const KeepFile& keep);

/// Throws for an API version whose pages may mean something else.
void check_api_version(std::string_view version);

/// `file` as a page spells it, with its link made absolute and its text made safe to show and to store.
PublishedFile anchored(PublishedFile file, const Url& base);

}  // namespace cswbuild::resolver
