#pragma once

#include <vector>

#include "contents/screening.h"
#include "imagebuild/draft.h"
#include "imagebuild/inventory.h"
#include "imagebuild/plan.h"
#include "scanner/edits.h"
#include "support/workspace.h"

namespace cswbuild::imagebuild {

/// A draft whose entries have moved into layers.
struct PlannedDraft {
  const Draft& draft;
  const std::vector<LayerPlan>& plans;
  const std::optional<Entries>& unowned;
  const scanner::Edits& edits;
};

/// All of an inventory but its base. Once the layers are packed, this opens no file.
Inventory take_inventory(const PlannedDraft& planned, const scanner::Environment& environment,
                         const pyspec::Target& target, Workspace& workspace);

/// The same for a draft that is not packed into layers.
Inventory take_inventory(const Draft& draft, const scanner::Environment& environment, const pyspec::Target& target,
                         Workspace& workspace);

/// Nothing where they are too many to list, and so are not worth a copy.
std::optional<Entries> unowned_entries(const std::vector<contents::Bundle>& bundles);

}  // namespace cswbuild::imagebuild
