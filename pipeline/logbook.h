#pragma once

#include <map>

#include "history/history.h"
#include "imagebuild/inventory.h"
#include "support/finding.h"

namespace cswbuild::pipeline {

/// One run's entries in the user's history. A history that cannot be written costs one warning, and stops nothing.
class Logbook {
 public:
  /// With no folder it notes nothing. `findings` must outlive it.
  Logbook(const std::optional<fs::path>& folder, Findings& findings);

  /// No prune removes the image while the logbook lives.
  void claim(const std::string& image);

  /// `origin` needs no date and no changes. It takes the place of an earlier one only if the image `is_new`, and only
  /// then is `take_inventory` called.
  void note_build(history::Origin origin, bool is_new, const std::function<imagebuild::Inventory()>& take_inventory);

  void note_job(const std::string& image, const fs::path& folder);

  /// Notes that the user is told of these about an image, and returns those that they were told before.
  Findings tell(const std::string& image, const Findings& findings);

 private:
  void write(const std::function<void(const history::History&)>& entry);

  std::optional<history::History> history_;
  Findings& findings_;
  std::map<std::string, history::Claim> claims_;
};

}  // namespace cswbuild::pipeline
