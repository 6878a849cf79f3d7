#pragma once

#include <map>
#include <string>
#include <string_view>

#include "resolver/options.h"
#include "resolver/release.h"
#include "scanner/interpreter.h"
#include "support/cache/cache.h"

namespace cswbuild::resolver {

enum class Origin {
  index,
  wheel_cache,
  url,
  editable,
  conda,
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
  bool hurried = false;  ///< An index was left before its timeout, so a patient run may learn more.
};

/// Says where each distribution is published. An index that fails is a warning, never an error.
Resolution resolve(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                   const pyspec::Target& target, const ResolveOptions& options, Cache& cache, Memo& memo,
                   const Connect& connect = make_transport);

/// The same for releases that need not be installed, one of each project. The venv only lends its installers' settings.
Resolution resolve_releases(Releases releases, const scanner::Environment& environment,
                            const scanner::Interpreter& interpreter, const pyspec::Target& target,
                            const ResolveOptions& options, Cache& cache, Memo& memo, const Connect& connect);

}  // namespace cswbuild::resolver
