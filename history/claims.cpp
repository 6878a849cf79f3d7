#include "history/claims.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::history {
namespace {

constexpr std::string_view claim_joint = "-by-";

/// The id is the target of a link, since a link appears whole, and only one of many runs can make it.
std::string home_id(const fs::path& file) {
  std::error_code failure;
  if (!fs::is_symlink(file, failure)) {
    make_directories(file.parent_path());
    fs::create_symlink(fmt::format("{:08x}", std::random_device()()), file, failure);
  }
  std::string id = fs::read_symlink(file, failure);
  if (failure) {
    throw Error::system("write", file, failure.value());
  }
  return id;
}

}  // namespace

std::string own_claimant(const History& history) {
  return fmt::format("{}-{}", as_claim_user(login_name().value_or("user")),
                     home_id(history.folder().parent_path() / "id"));
}

std::string_view user_of(std::string_view claimant) { return claimant.substr(0, claimant.rfind('-')); }

std::string as_claim_user(std::string login) {
  std::ranges::replace_if(login, [](char c) { return !registry::is_tag(std::string{'_', c}); }, '_');
  return login.substr(0, 64);
}

std::string claim_name(const Location& image, std::string_view claimant) {
  return fmt::format("{}{}{}", key_of(image), claim_joint, claimant);
}

std::map<std::string, std::set<std::string>> claims_among(const std::vector<std::string>& names) {
  std::map<std::string, std::set<std::string>> claims;
  for (const std::string& name : names) {
    if (const auto parts = split_once(name, claim_joint)) {
      claims[std::string(parts->first)].emplace(parts->second);
    }
  }
  return claims;
}

bool is_own_image(const Place& place, const Location& image, const std::optional<ImageInfo>& info) {
  return place.is_users(image).value_or(info && !info->venv.empty() && !info->was_there);
}

bool claim_image(Place& place, const Location& image, bool was_there, const History& history) {
  const std::string claimant = own_claimant(history);
  if (place.has_claim(image, claimant)) {
    return true;
  }
  if (was_there && !is_own_image(place, image, history.info_of(image))) {
    // This is asked before the user's own claim is there, which would let the last of the others go.
    const auto earlier = place.await_claimants(image);
    if (!earlier) {
      return false;
    }
    if (earlier->empty()) {  // The image must not go with this user's claim: whoever put it there may still need it.
      place.add_claim(image, std::string(unknown_claimant));
    }
  }
  place.add_claim(image, claimant);
  return place.await_claimants(image).has_value();
}

}  // namespace cswbuild::history
