#pragma once

#include "additions/placer.h"

namespace cswbuild::additions {

/// A program that is added, by this machine's real paths.
struct AddedProgram {
  std::string path;
  std::vector<std::string> libraries;  ///< Those that it names itself, and that are added with it.
};

/// The folder that a program was installed in with its own `bin` and `lib`, such as a JDK. Empty for one that is shared
/// with the system or with all of the user's programs.
std::string own_tree_of(std::string_view program, std::string_view home);

/// A warning if the program or one of those libraries names files that this machine has and the image lacks. Programs
/// find their data by a path that is compiled in, or by looking around in their own tree.
Findings check_program_data(const AddedProgram& program, const Request& request, base::ImageFiles& image, Memo& memo);

}  // namespace cswbuild::additions
