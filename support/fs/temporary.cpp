#include "support/fs/temporary.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>

#include "support/fs/folder.h"
#include "support/fs/leftovers.h"
#include "support/interrupt.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

fs::path temporary_name(const fs::path& folder) {
  remove_leftovers(folder);
  return folder / new_partial_name();
}

File open_partial_file(const fs::path& path, unsigned mode) {
  File file(-1, {});
  undo_on_interrupt(
      path, [&] { file = File::open(path, O_RDWR | O_CREAT | O_EXCL, mode); }, [path] { ::unlink(path.c_str()); });
  return file;
}

/// On an interrupt, other threads may still be writing in it.
void remove_busy_folder(const fs::path& path) {
  for (int attempt = 0; attempt < 20; ++attempt) {
    if (!remove_tree(path)) {
      return;
    }
  }
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& folder, unsigned mode)
    : file_(open_partial_file(temporary_name(folder), mode)) {}

AtomicFile::~AtomicFile() {
  if (!committed_) {
    ::unlink(file_.path().c_str());
  }
  keep_on_interrupt(file_.path());
}

void AtomicFile::commit(const fs::path& destination, Durability durability) {
  if (durability == Durability::synced) {
    file_.sync();
  }
  file_.close();
  if (::rename(file_.path().c_str(), destination.c_str()) != 0) {
    throw Error::system("write", destination, errno);
  }
  committed_ = true;
}

void write_file(const fs::path& path, std::string_view bytes, Durability durability) {
  AtomicFile file(path.parent_path());
  file.write(bytes);
  file.commit(path, durability);
}

fs::path temporary_folder() { return environment_variable("TMPDIR").value_or("/tmp"); }

TemporaryDirectory::TemporaryDirectory() : TemporaryDirectory(temporary_folder()) {}

TemporaryDirectory::TemporaryDirectory(const fs::path& parent) : path_(temporary_name(fs::absolute(parent))) {
  const auto make = [&] {
    if (::mkdir(path_.c_str(), 0700) != 0) {
      throw Error::system("make a temporary folder in", parent, errno);
    }
  };
  undo_on_interrupt(path_, make, [this] { remove_busy_folder(path_); });
}

TemporaryDirectory::~TemporaryDirectory() {
  std::ignore = remove_tree(path_);
  keep_on_interrupt(path_);
}

}  // namespace cswbuild::inline support
