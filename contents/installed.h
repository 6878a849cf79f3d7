#pragma once

#include "contents/contents.h"
#include "contents/rewrites.h"
#include "contents/wheels/install.h"

namespace cswbuild::contents {

/// One file of the venv at its place in the image. It refers to `environment`.
Entry relocated_entry(const scanner::Environment& environment, std::size_t index, const Rewrites& rewrites);

/// A distribution as if one installer had put it at the prefix: its files, and a RECORD that agrees with them.
Bundle installed_bundle(const scanner::Environment& environment, const scanner::Distribution& distribution,
                        const Rewrites& rewrites);

/// The same from a wheel. Law: it equals the above for a clean install of that wheel, in all but the fingerprints.
Bundle installed_bundle(const scanner::Environment& environment, const WheelInstall& wheel, const Rewrites& rewrites);

}  // namespace cswbuild::contents
