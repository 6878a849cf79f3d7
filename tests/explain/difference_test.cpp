#include "explain/difference.h"

#include <gmock/gmock.h>

namespace cswbuild::explain {
namespace {

using imagebuild::Inventory;
using testing::ElementsAre;
using testing::IsEmpty;
using enum Change::Kind;

Inventory holding(imagebuild::InventoryPackage package) { return {.packages = {{"a", std::move(package)}}}; }

Change::Kind kind_between(const std::string& before, const std::string& after) {
  return compare_inventories(holding({.version = before}), holding({.version = after})).at(0).kind;
}

/// An inventory as images carried it before packages had hashes.
Inventory first_release() {
  const std::string label = R"({"base":"host","base_layers":0,"layers":[{"name":"a","packages":["a"]}],)"
                            R"("packages":{"a":{"license":"MIT","modified":{"a.py":"00"},"needs":[],"version":"1"}},)"
                            R"("python":"3.11"})";
  return Inventory::parse(label);
}

TEST(Difference, VersionsAreOrderedAsPythonOrdersThem) {
  EXPECT_EQ(kind_between("1.9", "1.10"), upgraded);
  EXPECT_EQ(kind_between("2.0", "2.0rc1"), downgraded);
  EXPECT_EQ(kind_between("1.0", "1.0.0"), changed);
  EXPECT_EQ(kind_between("1.0", "nightly"), changed);
}

TEST(Difference, AnUpgradeThatLosesAnEditSaysSo) {
  EXPECT_THAT(compare_inventories(holding({.version = "1", .modified = {{"a.py", "00"}}}), holding({.version = "2"})),
              ElementsAre(Change{upgraded, "a", "1", "2"}, Change{.kind = restored, .subject = "a", .file = "a.py"}));
}

TEST(Difference, SourcesThatAreTooManyToListStillDiffer) {
  const Inventory few = holding({.hash = "01", .sources = imagebuild::FileHashes{{"a.py", "00"}}});
  EXPECT_THAT(compare_inventories(few, holding({.hash = "02"})),
              ElementsAre(Change{changed, "a", "sha256:01", "sha256:02"}));
}

TEST(Difference, WhatAnOlderImageDoesNotTellIsNoChange) {
  Inventory newer = first_release();
  newer.packages.at("a").hash = "01";
  newer.packages.at("a").sources = newer.unowned = imagebuild::FileHashes{{"b.py", "00"}};
  EXPECT_THAT(compare_inventories(first_release(), newer), IsEmpty());
  newer.packages.at("a").modified.at("a.py") = "11";
  EXPECT_THAT(compare_inventories(first_release(), newer),
              ElementsAre(Change{.kind = edited, .subject = "a", .file = "a.py"}));
}

TEST(Difference, WordsNameWhatIsNoPackageByItsKind) {
  EXPECT_EQ(change_in_words({.kind = file_added, .subject = "a", .file = "b.py"}), "`a` file added (`b.py`)");
  EXPECT_EQ(change_in_words({upgraded, "a", "1", "2"}), "`a` upgraded from 1 to 2");
  EXPECT_EQ(change_in_words({.kind = added, .subject = "(variable)", .file = "TZ"}), "variable `TZ` added");
  EXPECT_EQ(change_in_words({.kind = file_removed, .subject = "(unowned)", .file = "b.py"}), "file `b.py` removed");
  EXPECT_EQ(change_in_words({changed, "(python)", "3.10", "3.11"}), "python changed from 3.10 to 3.11");
}

TEST(Difference, AnyFileNameSurvivesAsText) {
  const Inventory written{.unowned = imagebuild::FileHashes{{"top", "1"}, {"a b/\xff%41", "2"}, {"a b/c/d", "3"}}};
  EXPECT_EQ(Inventory::parse(written.serialise()).unowned, written.unowned);
}

}  // namespace
}  // namespace cswbuild::explain
