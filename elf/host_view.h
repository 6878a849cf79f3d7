#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "elf/loader.h"

namespace cswbuild::elf {

/// This machine's files. It asks about each path once, and never about one whose folder is not there.
class HostView final : public FileView {
 public:
  explicit HostView(Memo& memo) : memo_(memo) {}

  const std::string* link_at(const std::string& path) override;
  const ElfFacts* elf_at(const std::string& path) override;

  /// The regular file that `host_path` leads to, as an entry at `path`.
  std::optional<Entry> entry(std::string path, std::string_view host_path);

  /// Where this machine's loader looks on behalf of `program`.
  SearchPath search_path(const ElfFacts& program);

 private:
  struct Inode {
    FileStat stat;
    std::string link_target;
    bool elf_was_read = false;
    std::optional<ElfFacts> elf;
  };

  Inode& inode(const std::string& path);
  std::vector<std::string> read_matching(const std::string& pattern);

  Memo& memo_;
  std::unordered_map<std::string, Inode> inodes_;
};

}  // namespace cswbuild::elf
