#pragma once

#include "history/place.h"

namespace cswbuild::history {

// A claim says that one user, from one home folder, still wants an image. It is recorded beside the image, where the
// prunes of all who share the place can see it. A claimant is a login name and the home's id: "alice-3fa9c2d1".

/// Stands for whoever put an image in its place without a claim, as versions before 0.3 did.
inline constexpr std::string_view unknown_claimant = "unknown-00000000";

/// The home's id is made up when it is first needed, and kept beside the history.
std::string own_claimant(const History& history);

/// "alice" of "alice-3fa9c2d1".
std::string_view user_of(std::string_view claimant);

/// A login name as it stands in a claimant, which must fit in a tag.
std::string as_claim_user(std::string login);

/// What a claim's tag or file is called: "csw-0123456789abcdef-by-alice-3fa9c2d1".
std::string claim_name(const Location& image, std::string_view claimant);

/// The claimants of each image, by its key. Names that are no claims are passed over.
std::map<std::string, std::set<std::string>> claims_among(const std::vector<std::string>& names);

/// Whether this user is the one who put an image in its place, as far as the place and the history can tell.
bool is_own_image(const Place& place, const Location& image, const std::optional<ImageInfo>& info);

/// Records this user's claim. `was_there` says that this run did not publish the image. False if a prune has removed
/// the image meanwhile.
bool claim_image(Place& place, const Location& image, bool was_there, const History& history);

}  // namespace cswbuild::history
