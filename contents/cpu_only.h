#pragma once

#include <map>
#include <set>

#include "contents/contents.h"

namespace cswbuild::contents {

/// The packages that only compile for GPUs, and that `--cpu-only` therefore drops.
struct GpuCompilers {
  std::set<std::string> names;
  std::uint64_t bytes = 0;
  std::map<std::string, std::string> required_in;  ///< Each `METADATA` file that requires one, and its package.
};

GpuCompilers find_gpu_compilers(const scanner::Environment& environment);

/// Without the compilers, and without the requirements that name them.
scanner::Environment without_gpu_compilers(scanner::Environment environment, const GpuCompilers& compilers);

/// What `--cpu-only` does to a venv.
struct Slimming {
  enum class Change : std::uint8_t { stand_in, device_code_cut_out, requirement_removed };

  struct Replacement {
    std::string package;
    Change change = Change::stand_in;
    Entry entry;
    Entry original;
  };

  GpuCompilers dropped;
  std::map<std::string, Replacement> replaced;  ///< By the path in the venv.

  [[nodiscard]] std::uint64_t saved_bytes() const;
};

/// As the inventory has it: "stand-in", "device code cut out" or "requirement removed".
std::string_view name_of_change(Slimming::Change change);

/// Chooses what to replace among all that ships. Whatever cannot be shown to be safe stays as it is.
Slimming plan_slimming(const scanner::Environment& environment, GpuCompilers compilers,
                       const std::vector<Bundle>& bundles, Memo& memo, unsigned jobs);

/// With the replacements in place, and with RECORDs that vouch for none of them.
std::vector<Bundle> slimmed(std::vector<Bundle> bundles, const Slimming& slimming,
                            const scanner::Environment& environment, Memo& memo);

/// What it saved; or, if it was not `applied`, that it could save much.
Findings describe_slimming(const Slimming& slimming, bool applied);

}  // namespace cswbuild::contents
