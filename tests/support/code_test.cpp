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
  for (const std::string_view line : lines(page)) {
    if (line.starts_with("| `")) {
      const auto cells = split(line, "|");
      documented.emplace(trim(cells.at(0), " `"), split(cells.at(1), " ,").at(0));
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
