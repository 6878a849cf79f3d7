#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "elf/elf.h"

namespace cswbuild::elf {

/// As much of a filesystem as the dynamic loader needs. Paths are absolute, and have no link among their parents.
/// What a view returns lasts as long as it does. A view serves one thread.
class FileView {
 public:
  FileView() = default;
  FileView(const FileView&) = delete;
  FileView& operator=(const FileView&) = delete;
  virtual ~FileView() = default;

  /// The target of the link here, or null.
  virtual const std::string* link_at(const std::string& path) = 0;

  /// The program or library here, or null.
  virtual const ElfFacts* elf_at(const std::string& path) = 0;

  /// `path` with every link followed, never above the root; it need not exist. Nothing after 40 links.
  std::optional<std::string> real_path(std::string_view path);
};

/// The shared libraries of an image, by absolute paths.
struct LibraryTree {
  std::map<std::string, ElfFacts> files;     ///< Without the versions that they need.
  std::map<std::string, std::string> links;  ///< Those that lead to one of the files, or to a folder above one.
  std::vector<std::string> folders;          ///< Where the image's loader looks by itself, in order.

  bool operator==(const LibraryTree&) const = default;
};

class LibraryView final : public FileView {
 public:
  explicit LibraryView(const LibraryTree& tree) : tree_(tree) {}

  const std::string* link_at(const std::string& path) override;
  const ElfFacts* elf_at(const std::string& path) override;

 private:
  const LibraryTree& tree_;
};

}  // namespace cswbuild::elf
