// libFuzzer's entry points. `FUZZ_TARGET` names the parser; without it, the names are printed.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "support/text/text.h"
#include "targets.h"

namespace {

using namespace cswbuild;

fuzz::Target choose_target() {
  const auto targets = fuzz::all_targets();
  const auto name = environment_variable("FUZZ_TARGET");
  const auto found = std::ranges::find(targets, name.value_or(""), &fuzz::Target::name);
  if (found == targets.end()) {
    for (const auto& target : targets) {
      std::puts(target.name.c_str());
    }
    std::fflush(stdout);
    std::_Exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  return *found;
}

const fuzz::Target& chosen_target() {
  static const fuzz::Target target = choose_target();
  return target;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names these.

/// Writes the target's seeds to the folder `FUZZ_CORPUS`.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const auto& seeds = chosen_target().seeds;
  if (const auto corpus = environment_variable("FUZZ_CORPUS")) {
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      std::ofstream(*corpus + "/seed-" + std::to_string(i), std::ios::binary) << seeds[i];
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::accepts(chosen_target(), {reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)
