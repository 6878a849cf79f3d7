// Files whose meaning depends on the tree around them: a venv or a snapshot.

#include <algorithm>

#include "contents/prefix.h"
#include "export/dir/manifest.h"
#include "export/dir/python_path.h"
#include "export/dir/read_ahead.h"
#include "export/dir/record.h"
#include "scanner/environment.h"
#include "support/held.h"
#include "support/text/text.h"
#include "targets.h"

namespace cswbuild::fuzz {
namespace {

/// Scans a venv that has the package `a`, and `files` in its site folder.
scanner::Environment scan_venv(const fs::path& name,
                               const std::vector<std::pair<const char*, std::string_view>>& files) {
  const fs::path site = name / "lib/python3.11/site-packages";
  as_file(site / "a/__init__.py", "");
  for (const auto& [path, bytes] : files) {
    as_file(site / path, bytes);
  }
  Memo memo;
  scanner::Environment environment =
      scanner::scan(as_file(name / "pyvenv.cfg", "home = /absent\nversion = 3.11.2\n").parent_path(), memo, 1);
  for (const scanner::Distribution& distribution : environment.distributions) {
    check_law("an owned file is one of the venv's", [&] {
      return std::ranges::all_of(distribution.files,
                                 [&](const auto& owned) { return owned.index < environment.files.size(); });
    });
  }
  return environment;
}

bool owns_package(const scanner::Environment& environment) {
  return std::ranges::none_of(environment.unowned, [&](std::size_t index) {
    return environment.files[index].path.ends_with("/a/__init__.py");
  });
}

constexpr std::string_view plain_metadata = "Name: a\nVersion: 1\n";

void fuzz_record_paths(std::string_view input) {
  expect_parsed(owns_package(
      scan_venv("recorded", {{"a-1.dist-info/METADATA", plain_metadata}, {"a-1.dist-info/RECORD", input}})));
}

void fuzz_egg_files(std::string_view input) {
  expect_parsed(owns_package(scan_venv("eggs", {{"a-1.egg-info/PKG-INFO", plain_metadata},
                                                {"a-1.egg-info/installed-files.txt", input},
                                                {"b-1.egg-info/PKG-INFO", "Name: b\nVersion: 1\n"},
                                                {"b-1.egg-info/top_level.txt", input},
                                                {"c-1.egg/EGG-INFO/PKG-INFO", "Name: c\nVersion: 1\n"},
                                                {"easy-install.pth", input}})));
}

/// The input is a `.pth` file, and the finder `f` that it may import.
void fuzz_path_file(std::string_view input) {
  const auto entry = [](std::string_view path, std::string_view bytes) {
    return Entry::bytes(contents::under_prefix(path), std::string(bytes));
  };
  const Entries entries{entry("site/a.pth", input), entry("site/f.py", input), entry("src/a/__init__.py", ""),
                        entry("src/b.py", "")};
  Memo memo;
  const exports::PythonPath path = exports::plan_python_path(entries, {"site"}, {}, memo);
  for (const Entry& made : path.entries) {
    check_law("a link stays in the prefix", [&] { return !contents::without_prefix(made.path).empty(); });
  }
  expect_parsed(path.entries.size() > 1);
}

void fuzz_read_ahead(std::string_view input) {
  const std::string merged = exports::merge_read_ahead(input, input);
  check_law("it reads back", [&] { return exports::merge_read_ahead(merged, "") == merged; });
}

void fuzz_snapshot_manifest(std::string_view input) {
  const auto read = [](std::string_view text) {
    return exports::read_manifest(as_file(exports::manifest_name, text).parent_path());
  };
  const auto manifest = read(input);
  expect_parsed(manifest.has_value());
  const std::string text = exports::manifest_text(held(manifest));
  check_law("it reads back", [&] { return exports::manifest_text(held(read(text))) == text; });
}

void fuzz_snapshot_record(std::string_view input) {
  const auto record = exports::SnapshotRecord::parse(input);
  check_law("no path leads out of the snapshot", [&] {
    return std::ranges::none_of(
        record.python_paths, [](const std::string& path) { return path.starts_with('/') || path.starts_with(".."); });
  });
  check_law("it reads back",
            [&] { return exports::SnapshotRecord::parse(record.serialise()).placements == record.placements; });
}

}  // namespace

std::vector<Target> tree_targets() {
  const exports::SnapshotRecord record{.layout = {{3, 11}, "", "lib/site", {"lib/site"}},
                                       .python_paths = {"cswbuild-startup", "lib/site"},
                                       .placements = {{"/data/a", "added/files/data/a"}},
                                       .inventory = imagebuild::Inventory{.python = "3.11", .base = "none"}};
  return {
      {"record-paths", fuzz_record_paths, {"./a//__init__.py,,\n../../../bin/b,,\n/c,,\na/,,\na-1.data/d,,\n"}},
      {"egg-files", fuzz_egg_files, {"../a/__init__.py\nPKG-INFO\n", "a\n./c-1.egg\n"}},
      {"path-file",
       fuzz_path_file,
       {"../src\nimport f; f.install()\n# {'a': '/opt/cswbuild/src/a', \"c.b\": \"/opt/cswbuild/src/b\"}\n"}},
      {"read-ahead", fuzz_read_ahead, {"cswbuild-read-ahead 1\ntorch 9 0-4,8-9 lib/a b.so\n"}},
      {"snapshot-manifest", fuzz_snapshot_manifest, {"cswbuild-manifest 1 2\n00ff 3 a/b%20c\nlink 0 d\n"}},
      {"snapshot-record", fuzz_snapshot_record, {record.serialise()}},
  };
}

}  // namespace cswbuild::fuzz
