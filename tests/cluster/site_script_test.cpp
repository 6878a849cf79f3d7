#include "cluster/site/site_script.h"

#include <gmock/gmock.h>

#include <random>

#include "support/shell.h"

namespace cswbuild::cluster {
namespace {

TEST(SiteScript, ReadsTheValuesAtTheTop) {
  Findings findings;
  const AdminDefaults site = parse_site_script(R"(#!/bin/bash
usage() {
  GRES_NODE=inside
}
TOP=/opt/'a b'
export SINGULARITY_IMAGE="${TOP}/\$x.sif"  # the image
MOUNT_DIRS=$TOP,/c
MOUNT_DIRS+=,/d
#GRES_NODE=old
GRES_NODE=
DEF_NODES=${NO_SUCH_VARIABLE:-2};
if true; then
DEF_NODES=3
fi
)",
                                               "f", findings);
  EXPECT_EQ(site.text("SINGULARITY_IMAGE"), "/opt/a b/$x.sif");
  EXPECT_THAT(site.mount_dirs(), testing::ElementsAre("/opt/a b", "/c", "/d"));
  EXPECT_EQ(site.text("DEF_NODES"), "2");
  EXPECT_EQ(site.values.size(), 3);
  EXPECT_TRUE(findings.empty());
}

TEST(SiteScript, WarnsOfWhatNeedsAShell) {
  for (const std::string value : {"$(hostname)", "`hostname`", "'open", "a b", "(a)", "a\\", "${A%b}", "$A", "$1"}) {
    Findings findings;
    EXPECT_TRUE(parse_site_script("A=$(b)\nGRES_NODE=" + value, "f", findings).values.empty()) << value;
    EXPECT_EQ(findings.size(), 1) << value;
  }
}

TEST(SiteScript, LimitsHowValuesGrow) {
  std::string text = "GRES_NODE=a\n";
  for (int i = 0; i < 64; ++i) {
    text += "GRES_NODE=$GRES_NODE$GRES_NODE\n";
  }
  Findings findings;
  EXPECT_TRUE(parse_site_script(text, "f", findings).values.empty());
}

TEST(Shell, QuotesOnlyWhatNeedsIt) {
  EXPECT_EQ(shell_line({"a=b", "--c=/d~e,f:g", "", "~", "h=~", "it's"}),
            R"('a=b' --c=/d~e,f:g '' '~' 'h=~' 'it'\''s')");
}

TEST(SiteScript, ReadsAQuotedWordBack) {
  constexpr std::string_view alphabet = "a/ '\"\\$`#;~=({";
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string word(1 + (random() % 8), ' ');
    std::ranges::generate(word, [&] { return alphabet[random() % alphabet.size()]; });
    Findings findings;
    EXPECT_EQ(parse_site_script("GRES_NODE=" + shell_line({word}), "f", findings).text("GRES_NODE"), word);
  }
}

}  // namespace
}  // namespace cswbuild::cluster
