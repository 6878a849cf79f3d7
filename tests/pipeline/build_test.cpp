#include "pipeline/build.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "elf_file.h"
#include "support/process.h"
#include "venv.h"

namespace cswbuild::pipeline {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

struct RecordingObserver : Observer {
  void begin(std::string_view stage) override { stages.emplace_back(stage); }
  void learn(const Account& account) override {
    append(findings, account.findings);
    for (const Package& package : account.packages.value_or(std::vector<Package>())) {
      packages[package.name] = package;
    }
  }

  std::vector<std::string> stages;
  Findings findings;
  std::map<std::string, Package> packages;
};

std::string output_of(const Command& command) {
  const Process::Result result = run(command);
  EXPECT_EQ(result.status, 0) << result.errors;
  return result.output;
}

/// A layout with an image of a few files, which pass for a Python of this machine.
registry::Location write_tiny_base(const Scratch& scratch) {
  const std::string python = "/usr/bin/python3.11";
  const auto machine = static_cast<unsigned char>(File::open(python).read_at(offsetof(Elf64_Ehdr, e_machine), 1)[0]);
  fs::permissions(scratch.write("root" + python, elf_file({}, machine)), fs::perms::all);
  scratch.write("root/usr/lib/python3.11/os.py", "");
  scratch.write("root/usr/lib/python3.11/site.py", R"(# "local/lib", "dist-packages")");

  const auto put = [&](const std::string& kind, const std::string& bytes) {
    const std::string digest = registry::Digest::of(bytes).text();
    scratch.write("base/blobs/" + replace_all(digest, ":", "/"), bytes);
    return nlohmann::json{
        {"mediaType", "application/vnd.oci.image." + kind}, {"digest", digest}, {"size", bytes.size()}};
  };
  const auto layer = put("layer.v1.tar", output_of({"tar", "-c", "-C", scratch / "root", "usr"}));
  const nlohmann::json config{{"os", "linux"},
                              {"architecture", registry::Platform::of_this_machine().architecture},
                              {"rootfs", {{"type", "layers"}, {"diff_ids", {layer["digest"]}}}}};
  const nlohmann::json manifest{{"schemaVersion", 2},
                                {"config", put("config.v1+json", config.dump())},
                                {"layers", nlohmann::json::array({layer})}};
  const nlohmann::json index{{"schemaVersion", 2},
                             {"manifests", nlohmann::json::array({put("manifest.v1+json", manifest.dump())})}};
  scratch.write("base/index.json", index.dump());
  scratch.write("base/oci-layout", R"({"imageLayoutVersion": "1.0.0"})");
  return {.kind = registry::Location::Kind::layout, .path = scratch / "base"};
}

/// Whole builds of a small venv, on several threads.
class WholeBuild : public testing::Test {
 protected:
  WholeBuild() {
    output_of({"/usr/bin/python3.11", "-m", "venv", "--without-pip", venv.path()});
    venv.install("words-1.0", {{"words.py", "WORD = 'installed'\n"}});
    request = {.venv = {.path = venv.path(),
                        .real_path = fs::canonical(venv.path()),
                        .cache_folder = scratch / "cache",
                        .history_folder = scratch / "history",
                        .jobs = 4},
               .base = Endpoint{write_tiny_base(scratch)},
               .targets = {output("oci:", "images")},
               .resolve = {.offline = true}};
  }

  [[nodiscard]] Endpoint output(const std::string& kind, const std::string& name) const {
    return {registry::Location::parse(kind + (scratch / name).native()), {.access = registry::Access::push}};
  }

  Outputs run_build() {
    observer = std::make_unique<RecordingObserver>();
    return build(request, *observer);
  }

  imagebuild::PublishedImage build_image() { return held(run_build().published); }

  HandmadeVenv venv;
  Scratch scratch;
  BuildRequest request;
  std::unique_ptr<RecordingObserver> observer;
};

TEST_F(WholeBuild, TheDigestDependsOnNeitherTheCacheNorTheThreads) {
  for (int number = 0; number < 8; ++number) {
    venv.install(fmt::format("part{}-1.0", number), {{fmt::format("part{}.py", number), "N = 1\n"}});
  }
  venv.install("table-1.0", {{"table/rows.bin", std::string(2 * MiB, 'r')}});  // Threads share its blocks.
  const imagebuild::PublishedImage cold = build_image();
  EXPECT_EQ(held(cold.inventory).packages.size(), 10);
  EXPECT_THAT(observer->findings, IsEmpty());

  const imagebuild::PublishedImage warm = build_image();
  EXPECT_EQ(warm.digest, cold.digest);
  EXPECT_EQ(warm.uploaded_bytes, 0);

  request.venv.cache_folder.reset();
  request.venv.jobs = 1;
  Observer silent;
  EXPECT_EQ(dry_run_build(request, silent).digest, cold.digest);
}

TEST_F(WholeBuild, AnErrorPublishesNothingUnlessItIsAllowed) {
  fs::remove(venv / HandmadeVenv::site / "words.py");
  EXPECT_EQ(error_of([&] { run_build(); }).failure(), Failure::checks);
  EXPECT_THAT(codes_of(observer->findings), ElementsAre(Code::missing_module));
  EXPECT_FALSE(fs::exists(scratch / "images/index.json"));

  request.allowed = {{Code::missing_module, "another"}};
  EXPECT_THROW(run_build(), Error);
  request.allowed = {{Code::missing_module, "words"}};
  EXPECT_THAT(held(build_image().inventory).packages, ElementsAre(Key("words")));
  EXPECT_EQ(observer->findings.at(0).level, Level::warning);
}

TEST_F(WholeBuild, ItScansOnceThoughTheRehearsalAddsAPackage) {
  HandmadeVenv outside;
  outside.install("plots-1.0", {{"plots.py", ""}});
  outside.install("unused-1.0", {{"unused.py", ""}});
  venv.write(HandmadeVenv::site + "/outside.pth", (outside / HandmadeVenv::site).native() + "\n");
  venv.install("trainer-1.0", {{"trainer.py", "import plots\n"}});  // It does not declare that.
  request.inherited = {"needed"};
  request.rehearsal = RehearsalRequest{.imports = {"trainer"}};

  EXPECT_THAT(held(build_image().inventory).packages, ElementsAre(Key("plots"), Key("trainer"), Key("words")));
  EXPECT_EQ(std::ranges::count(observer->stages, "planning the image"), 2);
  EXPECT_EQ(std::ranges::count(observer->stages, "scanning the venv"), 1);
}

TEST_F(WholeBuild, ASnapshotKeepsItsCodeWhenTheVenvIsEdited) {
  request.targets.clear();
  request.exported = output("dir:", "packages");
  const auto word_in = [](const exports::Snapshot& snapshot) {
    return output_of({"env", fmt::format("PYTHONPATH={}", fmt::join(snapshot.python_paths, ":")), "/usr/bin/python3.11",
                      "-Bc", "import words; print(words.WORD, end='')"});
  };
  const exports::Snapshot first = held(run_build().snapshot);
  EXPECT_EQ(held(run_build().snapshot).path, first.path);

  venv.write(HandmadeVenv::site + "/words.py", "WORD = 'edited'\n");
  EXPECT_EQ(word_in(held(run_build().snapshot)), "edited");
  EXPECT_THAT(codes_of(observer->findings), Contains(Code::modified_files));
  EXPECT_THAT(held(observer->packages.at("words").modified), ElementsAre("words.py"));
  EXPECT_EQ(word_in(first), "installed");
}

}  // namespace
}  // namespace cswbuild::pipeline
