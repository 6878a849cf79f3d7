#include <archive.h>
#include <archive_entry.h>

#include "base/base.h"
#include "base/image/inspect.h"
#include "elf/loader.h"
#include "elf_file.h"
#include "scratch.h"
#include "support/held.h"

namespace cswbuild::base {
namespace {

using namespace std::string_literals;

/// A path and its bytes. A path that ends in "/" is a folder; bytes after "->" are a link, after "=>" a hard link.
using TarMembers = std::vector<std::pair<std::string, std::string>>;

std::string tar_of_members(const TarMembers& members, int filter = ARCHIVE_FILTER_GZIP) {
  std::string bytes(MiB, '\0');
  std::size_t size = 0;
  archive* tar = archive_write_new();
  archive_write_set_format_gnutar(tar);
  archive_write_add_filter(tar, filter);
  archive_write_open_memory(tar, bytes.data(), bytes.size(), &size);
  for (const auto& [path, body] : members) {
    archive_entry* member = archive_entry_new();
    archive_entry_set_pathname(member, path.c_str());
    archive_entry_set_mode(member, path.ends_with('/') ? AE_IFDIR | 02775 : AE_IFREG | 0755);
    archive_entry_set_gid(member, 50);
    if (body.starts_with("->")) {
      archive_entry_set_filetype(member, AE_IFLNK);
      archive_entry_set_symlink(member, body.c_str() + 2);
    } else if (body.starts_with("=>")) {
      archive_entry_set_hardlink(member, body.c_str() + 2);
    } else {
      archive_entry_set_size(member, static_cast<la_int64_t>(body.size()));
    }
    archive_write_header(tar, member);
    archive_write_data(tar, body.data(), body.size());
    archive_entry_free(member);
  }
  archive_write_free(tar);
  return bytes.substr(0, size);
}

class LayersInMemory final : public registry::Store {
 public:
  void connect() override {}
  bool has_blob(const registry::Descriptor& blob) override { return blobs.contains(blob.digest); }
  registry::Transfer put_blob(const registry::Blob& /*blob*/) override { throw std::logic_error("read-only"); }
  std::unique_ptr<Reader> open_blob(const registry::Descriptor& blob) override {
    ++opened;
    return registry::verified(open_bytes(blobs.at(blob.digest)), blob, "memory");
  }
  std::optional<registry::RawManifest> get_manifest(const std::string& /*reference*/) override { return {}; }
  void put_manifest(const registry::RawManifest& /*manifest*/, const std::vector<std::string>& /*tags*/,
                    const registry::Referrers& /*referrers*/) override {}
  [[nodiscard]] std::string image_name(const registry::Digest& /*digest*/, const std::string& tag) const override {
    return tag;
  }

  std::map<registry::Digest, std::string> blobs;
  int opened = 0;
};

class InspectBase : public testing::Test {
 protected:
  void add_blob(const std::string& bytes) {
    const auto digest = registry::Digest::of(bytes);
    store->blobs[digest] = bytes;
    image.manifest.layers.push_back({.digest = digest, .size = bytes.size()});
    image.raw_manifest.bytes += digest.text();
  }

  void add(const TarMembers& members, int filter = ARCHIVE_FILTER_GZIP) { add_blob(tar_of_members(members, filter)); }

  void add_debian() {
    add({{"./", ""},
         {"./lib", "->usr/lib"},
         {"./usr/local/", ""},
         {"./usr/bin/python3", "->python3.11"},
         {"./usr/bin/python3.11", elf_file({{DT_NEEDED, "libc.so.6"}}) + "3.11.%d\0"s + "3.11.2\0"s},
         {"./usr/lib/libc.so.6", elf_file({{DT_SONAME, "libc.so.6"}}) + "stable release version 2.36.\n"},
         {"./usr/lib/python3.11/os.py", ""},
         {"./usr/lib/python3.11/site.py", "'dist-packages'"},
         {"./usr/lib/python3/dist-packages/A_b-1.dist-info/METADATA", "Name: A_b\nVersion: 1\nRequires-Dist: c>2\n"}});
  }

  BaseFacts inspect(int minor = 11) { return inspect_base(image, {3, minor}, cache).facts; }

  std::shared_ptr<LayersInMemory> store = std::make_shared<LayersInMemory>();
  registry::Image image{.store = store, .config = {.platform = {.architecture = "amd64"}}};
  Cache cache{std::nullopt};
};

TEST_F(InspectBase, ReadsDebianOnce) {
  add_debian();
  const BaseFacts first = inspect();
  const BaseFacts facts = inspect();
  EXPECT_EQ(store->opened, 1);
  EXPECT_EQ(facts.libraries, first.libraries);
  EXPECT_EQ(facts.target, (pyspec::Target{{3, 11}, 2, false, "x86_64", {{2, 36}}}));
  EXPECT_EQ(held(facts.python).executable, "/usr/bin/python3.11");
  EXPECT_EQ(held(facts.python).site_folder, "/usr/local/lib/python3.11/dist-packages");
  EXPECT_THAT(facts.folders, testing::ElementsAre(testing::Key("usr"), testing::Key("usr/local")));
  EXPECT_THAT(facts.folders.at("usr/local"), testing::FieldsAre(02775, 0, 50));
  EXPECT_THAT(facts.distributions, testing::ElementsAre(testing::FieldsAre("a-b", "1", testing::ElementsAre("c>2"))));
}

TEST_F(InspectBase, NamesThePythonsThatDoNotMatch) {
  add_debian();
  const BaseFacts facts = inspect(1);
  EXPECT_FALSE(facts.python);
  EXPECT_EQ(facts.other_pythons.at("/usr/bin/python3.11").text(), "3.11");
}

TEST_F(InspectBase, PathComesFirst) {
  add_debian();
  add({{"/c/bin/python3.11", elf_file({}, EM_AARCH64)}, {"c/lib/python3.11/os.py", ""}}, ARCHIVE_FILTER_ZSTD);
  image.config.environment = {"PATH=/c/bin"};
  const BaseFacts facts = inspect();
  EXPECT_EQ(held(facts.python).site_folder, "/c/lib/python3.11/site-packages");
  EXPECT_EQ(facts.target.machine, "aarch64");
}

TEST_F(InspectBase, FindsRedHatsPlatformPython) {
  add({{"usr/libexec/platform-python", elf_file({{DT_NEEDED, "libpython3.9.so.1.0"}})},
       {"usr/libexec/platform-python3.9", "=>./usr/libexec/platform-python"},
       {"usr/bin/python3", "->/usr/libexec/platform-python3.9"},
       {"usr/lib/python3.9/site-packages/", ""},
       {"usr/lib64/python3.9/os.py", ""}},
      ARCHIVE_FILTER_NONE);
  EXPECT_THAT(held(inspect(9).python),
              testing::FieldsAre("/usr/libexec/platform-python3.9", "/usr/lib64/python3.9/site-packages",
                                 testing::IsEmpty(), ""));
}

TEST_F(InspectBase, WhiteoutsHideOnlyLowerLayers) {
  add_debian();
  add({{"usr/lib/sub/libz.so.1", elf_file({})}, {"usr/lib/.wh..wh..opq", ""}, {"usr/.wh.bin", ""}});
  add_blob("");
  const BaseFacts facts = inspect();
  EXPECT_FALSE(facts.python);
  EXPECT_FALSE(facts.target.glibc);
  add({{"usr/lib/libc.so.6", elf_file({{DT_SONAME, "libc.so.6"}}) + " release version 2.17"},
       {"usr/lib/.wh.libc.so.6", ""}});
  EXPECT_THAT(inspect().libraries.files,
              testing::ElementsAre(testing::Key("/usr/lib/libc.so.6"), testing::Key("/usr/lib/sub/libz.so.1")));
}

TEST_F(InspectBase, KeepsWhatTheLoaderNeeds) {
  add_debian();
  add({{"etc/ld.so.conf", "include ld.so.conf.d/*.conf"},
       {"etc/ld.so.conf.d/x.conf", "/x"},
       {"etc/ld.so.cache", ""},
       {"x", "->links"},
       {"links/libz.so.1", "->/lib/z/libz.so.1.2"},
       {"../lib/z/libz.so.1.2", elf_file({})}});
  const elf::LibraryTree libraries = inspect().libraries;
  elf::LibraryView view(libraries);
  elf::Loader loader(view, {.system = libraries.folders});
  EXPECT_EQ(loader.open(loader.start("/usr/bin/python3"), "libz.so.1").objects.back().real_path,
            "/usr/lib/z/libz.so.1.2");
  EXPECT_EQ(view.real_path("/x"), "/links");
}

TEST_F(InspectBase, FollowsALinkedPrefixButNotACircle) {
  add({{"opt", "->../../var/opt"}, {"var/opt/", ""}});
  EXPECT_EQ(inspect().real_prefix, "var/opt/cswbuild");
  add({{"var/opt", "->/opt"}});
  EXPECT_THAT(error_of([&] { inspect(); }).what(), testing::HasSubstr("in a circle"));
}

TEST_F(InspectBase, RefusesDamagedLayers) {
  add({{"a", "b"}}, ARCHIVE_FILTER_NONE);
  store->blobs.begin()->second.back() = 'x';
  EXPECT_EQ(error_of([&] { inspect(); }).code(), Code::digest_mismatch);
  image.manifest.layers.clear();
  add_blob(std::string(2000, 'x'));
  EXPECT_THAT(error_of([&] { inspect(); }).what(), testing::HasSubstr("no readable tar archive"));
}

}  // namespace
}  // namespace cswbuild::base
