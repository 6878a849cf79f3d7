#include <set>

#include "base/host/layers.h"
#include "base/host/trust_roots.h"
#include "elf_file.h"
#include "scratch.h"
#include "support/fs/path.h"
#include "support/held.h"

namespace cswbuild::base {
namespace {

/// A Python under a home folder. Its program is this machine's `env`, so the system's libraries are real.
class HomePython : public testing::Test {
 protected:
  HomePython() {
    scratch.write("py/bin/python3.11", read_file("/usr/bin/env", GiB));
    scratch.write("py/lib/python3.11/os.py", "");
  }

  std::string library(const std::vector<std::pair<int, std::string>>& tags = {}) const {
    return elf_file(tags, held(elf::parse_elf(read_file(interpreter.executable, GiB))).machine);
  }

  /// "layer:path on this machine" or "layer:link target", by the path in the image.
  std::map<std::string, std::string> build(Entries venv = {}) {
    std::map<std::string, std::string> files;
    std::set<std::string, std::less<>> links;
    const contents::Contents contents{.bundles = {{.entries = std::move(venv)}}};
    for (const HostLayer& layer : host_base_layers(interpreter, built_in, contents, memo, 1)) {
      EXPECT_TRUE(std::ranges::is_sorted(layer.entries, {}, &Entry::path));
      EXPECT_FALSE(layer.entries.empty());
      for (const Entry& entry : layer.entries) {
        const std::string source = replace_all(entry.host_path() + entry.link_target(), scratch.path().native(), "~");
        EXPECT_TRUE(files.emplace(entry.path, layer.name + ":" + source).second) << entry.path;
        for (std::string_view above = parent_of(entry.path); !above.empty(); above = parent_of(above)) {
          EXPECT_FALSE(links.contains(above)) << entry.path;
        }
        if (entry.kind == FileKind::symlink) {
          links.insert(entry.path);
        }
      }
    }
    return files;
  }

  std::string by_soname(const std::string& name) {
    return host_base_facts(interpreter, memo).libraries.folders.at(0).substr(1) + "/" + name;
  }

  Scratch scratch;
  Memo memo;
  BuiltInPaths built_in;
  scanner::Interpreter interpreter{.executable = scratch / "py/bin/python3.11",
                                   .prefix = scratch / "py",
                                   .stdlib = scratch / "py/lib/python3.11",
                                   .extension_folder = scratch / "py/lib/python3.11/lib-dynload",
                                   .target = {.python = {3, 11}}};
};

TEST_F(HomePython, MovesToUsrLocal) {
  auto files = build();
  EXPECT_EQ(files["usr/local/bin/python3.11"], "python:~/py/bin/python3.11");
  EXPECT_EQ(files["usr/local/bin/python"], "python:python3.11");
  // Python reads links as text, so a relative one would mislead it when it is started as `/bin/python3`.
  EXPECT_EQ(files["usr/bin/python3"], "python:/usr/local/bin/python3.11");
  EXPECT_THAT(files[by_soname("libc.so.6")], testing::StartsWith("python:/"));
  EXPECT_THAT(files[by_soname("libgcc_s.so.1")], testing::StartsWith("python:/"));
  const contents::BasePython python = held(host_base_facts(interpreter, memo).python);
  EXPECT_EQ(python.executable, "/usr/local/bin/python3.11");
  EXPECT_EQ(python.site_folder, "/usr/local/lib/python3.11/site-packages");
}

TEST_F(HomePython, TakesTheStandardLibraryAloneAndFollowsItsLinks) {
  for (const std::string name : {"site-packages/a.py", "test/a.py", "ctypes/test/a.py", "config-3.11/libpython.a",
                                 "idlelib/a.py", "__pycache__/os.pyc"}) {
    scratch.write("py/lib/python3.11/" + name, "");
  }
  fs::create_symlink(scratch.write("etc/custom.py", ""), interpreter.stdlib / "sitecustomize.py");
  fs::create_symlink(scratch / "etc", interpreter.stdlib / "folder");
  fs::create_symlink("..", interpreter.stdlib / "up");
  fs::create_symlink("nowhere", interpreter.stdlib / "broken.py");
  std::vector<std::string> stdlib;
  for (const auto& [path, source] : build()) {
    if (const auto inside = relative_to(path, "usr/local/lib/python3.11")) {
      stdlib.emplace_back(*inside);
    }
  }
  EXPECT_THAT(stdlib, testing::ElementsAre("folder/custom.py", "os.py", "sitecustomize.py"));
}

TEST_F(HomePython, OnlyLibrariesFoundByOriginKeepTheirPlace) {
  const std::string lib = scratch / "py/lib";
  scratch.write("py/lib/python3.11/lib-dynload/a.so", library({{DT_NEEDED, "liba.so"}, {DT_RUNPATH, "$ORIGIN/../.."}}));
  scratch.write("py/lib/python3.11/lib-dynload/b.so", library({{DT_NEEDED, "libb.so"}, {DT_RUNPATH, lib}}));
  scratch.write("py/lib/liba.so", library());
  scratch.write("py/lib/libb.so", library({{DT_NEEDED, "libd.so"}, {DT_RUNPATH, "$ORIGIN"}}));
  scratch.write("py/lib/libd.so", library());
  auto files = build();
  EXPECT_EQ(files["usr/local/lib/liba.so"], "python:~/py/lib/liba.so");
  EXPECT_EQ(files[by_soname("libb.so")], "python:~/py/lib/libb.so");
  EXPECT_EQ(files[by_soname("libd.so")], "python:~/py/lib/libd.so");
}

TEST_F(HomePython, TheSecondLayerHasWhatOnlyTheVenvNeeds) {
  std::vector<std::pair<int, std::string>> tags = {{DT_RPATH, "$ORIGIN/libs"}};
  for (const std::string name : {"libmpi.so.4", "libcudart.so.12", "libcuda.so.1", "libnvidia-ml.so.1", "libown.so"}) {
    scratch.write("module/" + name, library());
    tags.emplace_back(DT_NEEDED, name);
  }
  tags.insert(tags.end(), {{DT_NEEDED, "libabsent.so"}, {DT_NEEDED, "libc.so.6"}, {DT_NEEDED, "libnn.so"}});
  const fs::path shipped = scratch.write("venv/libnn.so", library());
  const ScopedVariable path("LD_LIBRARY_PATH", (scratch / "module:").native() + (scratch / "venv").native());
  auto files =
      build({Entry::bytes("opt/cswbuild/e.so", library(tags)), Entry::bytes("opt/cswbuild/libs/libown.so", library()),
             Entry::file("opt/cswbuild/nn/libnn.so", shipped, held(stat_path(shipped)))});
  std::erase_if(files, [](const auto& file) { return file.second.starts_with("python:"); });
  EXPECT_EQ(files, (decltype(files){{by_soname("libmpi.so.4"), "libraries:~/module/libmpi.so.4"},
                                    {by_soname("libcudart.so.12"), "libraries:~/module/libcudart.so.12"},
                                    {by_soname("libnn.so"), "libraries:/opt/cswbuild/nn/libnn.so"}}));
}

TEST_F(HomePython, ItsOwnTimeZonesAreWhereItLooksForThem) {
  scratch.write("py/zones/Mars/Olympus", "TZif");
  scratch.write("py/zones/localtime", "TZif");
  built_in.zone_folders = {scratch / "py/absent", scratch / "py/zones", "/usr/share/zoneinfo"};
  auto files = build();
  std::erase_if(files,
                [](const auto& file) { return !contains(file.first, "zone") && !contains(file.first, "absent"); });
  EXPECT_EQ(files, (decltype(files){{"usr/share/zoneinfo/Mars/Olympus", "python:~/py/zones/Mars/Olympus"},
                                    {(scratch / "py/zones").relative_path(), "python:/usr/share/zoneinfo"}}));
}

TEST_F(HomePython, OnlyWholeCertificatesThatOpenSslTrustsAreBundled) {
  const auto pem = [](const std::string& label, const std::string& body) {
    return "-----BEGIN " + label + "-----\n" + body + "\n-----END " + label + "-----\n";
  };
  const std::string first = pem("CERTIFICATE", "AAAA");
  const std::string second = pem("TRUSTED CERTIFICATE", "BBBB");
  const std::string key = pem("PRIVATE KEY", "KKKK");
  built_in = {.ca_file = scratch / "ssl/cert.pem", .ca_folder = scratch / "ssl/certs"};
  EXPECT_FALSE(trust_bundle("bundle", built_in));

  scratch.write("ssl/cert.pem", "# A name\n" + replace_all(first, "\n", "\r\n") + key);
  scratch.write("ssl/certs/0a1b2c3d.0", key + second + first);
  scratch.write("ssl/certs/0a1b2c3d.1", "-----BEGIN CERTIFICATE-----\nCUT\n" + key + "-----END CERTIFICATE-----\n");
  scratch.write("ssl/certs/server.pem", pem("CERTIFICATE", "CCCC"));
  const Entry bundle = held(trust_bundle("bundle", built_in));
  EXPECT_EQ(read_all(*bundle.open(), MiB, "bundle"), first + second);
  EXPECT_EQ(build()[(scratch / "ssl/cert.pem").relative_path()], "python:/etc/ssl/certs/ca-certificates.crt");

  scratch.write("ssl/certs/0a1b2c3d.0", first);
  EXPECT_NE(held(trust_bundle("bundle", built_in)).fingerprint, bundle.fingerprint);
}

TEST_F(HomePython, AScriptMakesNoBase) {
  scratch.write("py/bin/python3.11", "#!/bin/sh\n");
  EXPECT_THAT(error_of([&] { build(); }).hint(), testing::HasSubstr("`--base`"));
}

}  // namespace
}  // namespace cswbuild::base
