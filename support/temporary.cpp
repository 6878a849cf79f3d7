#include "support/temporary.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "support/text.h"

namespace cswbuild::inline support {
namespace {

fs::path temporary_name(const fs::path& folder) {
  std::random_device random;
  return folder / fmt::format(".cswbuild-partial-{:08x}{:08x}", random(), random());
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& folder, unsigned mode)
    : file_(File::open(temporary_name(folder), O_RDWR | O_CREAT | O_EXCL, mode)) {}

AtomicFile::~AtomicFile() {
  if (!committed_) {
    ::unlink(file_.path().c_str());
  }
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

TemporaryDirectory::TemporaryDirectory() : TemporaryDirectory(environment_variable("TMPDIR").value_or("/tmp")) {}

TemporaryDirectory::TemporaryDirectory(const fs::path& parent) : path_(temporary_name(fs::absolute(parent))) {
  if (::mkdir(path_.c_str(), 0700) != 0) {
    throw Error::system("make a temporary folder in", parent, errno);
  }
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace cswbuild::inline support
