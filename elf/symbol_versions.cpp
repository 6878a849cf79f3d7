#include "elf/symbol_versions.h"

#include <algorithm>
#include <cstring>

namespace cswbuild::elf {

std::string_view version_family(std::string_view version) {
  const std::size_t last = version.find_last_not_of("0123456789._");
  return last == std::string_view::npos ? version : version.substr(0, last + 1);
}

bool is_older_version(std::string_view left, std::string_view right) {
  return ::strverscmp(std::string(left).c_str(), std::string(right).c_str()) < 0;
}

std::string newest_version(const ElfFacts& library, std::string_view family) {
  std::string newest;
  for (const std::string& version : library.versions_defined) {
    if (version_family(version) == family && is_older_version(newest, version)) {
      newest = version;
    }
  }
  return newest;
}

std::vector<std::string> lacking_versions(const std::vector<std::string>& needed, const ElfFacts& library) {
  const auto& defined = library.versions_defined;
  std::vector<std::string> lacking;
  std::ranges::copy_if(needed, std::back_inserter(lacking), [&](const std::string& version) {
    return !defined.empty() && std::ranges::find(defined, version) == defined.end();
  });
  return lacking;
}

}  // namespace cswbuild::elf
