#pragma once

#include <vector>

#include "contents/screening.h"
#include "imagebuild/inventory.h"
#include "imagebuild/plan.h"
#include "scanner/edits.h"
#include "support/workspace.h"

namespace cswbuild::imagebuild {

/// All of an inventory but its base. Once the layers are packed, this opens no file.
Inventory take_inventory(const scanner::Environment& environment, const scanner::Edits& edits,
                         const std::vector<LayerPlan>& plans, const std::optional<Entries>& unowned,
                         const pyspec::Target& target, Workspace& workspace);

/// That of an image of the venv's own files, with nothing packed. It has no base.
Inventory take_inventory(const scanner::Environment& environment, const pyspec::Target& target, Workspace& workspace,
                         const contents::AllowedSecrets& allowed = {});

std::vector<InventoryAddition> describe_additions(const std::vector<contents::Addition>& additions, Memo& memo);

/// Nothing where they are too many to list, and so are not worth a copy.
std::optional<Entries> unowned_entries(const std::vector<contents::Bundle>& bundles);

}  // namespace cswbuild::imagebuild
