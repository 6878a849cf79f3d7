#include "elf/file_view.h"

#include "support/fs/path.h"
#include "support/lookup.h"

namespace cswbuild::elf {

std::optional<std::string> FileView::real_path(std::string_view path) {
  constexpr int most_links = 40;
  std::string real;
  std::string rest(path);
  int links = 0;
  for (std::size_t start = 0; start < rest.size();) {
    const std::string_view part = std::string_view(rest).substr(start, rest.find('/', start) - start);
    start += part.size() + 1;
    if (part == "..") {
      real.resize(parent_of(real).size());
    } else if (!part.empty() && part != ".") {
      if (const std::string* target = link_at(real.append("/").append(part))) {
        if (++links > most_links) {
          return std::nullopt;
        }
        real.resize(target->starts_with('/') ? 0 : parent_of(real).size());
        rest = *target + rest.substr(start - 1);
        start = 0;
      }
    }
  }
  return real.empty() ? "/" : real;
}

const std::string* LibraryView::link_at(const std::string& path) { return value_at(tree_.links, path); }

const ElfFacts* LibraryView::elf_at(const std::string& path) { return value_at(tree_.files, path); }

}  // namespace cswbuild::elf
