#include "export/sif/assignments.h"

#include <algorithm>

#include "support/stream.h"
#include "support/text/text.h"

namespace cswbuild::exports {

std::string assigned_folders(std::string_view scripts, const std::string& name) {
  std::string folders;
  for (std::string_view line : lines(scripts)) {
    line = trim(line);
    line.remove_prefix(line.starts_with("export ") ? 7 : 0);
    if (!line.starts_with(name + "=")) {
      continue;
    }
    std::string value = replace_all(line.substr(name.size() + 1), "${" + name + ":-", "");
    std::erase_if(value, [](char letter) { return contains("\"'{}", {&letter, 1}); });
    value.resize(std::min(value.size(), value.find_first_of(" ;")));
    if (static_cast<std::size_t>(std::ranges::count(value, '$')) * folders.size() > MiB) {
      continue;
    }
    value = replace_all(value, "$" + name, folders);
    // Every image's `99-base.sh` has such a line, in a branch for when the list is empty.
    if (value != "/.singularity.d/libs" && value.size() < 64 * KiB) {
      folders = std::move(value);
    }
  }
  return folders;
}

}  // namespace cswbuild::exports
