#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "scanner/environment.h"

namespace cswbuild::scanner {

/// For each distribution that has any, the files that differ from its RECORD, sorted and as RECORD spells them.
using Edits = std::map<std::string, std::vector<std::string>>;

/// Whether a file has other bytes than this row of RECORD says. A rewritten shebang is no difference.
/// `jobs` is for the one search that a moved venv may need.
bool differs_from_record(const Environment& environment, const OwnedFile& owned, Memo& memo, unsigned jobs = 1);

using FileChoice = std::function<bool(const TreeFile&)>;

/// Looks at the files that `is_chosen`, or at all, and hashes those that `memo` has no hash of. After their layers are
/// packed, that is none.
Edits find_edits(const Environment& environment, Memo& memo, unsigned jobs, const FileChoice& is_chosen = {});

/// One `modified-files` warning for each distribution.
Findings describe_edits(const Edits& edits);

}  // namespace cswbuild::scanner
