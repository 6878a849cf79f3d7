#include <fmt/core.h>

#include "registry/local/layout_store.h"
#include "registry/open.h"
#include "scratch.h"
#include "support/threads/parallel.h"

namespace cswbuild::registry {
namespace {

using testing::HasSubstr;

struct Layout : testing::Test {
  Scratch scratch;
  fs::path folder = scratch / "new/layout";
  std::unique_ptr<Store> store = open_layout(folder, Access::push);

  RawManifest put_image(const std::string& architecture, const std::vector<std::string>& tags) const {
    const auto config = ImageConfig{.platform = {.architecture = architecture}}.serialise();
    const Descriptor descriptor{std::string(media_type::config), Digest::of(config), config.size()};
    const auto own_store = open_layout(folder, Access::push);
    own_store->put_blob({descriptor, bytes_opener(config)});
    auto manifest = Manifest{.config = descriptor}.serialise();
    own_store->put_manifest(manifest, tags, {});
    return manifest;
  }

  std::string architecture_of(const std::string& tag, const std::string& wanted = "amd64") const {
    const Location location{.kind = Location::Kind::layout, .path = folder, .tag = tag};
    return read_image(location, {}, {.architecture = wanted}).config.platform.architecture;
  }
};

TEST_F(Layout, ATagMovesAndOthersStay) {
  put_image("one", {"a", "b"});
  EXPECT_EQ(architecture_of(""), "one");
  put_image("two", {"b"});
  EXPECT_EQ(architecture_of("a"), "one");
  EXPECT_EQ(architecture_of("b"), "two");
  EXPECT_THAT(error_of([&] { architecture_of(""); }).hint(), HasSubstr("`:a`"));
  EXPECT_EQ(error_of([&] { architecture_of("c"); }).failure(), Failure::usage);
}

TEST_F(Layout, ConcurrentWritersLoseNoTag) {
  parallel_for(4, 4, [&](std::size_t i) { put_image(std::to_string(i), {std::to_string(i)}); });
  for (const auto* tag : {"0", "1", "2", "3"}) {
    EXPECT_EQ(architecture_of(tag), tag);
  }
}

TEST_F(Layout, AWrongBlobLeavesNothing) {
  const Blob blob{{.digest = Digest::of("abc"), .size = 3}, bytes_opener("abd")};
  EXPECT_EQ(error_of([&] { store->put_blob(blob); }).code(), Code::digest_mismatch);
  EXPECT_TRUE(fs::is_empty(folder / "blobs/sha256"));
}

TEST_F(Layout, ConnectingWritesNothingAndRefusesAnotherFolder) {
  store->connect();
  EXPECT_FALSE(fs::exists(folder));
  scratch.write("new/layout/thesis.tex", "");
  EXPECT_EQ(error_of([&] { store->connect(); }).failure(), Failure::usage);
  EXPECT_THROW(put_image("one", {"a"}), Error);
}

TEST_F(Layout, ItsNameIsAbsolute) {
  EXPECT_EQ(open_layout("./out/", Access::push)->image_name({}, "v1"),
            "oci:" + (fs::current_path() / "out:v1").native());
}

TEST_F(Layout, AnIndexGivesThePlatformOrElseTheFirstRealImage) {
  const auto entry = [&](const std::string& os, const std::string& architecture) {
    const auto manifest = put_image(architecture, {});
    return fmt::format(R"({{"digest":"{}","size":{},"platform":{{"os":"{}","architecture":"{}"}}}})",
                       manifest.digest().text(), manifest.bytes.size(), os, architecture);
  };
  store->put_manifest(
      RawManifest::of(fmt::format(R"({{"schemaVersion":2,"manifests":[{},{},{}]}})", entry("unknown", "unknown"),
                                  entry("linux", "arm64"), entry("linux", "amd64"))),
      {"all"}, {});
  EXPECT_EQ(architecture_of("all", "amd64"), "amd64");
  EXPECT_EQ(architecture_of("all", "s390x"), "arm64");
}

}  // namespace
}  // namespace cswbuild::registry
