// What a registry serves, and what goes into an image.

#include "base/image/layer_reader.h"
#include "elf/elf.h"
#include "elf_file.h"
#include "export/sif/format.h"
#include "export/sif/pseudo_file.h"
#include "export/sif/squashfs.h"
#include "imagebuild/inventory.h"
#include "registry/local/archive_contents.h"
#include "registry/remote/challenge.h"
#include "targets.h"

namespace cswbuild::fuzz {
namespace {

void fuzz_elf(std::string_view input) { expect_parsed(elf::parse_elf(input).has_value()); }
void fuzz_challenge(std::string_view input) { expect_parsed(!registry::parse_challenges(input).empty()); }

void fuzz_location(std::string_view input) {
  const std::string text = registry::Location::parse(input).text();
  check_law("it reads back", [&] { return registry::Location::parse(text).text() == text; });
}

void fuzz_manifest(std::string_view input) {
  const auto raw = registry::RawManifest::of(std::string(input));
  registry::Referrer::parse(raw);
  if (raw.is_index()) {
    registry::parse_index(raw);
    return;
  }
  const auto written = registry::Manifest::parse(raw).serialise();
  check_law("it reads back", [&] { return registry::Manifest::parse(written).serialise().bytes == written.bytes; });
}

void fuzz_image_config(std::string_view input) {
  auto config = registry::ImageConfig::parse(input);
  config.add_layer(registry::Digest::of(""), "a", 0);
  const std::string written = config.serialise();
  check_law("it reads back", [&] { return registry::ImageConfig::parse(written).diff_ids == config.diff_ids; });
}

void fuzz_inventory(std::string_view input) {
  const auto inventory = imagebuild::Inventory::parse(input);
  const std::string written = inventory.serialise();
  check_law("it reads back",
            [&] { return imagebuild::Inventory::parse(written).layers.size() == inventory.layers.size(); });
}

void fuzz_layer(std::string_view input) {
  base::RootFilesystem tree;
  for (int layer = 0; layer < 2; ++layer) {
    tree.add_layer();
    base::apply_layer(*open_bytes(std::string(input)), tree);
  }
}

void fuzz_sif(std::string_view input) {
  exports::SifTable table = exports::SifTable::read(File::open(as_file("image.sif", input)));
  check_law("a partition that is added is listed", [&] {
    if (table.is_full()) {
      return true;
    }
    const exports::SifPartition added{.offset = table.next_offset(), .size = 1, .name = table.architecture()};
    table.add(added, 0);
    return std::ranges::count(table.partitions(), added) == 1;
  });
}

std::string sif_seed() {
  exports::SifTable table = exports::SifTable::empty("amd64", 0);
  table.add({.offset = 0x1800, .size = 4, .name = "root"}, 0);
  // Two descriptors in place of 48, and the data right after them, keep it within the fuzzer's length.
  return table.bytes().substr(0, 0x1804).replace(88, 1, "\x02").replace(112, 2, "\x00\x18", 2);
}

void fuzz_squashfs_listing(std::string_view input) { expect_parsed(!exports::parse_squashfs_listing(input).empty()); }

void fuzz_pseudo_file(std::string_view input) {
  const auto receive = [&](std::size_t count) {
    if (count > input.size()) {
      throw Error::malformed("it ends early");
    }
    return std::string(std::exchange(input, input.substr(count)).substr(0, count));
  };
  exports::pseudo_file_to_tar(receive, [](std::string_view path) { return path == "a"; }, [](std::string_view) {});
}

void fuzz_catalogue(std::string_view input) {
  registry::find_listed(registry::parse_catalogue(std::string(input)), "1", "layout");
}

void fuzz_archive(std::string_view input) {
  const registry::ArchiveContents contents(as_file("image.tar", input), registry::Location::Kind::docker_archive);
  expect_parsed(!contents.catalogue().empty());
}

}  // namespace

std::vector<Target> image_targets() {
  const std::string digest = "sha256:" + std::string(64, '0');
  const std::string blob = R"("size":1,"digest":")" + digest + '"';
  const std::string index = R"({"schemaVersion":2,"manifests":[{)" + blob +
                            R"(,"mediaType":"application/vnd.oci.image.manifest.v1+json",)"
                            R"("platform":{"os":"linux","architecture":"amd64"},)"
                            R"("annotations":{"org.opencontainers.image.ref.name":"1"}}]})";
  const std::string manifest = R"({"schemaVersion":2,"config":{)" + blob +
                               R"(,"mediaType":"application/vnd.oci.image.config.v1+json"},"layers":[{)" + blob +
                               R"(,"mediaType":"application/vnd.oci.image.layer.v1.tar"}]})";
  const std::string config = R"({"os":"linux","architecture":"amd64","history":[{}],)"
                             R"("config":{"Env":["A=b"],"Cmd":["c"],"Labels":{"d":"e"}},)"
                             R"("rootfs":{"type":"layers","diff_ids":[")" +
                             digest + "\"]}}";
  const std::string inventory = R"({"python":"3.11","base":"host","base_layers":1,"unowned":{"a":{"b":"00"}},)"
                                R"("packages":{"a":{"version":"1","license":"","needs":[],"modified":{"a.py":"00"}}},)"
                                R"("layers":[{"name":"a","packages":["a"]}]})";
  return {
      {"elf", fuzz_elf, {elf_file({{DT_NEEDED, "libz.so.1"}, {DT_SONAME, "a.so"}, {DT_RUNPATH, "$ORIGIN:/a"}})}},
      {"challenge", fuzz_challenge, {R"(Bearer realm="https://a.example",scope="a:\"b,c", Basic realm=x)"}},
      {"location", fuzz_location, {"docker://a.example:5000/b/c:1@" + digest, "oci:a:1", "docker-archive:a.tar:b:1"}},
      {"manifest", fuzz_manifest, {manifest, index}},
      {"image-config", fuzz_image_config, {config}},
      {"inventory", fuzz_inventory, {inventory}},
      {"layer", fuzz_layer, {}},
      {"sif", fuzz_sif, {sif_seed()}},
      {"squashfs-listing",
       fuzz_squashfs_listing,
       {"lrwxrwxrwx 0/0  7 2000-01-01 00:00 squashfs-root/bin -> usr/bin\n"}},
      {"pseudo-file",
       fuzz_pseudo_file,
       {"/ D 1 755 0 0\na R 1 644 0 0 2 0\nb\\ c L a\nd D 1 755 0 0\nd/e S 1 777 0 0 ../a\n"
        "#\n# START OF DATA - DO NOT MODIFY\n#\nab"}},
      {"layout-index", fuzz_catalogue, {index}},
      {"archive", fuzz_archive, {}},
  };
}

}  // namespace cswbuild::fuzz
