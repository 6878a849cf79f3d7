#pragma once

#include <chrono>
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
  std::vector<std::string> find_links;  ///< Of a requirements file, as `no_index` is.
  bool no_index = false;
  std::optional<fs::path> wheel_cache;
  std::optional<std::chrono::seconds> timeout;
  bool offline = false;
  bool revalidate = false;         ///< Ask again, even where the cache has a fresh answer.
  bool require_published = false;  ///< An origin of `local` or `unchecked` is an error.
  bool ask_wheel_cache = true;     ///< Not while it is being filled: it cannot say what is published.
  bool answers_needed = false;     ///< They decide what ships or what is verified.

  /// Whether an index gets its whole timeout. A plain build, which only reports the answers, waits briefly.
  [[nodiscard]] bool is_patient() const { return answers_needed || revalidate || require_published; }
};

using Connect = std::function<Transport(const HttpOptions&)>;

}  // namespace cswbuild::resolver
