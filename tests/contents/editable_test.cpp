#include <gtest/gtest.h>

#include <random>

#include "contents/editable/git.h"
#include "contents/secrets.h"

namespace cswbuild::contents {
namespace {

TEST(GitIndex, DamageIsAnErrorOrAShortList) {
  const std::string whole = std::string("DIRC\0\0\0\2\0\0\0\1", 12) + std::string(62, '\0') + std::string("a\0", 2);
  EXPECT_EQ(parse_git_index(whole, 20), std::vector<std::string>{"a"});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(parse_git_index(whole.substr(0, size), 20), Error);
  }
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = whole;
    damaged[7] = static_cast<char>(2 + random() % 3);
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      EXPECT_LE(parse_git_index(damaged, 20).size(), 1U);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::malformed);
    }
  }
}

TEST(Secrets, AKeyNeedsABodyAndAModuleIsNoKey) {
  EXPECT_TRUE(holds_private_key("-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n" + std::string(64, 'A')));
  EXPECT_FALSE(holds_private_key("It starts with -----BEGIN PRIVATE KEY----- and so on."));
  EXPECT_TRUE(has_secret_name("a/.ssh/config"));
  EXPECT_FALSE(has_secret_name("a/id_rsa_parser.py"));
}

}  // namespace
}  // namespace cswbuild::contents
