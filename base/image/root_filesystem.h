#pragma once

#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "base/base.h"
#include "base/image/file_summary.h"
#include "support/lookup.h"

namespace cswbuild::base {

struct ImageFile {
  using Source = std::pair<std::size_t, std::size_t>;

  FileKind kind = FileKind::directory;
  BaseFolder attributes;
  std::string link_target;
  std::shared_ptr<const FileSummary> summary;
  Source source;          ///< The layer and the member that hold its bytes.
  std::size_t layer = 0;  ///< The last that touched it.
};

/// The files of an image, as its layers leave them. Paths that it takes may have any spelling.
class RootFilesystem final : public elf::FileView {
 public:
  using Files = std::map<std::string, ImageFile>;

  /// Begins the next layer, and gives its number. The first is 1.
  std::size_t add_layer() { return ++layer_; }

  /// Applies one member of the layer, which may be a whiteout. More than 5 million files are an error.
  void add(std::string_view path, ImageFile file);

  /// A hard link to a file that is not there is passed over.
  void add_hard_link(std::string_view path, std::string_view target);

  /// What `path` leads to, or null.
  const ImageFile* find(std::string_view path);

  /// By absolute paths that have no link among their parents.
  [[nodiscard]] const Files& files() const { return files_; }

  /// All that is beneath a real folder.
  [[nodiscard]] std::ranges::subrange<Files::const_iterator> beneath(const std::string& folder) const;

  const std::string* link_at(const std::string& path) override;
  const elf::ElfFacts* elf_at(const std::string& path) override;

 private:
  std::optional<std::string> locate(std::string_view path);
  void add_parents(std::string_view path);
  void hide_lower_beneath(const std::string& folder);

  Files files_;
  std::size_t layer_ = 0;
};

}  // namespace cswbuild::base
