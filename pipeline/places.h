#pragma once

#include "history/place.h"

namespace cswbuild::pipeline {

/// Opens a repository, a layout, a `dir:` output or a folder of SIFs. Only a repository needs its `store`.
std::unique_ptr<history::Place> open_place(const registry::Location& place, std::shared_ptr<registry::Store> store,
                                           const history::History& history);

}  // namespace cswbuild::pipeline
