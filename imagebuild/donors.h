#pragma once

#include <map>
#include <set>

#include "registry/store.h"
#include "support/workspace.h"

namespace cswbuild::imagebuild {

/// A repository whose layers may be taken as they are.
struct Donor {
  std::shared_ptr<registry::Store> store;
  registry::Location location;
  bool is_target = false;  ///< Then it may well be empty.
};

/// The layers of the images that cswbuild made in some repositories.
struct Offers {
  std::map<registry::Digest, registry::Blob> by_diff_id;
  std::set<std::string> names;
  Findings findings;  ///< Of the repositories that could not be read.
};

/// Those of this media type. Of two with one `diff_id`, the earlier donor's counts.
Offers list_offers(const std::vector<Donor>& donors, std::string_view media_type, Memo& memo);

}  // namespace cswbuild::imagebuild
