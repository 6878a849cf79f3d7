#include "export/root_folder.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "base/unknown.h"
#include "contents/entries.h"
#include "contents/select.h"
#include "export/root/kept.h"
#include "export/root/mounts.h"
#include "registry/open.h"
#include "support/cache/cache_size.h"
#include "support/process.h"
#include "venv.h"

namespace cswbuild::exports {
namespace {

using testing::ElementsAre;
using testing::Key;
using testing::Pair;

std::string printed_by(const Command& command) {
  const Process::Result result = run(command);
  EXPECT_EQ(result.status, 0) << result.errors;
  return result.output;
}

/// Files of this machine, which ship under `image`.
class Mounts : public testing::Test {
 protected:
  void ship(const std::string& name, std::size_t size = 10) {
    const fs::path file = here.write(name, std::string(size, 'x'));
    entries.push_back(Entry::file("image/" + name, file, held(stat_file(file))));
  }

  /// Enough files for a mount to pay.
  void ship_package(const std::string& folder) {
    for (int number = 0; number < 10; ++number) {
      ship(fmt::format("{}/module{}.py", folder, number));
    }
  }

  MountPlan plan(const std::vector<std::string>& reserved = {}) {
    entries.push_back(Entry::bytes("image/made", ""));
    contents::sort_without_repeats(entries);
    return plan_mounts(entries, reserved, 2);
  }

  Scratch here;
  Entries entries;
};

TEST_F(Mounts, AFolderWithTheSameFilesIsOneMount) {
  ship_package("one");
  ship_package("one/inner");
  here.write("one/inner/__pycache__/module0.pyc", "");
  fs::create_directories(here / "one/links/empty");
  fs::create_symlink("../module0.py", here / "one/links/first");
  append(entries,
         {Entry::directory("image/one/links/empty"), Entry::symlink("image/one/links/first", "../module0.py")});
  const MountPlan planned = plan();
  EXPECT_THAT(planned.mounted, ElementsAre(Pair("/image/one", (here / "one").native())));
  ASSERT_EQ(planned.written.size(), 2);
  EXPECT_EQ(planned.written.back().path, "image/one");
  EXPECT_EQ(planned.written.back().kind, FileKind::directory);
}

TEST_F(Mounts, AnyDifferenceHasItsFolderAndThoseAboveWritten) {
  for (const std::string name :
       {"withheld", "ignored", "replaced", "gained", "followed", "relinked", "runs", "moved"}) {
    ship_package(name);
    ship_package(name + "/deep");
    ship_package(name + "/same");
  }
  here.write("withheld/deep/.netrc", "password");
  here.write("ignored/deep/logs/today", "");
  here.write("replaced/deep/libgpu.so", "whole");
  entries.push_back(Entry::bytes("image/replaced/deep/libgpu.so", "stand-in"));
  entries.push_back(Entry::bytes("image/gained/deep/new.py", ""));
  const fs::path outside = here.write("outside", "");
  fs::create_symlink(outside, here / "followed/deep/link");
  entries.push_back(Entry::file("image/followed/deep/link", here / "followed/deep/link", held(stat_file(outside))));
  fs::create_symlink(outside, here / "relinked/deep/link");
  entries.push_back(Entry::symlink("image/relinked/deep/link", "/image/outside"));
  ship("runs/deep/tool");
  entries.back().mode = 0755;
  here.write("moved/deep/outside", "another");
  entries.push_back(Entry::file("image/moved/deep/outside", outside, held(stat_file(outside))));

  const MountPlan planned = plan();
  EXPECT_THAT(planned.mounted, testing::SizeIs(8));
  EXPECT_THAT(planned.mounted, testing::Each(Key(testing::EndsWith("/same"))));
}

TEST_F(Mounts, TheRuntimesOwnMountsStayInSight) {
  for (const std::string name : {"above", "above/data", "at", "beneath/inner", "free", "odd:name"}) {
    ship_package(name);
  }
  EXPECT_THAT(plan({"image/above/data", "image/at", "image/beneath"}).mounted, ElementsAre(Key("/image/free")));
}

TEST_F(Mounts, TheCostliestAreMountedUpToALimit) {
  here.write("unshipped", "");
  for (std::size_t number = 0; number <= most_root_mounts; ++number) {
    const fs::path file = here.write(fmt::format("table{}", number), "");
    fs::resize_file(file, MiB + number);
    entries.push_back(Entry::file("image/" + file.filename().native(), file, held(stat_file(file))));
  }
  const MountPlan planned = plan();
  EXPECT_EQ(planned.mounted.size(), most_root_mounts);
  EXPECT_FALSE(planned.mounted.contains("/image/table0"));
  EXPECT_EQ(total_size(planned.written), MiB);
}

/// A base of one layer.
class KeptFiles : public testing::Test {
 protected:
  KeptFiles() {
    scratch.write("root/usr/lib/libone.so", std::string(MiB, '1'));
    fs::create_symlink("usr/lib", scratch / "root/lib");
    const std::string tar = printed_by({"tar", "-c", "-C", scratch / "root", "usr", "lib"});
    const registry::Descriptor layer{.digest = registry::Digest::of(tar), .size = tar.size()};
    blob = scratch.write("base/blobs/sha256/" + layer.digest.hex(), tar);
    scratch.write("base/oci-layout", R"({"imageLayoutVersion": "1.0.0"})");
    scratch.write("base/index.json", R"({"schemaVersion": 2, "manifests": []})");
    base.image.emplace();
    base.image->store = registry::open_store({.kind = registry::Location::Kind::layout, .path = scratch / "base"}, {});
    base.image->manifest.layers = {layer};
  }

  fs::path kept_library() {
    const Entries entries = kept_base_entries(base, std::nullopt, workspace);
    EXPECT_EQ(entries.size(), 2);
    EXPECT_EQ(entries.front().link_target(), "usr/lib");
    return entries.back().host_path();
  }

  Scratch scratch;
  Cache cache{scratch / "cache"};
  Memo memo;
  Progress progress;
  Workspace workspace{cache, memo, progress};
  base::Base base;
  fs::path blob;
};

TEST_F(KeptFiles, ABaseIsUnpackedOnce) {
  const fs::path library = kept_library();
  fs::remove(blob);
  EXPECT_EQ(kept_library(), library);
}

TEST_F(KeptFiles, ABaseIsUnpackedAgainIfItLosesAFile) {
  fs::remove(kept_library());
  EXPECT_EQ(fs::file_size(kept_library()), MiB);
}

TEST_F(KeptFiles, ABaseCountsTowardsTheCachesLimitAndGoesLastAndWhole) {
  const fs::path library = kept_library();
  cache.put("others-v1", "newer", std::string(2 * MiB, 'n'));
  EXPECT_EQ(shrink_cache(cache.root(), 3 * MiB).files, 1);
  EXPECT_TRUE(fs::exists(library));
  EXPECT_EQ(shrink_cache(cache.root(), MiB - 1).files, 1);
  EXPECT_THAT(names_in(cache.root() / "rehearsal-files-v1"), ElementsAre(cache_section_marker));
}

TEST_F(KeptFiles, ALargeFileIsMadeOnce) {
  int openings = 0;
  Entry made = Entry::bytes("lib/libcut.so", std::string(2 * MiB, 'c'), 0755);
  made.source = [&openings, open = std::get<Opener>(made.source)] {
    ++openings;
    return open();
  };
  for (int rehearsal = 0; rehearsal < 2; ++rehearsal) {
    Entries entries{made};
    keep_large_files(entries, workspace);
    EXPECT_EQ(entries.front().mode, 0755);
    EXPECT_EQ(fs::file_size(plan_mounts(entries, {}, 1).mounted.at("/lib/libcut.so")), 2 * MiB);
  }
  EXPECT_EQ(openings, 1);
}

TEST(RootFolder, ASnapshotRunsOnAPythonThatHasNothingElse) {
  HandmadeVenv venv;
  printed_by({"/usr/bin/python3.11", "-m", "venv", "--without-pip", venv.path()});
  venv.install("words-1.0", {{"words/__init__.py", "WORD = 'installed'\n"}, {"words/table", std::string(MiB, 't')}});
  venv.install("later-1.0", {{"later.pth", "later\n"}, {"later/words.py", "WORD = 'hidden'\n"}});
  const Scratch scratch;
  Cache cache(scratch / "cache");
  Memo memo;
  Progress progress;
  Workspace workspace{cache, memo, progress};
  const scanner::Environment environment = venv.scan();
  const scanner::Interpreter interpreter = scanner::probe_interpreter(environment, memo);
  imagebuild::Draft draft{.base = base::unknown_base(interpreter, memo)};
  draft.bundles = contents::select_contents(environment, held(draft.base.facts.python), memo, 1).bundles;
  draft.bundles.push_back(
      {.kind = contents::Bundle::Kind::added_files,
       .entries = {Entry::directory("lib/vocabulary"), Entry::bytes("lib/vocabulary/a", "placed")}});
  draft.additions = {{.kind = contents::Addition::Kind::variable, .name = "ADDED", .value = "set"}};

  const RootFolderOptions options{.path = scratch / "root", .is_snapshot = true};
  make_directories(options.path);
  const RootFolder root = write_root_folder(options, draft, environment, interpreter, workspace);
  EXPECT_THAT(root.mounted, testing::Contains(Key(testing::EndsWith("/site-packages/words"))));
  EXPECT_THAT(root.variables, ElementsAre(testing::StartsWith("PATH=/usr/local/sbin:")));

  Command command{"bwrap", "--unshare-all", "--ro-bind", options.path, "/", "--proc", "/proc", "--tmpfs", "/tmp"};
  for (const auto& [place, source] : root.mounted) {
    append(command, {"--ro-bind", source, place});
  }
  append(command, {"--clearenv", "--setenv", "PYTHONPATH", fmt::format("{}", fmt::join(root.python_paths, ":"))});
  append(command, {root.python, "-c", R"(
import ctypes.util, os, shutil, sqlite3, ssl, sys, words
ctypes.CDLL(ctypes.util.find_library("stdc++"))
print(sys.prefix, os.path.realpath(words.__path__[0]), words.WORD, os.environ["ADDED"], open("/lib/vocabulary/a").read())
print(os.path.exists("/opt"), os.path.exists("/usr/local/lib"), shutil.which("cat"), shutil.which("env")))"});
  EXPECT_EQ(printed_by(command),
            "/cswbuild-dir/snapshots/rehearsed /cswbuild-dir/parts/rehearsed/lib/python3.11/site-packages/words "
            "installed set placed\nFalse False None /bin/env\n");
}

}  // namespace
}  // namespace cswbuild::exports
