#pragma once

#include "history/place.h"

namespace cswbuild::history {

/// An image in a place, with what the history knows of it.
struct KnownImage {
  StoredImage stored;
  ImageInfo info;  ///< The history's if it was built here, and else the place's.
  Record record;
  bool is_own = false;  ///< Whether this user put it there, as far as can be told.
};

/// The images of a place, the most recently used first. One that the history did not know enters it: as used when it
/// was made or, where even that is not known, now.
std::vector<KnownImage> take_stock(Place& place, Place::Tags tags, const History& history, Memo& memo,
                                   Progress& progress);

}  // namespace cswbuild::history
