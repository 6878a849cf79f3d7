#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scanner/interpreter.h"
#include "support/cache.h"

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
};

struct Resolution {
  std::map<std::string, Provenance> packages;  ///< One for each distribution, by normalised name.
  Findings findings;
};

/// What the user said to cswbuild itself. It outranks pip's settings.
struct ResolveOptions {
  std::optional<std::string> index_url;
  std::vector<std::string> extra_index_urls;
  std::optional<fs::path> wheel_cache;
  bool offline = false;
};

/// Says where each distribution is published. An index that fails is a warning, never an error.
Resolution resolve(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                   const pyspec::Target& target, const ResolveOptions& options, Cache& cache, Memo& memo);

}  // namespace cswbuild::resolver
