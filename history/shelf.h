#pragma once

#include <map>
#include <memory>

#include "history/history.h"
#include "registry/store.h"

namespace cswbuild::history {

/// An image that is on a shelf now, as the shelf tells it.
struct Shelved {
  Origin origin;
  std::optional<bool> is_users;  ///< Where the shelf itself shows whose it is.
  std::string kept_by;           ///< A name that the user gave it, in words: "the tag `june`".
};

/// A place that collects images: a repository, a layout, `exec`'s folder of SIFs, or a `dir:` output.
class Shelf {
 public:
  Shelf() = default;
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  virtual ~Shelf() = default;

  /// Those that cswbuild made. One that is not there is empty.
  virtual std::vector<Shelved> list() = 0;

  /// The bytes that only these of the listed images take. Ask before they are removed.
  virtual std::uint64_t bytes_only_in(const std::vector<std::string>& images) = 0;

  /// With its referrers. False, and it stays, if it has gained a name since it was listed.
  virtual bool remove(const std::string& image) = 0;
};

/// `is_users` says whether all that cswbuild made there is this user's.
std::unique_ptr<Shelf> open_store_shelf(const registry::Location& location, const registry::StoreOptions& options,
                                        bool is_users);

std::unique_ptr<Shelf> open_sif_shelf(const fs::path& folder);
std::unique_ptr<Shelf> open_snapshot_shelf(const fs::path& folder);

/// The history's names for an image in a store, and for that store.
std::string image_name(const registry::Location& store, const registry::Digest& digest);
std::string place_name(const registry::Location& store);

}  // namespace cswbuild::history
