#include <gtest/gtest.h>

#include <algorithm>

#include "support/fs/file.h"
#include "targets.h"

namespace cswbuild::fuzz {
namespace {

fs::path inputs_folder(const char* kind) { return fs::path(CSWBUILD_FUZZ_DIR) / kind; }

std::vector<std::string> kept_inputs(const char* kind, const Target& target) {
  std::vector<std::string> inputs;
  std::error_code absent;
  for (const auto& file : fs::directory_iterator(inputs_folder(kind) / target.name, absent)) {
    inputs.push_back(read_file(file.path(), MiB));
  }
  return inputs;
}

TEST(Fuzz, EachTargetTakesItsSeedsAndSurvivesTheirTruncation) {
  for (const Target& target : all_targets()) {
    SCOPED_TRACE(target.name);
    auto seeds = kept_inputs("seeds", target);
    seeds.insert(seeds.end(), target.seeds.begin(), target.seeds.end());
    EXPECT_FALSE(seeds.empty());
    for (const std::string& seed : seeds) {
      EXPECT_NO_THROW(target.parse(seed));
      for (std::size_t size = 0; size < seed.size(); size += 1 + seed.size() / 50) {
        EXPECT_NO_THROW(accepts(target, seed.substr(0, size))) << size;
      }
    }
  }
}

TEST(Fuzz, FindingsStayFixed) {
  const auto targets = all_targets();
  for (const auto& folder : fs::directory_iterator(inputs_folder("findings"))) {
    const auto target = std::ranges::find(targets, folder.path().filename().string(), &Target::name);
    ASSERT_NE(target, targets.end()) << folder.path();
    for (const std::string& input : kept_inputs("findings", *target)) {
      EXPECT_NO_THROW(accepts(*target, input)) << target->name << ": " << testing::PrintToString(input);
    }
  }
}

}  // namespace
}  // namespace cswbuild::fuzz
