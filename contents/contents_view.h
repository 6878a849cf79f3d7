#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "contents/contents.h"
#include "elf/file_view.h"

namespace cswbuild::contents {

/// A venv's contents at the folder `mount`, which hides what `below` has there.
class ContentsView final : public elf::FileView {
 public:
  struct Binary {
    const Entry* entry = nullptr;
    elf::ElfFacts facts;
  };

  /// Reads the ELF files on `jobs` threads. One that cannot be read counts as absent.
  ContentsView(const std::vector<Bundle>& bundles, std::string mount, elf::FileView& below, Memo& memo, unsigned jobs);

  const std::string* link_at(const std::string& path) override;
  const elf::ElfFacts* elf_at(const std::string& path) override;

  /// By their paths in this view.
  [[nodiscard]] const std::map<std::string, Binary>& binaries() const { return binaries_; }

 private:
  std::string mount_;
  elf::FileView& below_;
  std::map<std::string, Binary> binaries_;
  std::unordered_map<std::string, std::string> links_;
};

}  // namespace cswbuild::contents
