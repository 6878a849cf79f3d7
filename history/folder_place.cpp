#include "history/folder_place.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "history/claims.h"
#include "support/fs/folder.h"

namespace cswbuild::history {

bool FolderPlace::has_claim(const Location& image, const std::string& claimant) {
  return stat_path(claims_folder() / claim_name(image, claimant)).has_value();
}

void FolderPlace::add_claim(const Location& image, const std::string& claimant) {
  make_shared_folder(claims_folder());
  File::open(claims_folder() / claim_name(image, claimant), O_WRONLY | O_CREAT).close();
}

std::optional<std::set<std::string>> FolderPlace::await_claimants(const Location& image) {
  const FileLock turn(lock_file());
  return exists(image) ? std::optional(claims()[key_of(image)]) : std::nullopt;
}

void FolderPlace::with_lock(const std::function<void(Deadline)>& prune) {
  const FileLock turn(lock_file());
  if (!turn.is_held()) {
    throw Error(Failure::unfinished,
                fmt::format("cannot take the lock `{}`, so nothing there is removed", lock_file().native()),
                "check that you may write in that folder, and that no other prune is stuck");
  }
  prune(Deadline::max());
}

void FolderPlace::release(std::vector<Release>& releases, Deadline /*deadline*/, Progress& progress) {
  const auto finish = [&](Release& release) {
    for (const std::string& claimant : release.claimants) {
      const fs::path claim = claims_folder() / claim_name(release.image, claimant);
      if (const std::error_code failure = remove_tree(claim)) {
        throw Error::system("remove", claim, failure.value());
      }
    }
    release.is_done = true;
    ++progress.images_done;
  };
  std::map<Location, Release*> of_image;
  std::set<Location> going;
  for (Release& release : releases) {
    if (release.removes_image) {
      of_image[release.image] = &release;
      going.insert(release.image);
    } else {
      finish(release);
    }
  }
  remove(going, [&](const Location& image) { finish(*of_image.at(image)); });
}

std::map<std::string, std::set<std::string>> FolderPlace::claims() const {
  // A list that cannot be read is an error, since an empty one would let the images go.
  return claims_among(stat_path(claims_folder()) ? names_in(claims_folder()) : std::vector<std::string>());
}

std::optional<bool> FolderPlace::is_own_file(const fs::path& path) {
  struct stat raw{};
  return ::lstat(path.c_str(), &raw) == 0 ? std::optional(raw.st_uid == ::geteuid()) : std::nullopt;
}

}  // namespace cswbuild::history
