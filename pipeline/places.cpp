#include "pipeline/places.h"

#include "export/sif/output.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {

std::unique_ptr<history::Place> open_place(const registry::Location& place, std::shared_ptr<registry::Store> store,
                                           const history::History& history) {
  switch (place.kind) {
    case registry::Location::Kind::sif:
      return history::open_sif_folder(place.path,
                                      [](const fs::path& file) { return exports::content_name_of(file).has_value(); });
    case registry::Location::Kind::snapshot:
      return history::open_snapshot_folder(place.path);
    case registry::Location::Kind::layout: {
      const fs::path own_folder = real_location(history.folder().parent_path());
      return history::open_layout_place(place, relative_to(place.path.native(), own_folder.native()).has_value());
    }
    default:
      return history::open_repository(place, std::move(store),
                                      name_of(place.repository) == to_lower(login_name().value_or("")));
  }
}

}  // namespace cswbuild::pipeline
