#include "targets.h"

#include <fstream>
#include <stdexcept>

#include "support/fs/temporary.h"

namespace cswbuild::fuzz {

std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& group : {python_targets(), index_targets(), image_targets(), cluster_targets(), registry_targets(),
                            tree_targets(), machine_targets(), cache_targets()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

bool accepts(const Target& target, std::string_view input) {
  try {
    target.parse(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void expect_parsed(bool parsed) {
  if (!parsed) {
    throw Error::malformed("the input is refused");
  }
}

void check_law(const char* law, const std::function<bool()>& holds) {
  std::string cause = "it is false";
  try {
    if (holds()) {
      return;
    }
  } catch (const Error& error) {
    cause = error.what();
  }
  throw std::logic_error(std::string("broken law: ") + law + ": " + cause);
}

fs::path as_file(const fs::path& name, std::string_view bytes) {
  static const TemporaryDirectory folder;
  fs::path file = folder.path() / name;
  fs::create_directories(file.parent_path());
  fs::remove(file);  // Some filesystems flush a file that is truncated and written again.
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

}  // namespace cswbuild::fuzz
