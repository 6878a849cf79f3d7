#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "imagebuild/elf/elf.h"
#include "imagebuild/contents.h"

namespace cswbuild::imagebuild {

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

/// A venv's contents at the folder `mount`, which hides what `below` has there.
class ContentsView final : public FileView {
 public:
  struct Binary {
    const Entry* entry = nullptr;
    ElfFacts facts;
  };

  /// Reads the ELF files on `jobs` threads. One that cannot be read counts as absent.
  ContentsView(const std::vector<Bundle>& bundles, std::string mount, FileView& below, Memo& memo, unsigned jobs);

  const std::string* link_at(const std::string& path) override;
  const ElfFacts* elf_at(const std::string& path) override;

  /// By their paths in this view.
  [[nodiscard]] const std::map<std::string, Binary>& binaries() const { return binaries_; }

 private:
  std::string mount_;
  FileView& below_;
  std::map<std::string, Binary> binaries_;
  std::unordered_map<std::string, std::string> links_;
};

/// The value under `key`, or null.
template <class Map>
const typename Map::mapped_type* value_at(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found != map.end() ? &found->second : nullptr;
}

}  // namespace cswbuild::imagebuild
