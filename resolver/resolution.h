#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resolver/release.h"
#include "scanner/interpreter.h"
#include "support/cache.h"
#include "support/http.h"

namespace cswbuild::resolver {

enum class Origin {
  index,
  wheel_cache,
  url,
  editable,
  local,      ///< Asked for, and published nowhere.
  unchecked,  ///< Nobody could be asked.
};

/// As the report spells it: "wheel-cache".
std::string_view origin_name(Origin origin);

struct Provenance {
  Origin origin = Origin::unchecked;
  std::string place;        ///< The index or folder that has this version, fit to be shown.
  PublishedFiles files;     ///< All that it has of this version.
  bool yanked = false;      ///< Every one of `files` is.
  bool wheel_fits = false;  ///< One of `files` is a wheel for the target.
};

struct Resolution {
  std::map<std::string, Provenance> packages;  ///< One for each distribution, by normalised name.
  Findings findings;
};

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

/// Says where each distribution is published. An index that fails is a warning, never an error.
Resolution resolve(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                   const pyspec::Target& target, const ResolveOptions& options, Cache& cache, Memo& memo,
                   const Connect& connect = make_transport);

}  // namespace cswbuild::resolver
