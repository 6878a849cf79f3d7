#pragma once

#include <string>

#include "resolver/wheel.h"
#include "scanner/environment.h"

namespace cswbuild::resolver {

/// Whether a wheel puts in site-packages just what the distribution's RECORD says was installed there.
bool installs_as(const Wheel& wheel, const scanner::Environment& environment,
                 const scanner::Distribution& distribution);

/// Why no wheel may be made of a distribution, such as "it is editable". Empty if one may.
std::string obstacle_to_repacking(const scanner::Environment& environment, const scanner::Distribution& distribution,
                                  Memo& memo);

struct RepackedWheel {
  std::string name;
  bool written = false;  ///< False where the folder had it already.
};

/// Makes a wheel in `folder` of a distribution that has no obstacle. Its bytes depend on the installed files alone.
/// It is an error if a wheel of that name holds other files: it may be another venv's.
RepackedWheel repack(const scanner::Environment& environment, const scanner::Distribution& distribution,
                     const fs::path& folder, Memo& memo);

}  // namespace cswbuild::resolver
