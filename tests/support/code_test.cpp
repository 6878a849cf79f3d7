#include "support/code.h"

#include <gmock/gmock.h>

#include <map>

#include "support/fs/file.h"
#include "support/text/text.h"

namespace cswbuild {
namespace {

TEST(Codes, TheManualHasEachWithItsLevelAndNoOther) {
  const std::string page = read_file(CSWBUILD_SOURCE_DIR "/docs/findings.md", MiB);
  std::multimap<std::string, std::string> documented;
  std::string level;
  for (const std::string_view line : lines(page)) {
    if (line.starts_with("## ")) {
      level = to_lower(line.substr(3, line.size() - 4));
    } else if (line.starts_with("- `")) {
      documented.emplace(split(line, "`").at(1), level);
    }
  }
  std::multimap<std::string, std::string> known;
  for (const CodeFacts& code : all_codes()) {
    if (code.use != CodeFacts::Use::inner) {
      known.emplace(code.name, std::array{"note", "warning", "error"}.at(static_cast<std::size_t>(code.level)));
    }
    EXPECT_EQ(find_code(code.name), code.code);
    EXPECT_TRUE(code.use != CodeFacts::Use::allowable || code.level == Level::error) << code.name;
  }
  EXPECT_THAT(documented, testing::ContainerEq(known));
}

}  // namespace
}  // namespace cswbuild
