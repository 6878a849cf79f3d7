#pragma once

#include <map>
#include <set>

#include "contents/contents.h"

namespace cswbuild::contents {

/// What `--cpu-only` does to a venv. Paths are relative to it.
struct Slimming {
  struct Replacement {
    std::string package;
    std::string how;  ///< "stand-in", "device code cut out" or "requirement removed".
    Entry entry;
    Entry original;
  };

  std::set<std::string> dropped;  ///< Packages that only compile for GPUs.
  std::map<std::string, Replacement> replaced;
  std::uint64_t dropped_bytes = 0;

  [[nodiscard]] std::uint64_t saved_bytes() const;
};

/// Whatever cannot be shown to be safe stays as it is.
Slimming plan_slimming(const scanner::Environment& environment, Memo& memo, unsigned jobs);

/// Takes out the dropped packages, and the requirements that name them.
void drop_gpu_compilers(Slimming& slimming, scanner::Environment& environment, Memo& memo);

/// Makes RECORD vouch for no file that is replaced, which also spares reading those.
void amend_records(const Slimming& slimming, scanner::Environment& environment);

/// `slimming` loses the replacements of libraries that do not ship from the venv, or that something else that ships
/// needs.
void replace_gpu_code(Slimming& slimming, const scanner::Environment& environment, std::vector<Bundle>& bundles,
                      Memo& memo);

/// What it saved; or, if it was not `applied`, that it could save much.
Findings describe_slimming(const Slimming& slimming, bool applied);

}  // namespace cswbuild::contents
