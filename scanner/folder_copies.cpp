#include "scanner/folder_copies.h"

#include <fmt/core.h>

#include "support/error.h"

namespace cswbuild::scanner {

void FolderCopies::count(const std::string& real_folder, std::size_t names) {
  constexpr std::size_t most_repeats = 2'000;
  constexpr std::size_t most_repeated_names = 250'000;
  if (copied_.insert(real_folder).second) {
    return;
  }
  ++repeats_;
  repeated_names_ += names;
  if (repeats_ > most_repeats || repeated_names_ > most_repeated_names) {
    throw Error(Failure::usage,
                fmt::format("links lead again and again to folders such as `{}`, past the limit of {} repeated {}",
                            real_folder, repeats_ > most_repeats ? most_repeats : most_repeated_names,
                            repeats_ > most_repeats ? "folders" : "files"),
                "remove the links that the workers do not need: each would ship a copy of its folder", Code::too_large);
  }
}

}  // namespace cswbuild::scanner
