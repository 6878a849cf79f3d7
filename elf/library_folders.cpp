#include "elf/library_folders.h"

#include <algorithm>

#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::elf {
namespace {

void read_loader_config(const ReadMatching& read, const std::string& pattern, int& includes_left,
                        std::vector<std::string>& folders) {
  for (const std::string& text : read(pattern)) {
    for (std::string_view line : lines(text)) {
      line = trim(line.substr(0, line.find('#')));
      const auto words = split(line, " \t");
      if (line.starts_with('/')) {
        folders.emplace_back(line);
      } else if (!words.empty() && words.front() == "include") {
        for (std::size_t i = 1; i < words.size() && includes_left > 0; ++i) {
          read_loader_config(read, join_path(parent_of(pattern), words[i]), --includes_left, folders);
        }
      }
    }
  }
}

}  // namespace

std::vector<std::string> configured_library_folders(const ReadMatching& read) {
  std::vector<std::string> folders;
  int includes_left = 64;
  read_loader_config(read, "/etc/ld.so.conf", includes_left, folders);
  return folders;
}

std::string default_library_folder(FileView& files, const ElfFacts& program) {
  const std::string folder(parent_of(files.real_path(program.interpreter).value_or("")));
  return folder.empty() ? "/usr/lib" : folder;
}

std::vector<std::string> system_library_folders(FileView& files, const ElfFacts& program,
                                                std::vector<std::string> configured) {
  const std::string own = default_library_folder(files, program);
  const std::string outside_usr = own.starts_with("/usr/") ? own.substr(4) : own;
  configured.insert(configured.end(), {outside_usr, "/usr" + outside_usr});
  if (contains(program.interpreter, "ld-musl")) {
    configured.emplace_back("/usr/local/lib");
  } else if (!own.ends_with("/lib64")) {
    configured.insert(configured.end(), {"/lib", "/usr/lib"});
  }
  std::vector<std::string> folders;
  for (const std::string& folder : configured) {
    if (auto real = files.real_path(folder); real && std::ranges::find(folders, *real) == folders.end()) {
      folders.push_back(std::move(*real));
    }
  }
  return folders;
}

}  // namespace cswbuild::elf
