#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "imagebuild/contents.h"
#include "imagebuild/elf/file_view.h"

namespace cswbuild::imagebuild {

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

}  // namespace cswbuild::imagebuild
