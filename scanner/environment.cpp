#include "scanner/environment.h"

#include <algorithm>

#include "support/fs/path.h"

namespace cswbuild::scanner {

Entry Environment::entry(const TreeFile& file, std::string path) const {
  std::string host_path;
  host_path.reserve(root.native().size() + 1 + file.path.size());
  host_path.append(root.native()).append("/").append(file.path);
  return Entry::file(std::move(path), std::move(host_path), file.stat);
}

std::span<const TreeFile> Environment::files_under(std::string_view folder) const {
  const auto first_from = [&](char next) {
    return std::ranges::lower_bound(files, std::string(folder) + next, {}, &TreeFile::path);
  };
  return {first_from('/'), first_from('/' + 1)};
}

bool is_cached_bytecode(std::string_view path) { return name_of(parent_of(path)) == "__pycache__"; }

bool is_interpreter(std::string_view path) {
  constexpr std::string_view plain = "bin/python";
  if (!path.starts_with(plain)) {
    return path == "bin/\U0001D70Bthon";  // Python 3.14 makes this one too.
  }
  const std::string_view version = path.substr(plain.size());
  return version.empty() || (version.starts_with('3') && version.find_first_not_of("0123456789.t") == version.npos);
}

}  // namespace cswbuild::scanner
