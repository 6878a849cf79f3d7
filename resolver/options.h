#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/http/http.h"

namespace cswbuild::resolver {

/// What the user said to cswbuild itself. It outranks pip's and uv's settings.
struct ResolveOptions {
  std::optional<std::string> index_url;  ///< Sets aside all of pip's indexes and find-links, not only its main one.
  std::vector<std::string> extra_index_urls;
  std::optional<fs::path> wheel_cache;
  bool offline = false;
  bool revalidate = false;         ///< Ask again, even where the cache has a fresh answer.
  bool require_published = false;  ///< An origin of `local` or `unchecked` is an error.
  bool ask_wheel_cache = true;     ///< Not while it is being filled: it cannot say what is published.
};

using Connect = std::function<Transport(const HttpOptions&)>;

}  // namespace cswbuild::resolver
