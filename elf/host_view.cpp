#include "elf/host_view.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf/library_folders.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::elf {

HostView::Inode& HostView::inode(const std::string& path) {
  const auto [place, is_new] = inodes_.try_emplace(path);
  Inode& found = place->second;
  if (!is_new) {
    return found;
  }
  const std::string folder(parent_of(path));
  struct stat raw{};
  if ((folder.empty() || inode(folder).stat.kind == FileKind::directory) && ::lstat(path.c_str(), &raw) == 0) {
    found.stat = FileStat::from(raw);
  }
  if (found.stat.kind == FileKind::symlink) {
    std::error_code unreadable;
    found.link_target = fs::read_symlink(path, unreadable);
  }
  return found;
}

const std::string* HostView::link_at(const std::string& path) {
  const std::string& target = inode(path).link_target;
  return target.empty() ? nullptr : &target;
}

const ElfFacts* HostView::elf_at(const std::string& path) {
  Inode& file = inode(path);
  if (file.stat.kind == FileKind::regular && !std::exchange(file.elf_was_read, true)) {
    try {
      file.elf = elf_facts(Entry::file({}, path, file.stat), memo_);
    } catch (const Error&) {
      return nullptr;  // The loader, too, passes over a file that it may not read.
    }
  }
  return file.elf ? &*file.elf : nullptr;
}

std::optional<Entry> HostView::entry(std::string path, std::string_view host_path) {
  const auto real = real_path(host_path);
  if (!real || inode(*real).stat.kind != FileKind::regular) {
    return std::nullopt;
  }
  return Entry::file(std::move(path), *real, inode(*real).stat);
}

std::vector<std::string> HostView::read_matching(const std::string& pattern) {
  glob_t matches{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is unsafe only with `GLOB_TILDE`.
  ::glob(pattern.c_str(), 0, nullptr, &matches);
  const std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  ::globfree(&matches);
  std::vector<std::string> texts;
  for (const std::string& path : paths) {
    if (const auto file = entry({}, path); file && ::access(path.c_str(), R_OK) == 0) {
      texts.emplace_back(memo_.text_of(*file, MiB));
    }
  }
  return texts;
}

SearchPath HostView::search_path(const ElfFacts& program) {
  const std::string variable = environment_variable("LD_LIBRARY_PATH").value_or("");
  const auto library_path = split(variable, ":;");
  auto configured = configured_library_folders([&](const std::string& pattern) { return read_matching(pattern); });
  return {.library_path = {library_path.begin(), library_path.end()},
          .system = system_library_folders(*this, program, std::move(configured))};
}

}  // namespace cswbuild::elf
