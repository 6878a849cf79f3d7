#include "explain/spdx.h"

#include <gmock/gmock.h>

namespace cswbuild::explain {
namespace {

TEST(Spdx, Expressions) {
  for (const char* text :
       {"MIT", "GPL-2.0+", "LicenseRef-Own", "(MIT OR 0BSD)AND((Zlib))", "Apache-2.0 WITH LLVM-exception OR MIT"}) {
    EXPECT_TRUE(is_spdx_expression(text)) << text;
  }
}

TEST(Spdx, OtherText) {
  for (const char* text : {"", "not spdx", "MIT OR", "OR", "MIT or 0BSD", "MIT/X11", "MIT, Zlib", "(MIT", "MIT)", "()",
                           "+", "(MIT) WITH X", "MIT WITH X WITH Y", "MIT WITH"}) {
    EXPECT_FALSE(is_spdx_expression(text)) << text;
  }
}

}  // namespace
}  // namespace cswbuild::explain
