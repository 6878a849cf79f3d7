#pragma once

#include <map>

#include "contents/contents.h"
#include "contents/editable/source_walk.h"

namespace cswbuild::contents {

/// By the names of the editable installs.
using Placements = std::map<std::string, Placement>;

Placements place_editables(const scanner::Environment& environment, Memo& memo);

/// The source of one editable install, with findings that say what was not bundled.
Entries bundle_source(const scanner::Distribution& distribution, const Placement& placement, const SourceLister& list,
                      Memo& memo, unsigned jobs, Findings& findings, std::vector<LeftOut>& left_out);

/// Says how much of an editable's source is in its `bundle`.
Findings describe_source(const Bundle& bundle, const Placement& placement);

/// An error for an editable that builds itself as it is imported.
Findings check_self_building(const scanner::Environment& environment, const scanner::Distribution& distribution);

}  // namespace cswbuild::contents
