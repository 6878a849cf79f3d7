#pragma once

#include <cstddef>
#include <set>
#include <string>

namespace cswbuild::scanner {

/// Bounds a walk that copies the folders behind links: twenty folders, each with two links to the next, are a million
/// copies. A folder's first copy is free.
class FolderCopies {
 public:
  /// Counts one copy of `real_folder`, with the `names` that are in it and behind no further link.
  /// It is an error if the repeated copies are then too many or too large.
  void count(const std::string& real_folder, std::size_t names);

 private:
  std::set<std::string> copied_;
  std::size_t repeats_ = 0;
  std::size_t repeated_names_ = 0;
};

}  // namespace cswbuild::scanner
