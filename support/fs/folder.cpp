#include "support/fs/folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "support/fs/file.h"
#include "support/fs/leftovers.h"
#include "support/fs/temporary.h"

namespace cswbuild::inline support {

void make_shared_folder(const fs::path& path) {
  struct stat parent{};
  if (::stat(path.parent_path().c_str(), &parent) == 0 && ::mkdir(path.c_str(), 0777) == 0) {
    ::chmod(path.c_str(), parent.st_mode & 07777);
  } else if (errno != EEXIST) {
    throw Error::system("make", path, errno);
  }
}

std::error_code remove_tree(const fs::path& path) {
  std::error_code failure;
  fs::remove_all(path, failure);
  if (failure != std::errc::permission_denied) {
    return failure;
  }
  std::error_code ignored;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, ignored);
  for (fs::recursive_directory_iterator item(path, failure); !failure && item != fs::end(item);
       item.increment(failure)) {
    if (!item->is_symlink(ignored) && item->is_directory(ignored)) {
      fs::permissions(item->path(), fs::perms::owner_all, fs::perm_options::add, ignored);
    }
  }
  fs::remove_all(path, failure);
  return failure;
}

std::error_code withdraw_tree(const fs::path& path, const std::function<void()>& once_unnamed) {
  const fs::path aside = path.parent_path() / new_partial_name();
  std::error_code failure;
  fs::rename(path, aside, failure);
  if (failure) {
    return failure;
  }
  once_unnamed();
  return remove_tree(aside);
}

void replace_symlink(const fs::path& link, const fs::path& target) {
  std::error_code failure;
  if (fs::read_symlink(link, failure) == target) {
    return;
  }
  const TemporaryDirectory staging(link.parent_path());
  fs::create_symlink(target, staging.path() / "link", failure);
  if (!failure) {
    fs::rename(staging.path() / "link", link, failure);
  }
  if (failure) {
    throw Error::system("write", link, failure.value());
  }
}

}  // namespace cswbuild::inline support
