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

/// Layers of the images that cswbuild made in some repositories.
struct Offers {
  std::map<registry::Digest, registry::Blob> by_diff_id;
  std::set<std::string> names;
};

/// Reads the donors' images a few at a time, since a repository may have thousands. An image that an earlier build has
/// read costs no request.
class DonorSearch {
 public:
  /// Lists the donors' tags, and reads the first few images of each. Only layers of this media type are offered.
  DonorSearch(const std::vector<Donor>& donors, std::string_view media_type, Memo& memo);

  /// Adds to the offers. False if no image is left, or if reading on would cost more than making `wanted_bytes`.
  bool read_more(std::uint64_t wanted_bytes);

  [[nodiscard]] const Offers& offers() const { return offers_; }

  /// Warnings of the repositories that could not be read.
  [[nodiscard]] const Findings& findings() const { return findings_; }

 private:
  struct Source {
    Donor donor;
    std::vector<std::string> unread_tags;  ///< The next is the last.
    std::size_t images_asked_for = 0;
    bool has_offered = false;
  };

  void read_some(Source& source);
  void give_up(Source& source, const Error& error);

  std::string_view media_type_;
  Memo& memo_;
  std::vector<Source> sources_;
  Offers offers_;
  Findings findings_;
};

}  // namespace cswbuild::imagebuild
