#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace cswbuild::fuzz {

/// One parser under test.
struct Target {
  std::string name;
  void (*parse)(std::string_view input);  ///< Throws `Error` for what the parser refuses. All else is a fault.
  std::vector<std::string> seeds;         ///< Valid inputs. Binary ones are files in `seeds/NAME/`.
};

std::vector<Target> python_targets();
std::vector<Target> index_targets();
std::vector<Target> image_targets();
std::vector<Target> cluster_targets();
std::vector<Target> registry_targets();
std::vector<Target> tree_targets();
std::vector<Target> machine_targets();
std::vector<Target> cache_targets();
std::vector<Target> all_targets();

/// Whether the parser takes `input`.
bool accepts(const Target& target, std::string_view input);

/// Refuses the input unless `parsed`, for a parser that reports failure by its result.
void expect_parsed(bool parsed);

/// It is a fault if `holds` gives false, or throws even an `Error`.
void check_law(const char* law, const std::function<bool()>& holds);

/// Writes `bytes` to a file in a folder of this process, for a parser that takes a path. `name` may have folders.
fs::path as_file(const fs::path& name, std::string_view bytes);

}  // namespace cswbuild::fuzz
