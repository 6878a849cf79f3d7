#include "base/image/inspect.h"

#include <fmt/core.h>

#include "base/image/image_facts.h"
#include "base/image/layer_reader.h"
#include "support/cache/memo.h"

namespace cswbuild::base {
namespace {

constexpr std::string_view facts_section = "bases-v1";
constexpr std::string_view listing_section = "base-files-v1";

struct ListedFile {
  std::string path;
  FileKind kind = FileKind::regular;
  BaseFolder attributes;
  std::string link_target;
  std::string text;
};

std::string listing_of(const RootFilesystem& tree) {
  std::vector<ListedFile> files;
  for (const auto& [path, file] : tree.files()) {
    files.push_back({path, file.kind, file.attributes, file.link_target, file.summary ? file.summary->text : ""});
  }
  return serialise(files);
}

void add_listing(std::string_view listing, RootFilesystem& tree) {
  tree.add_layer();
  for (auto& [path, kind, attributes, target, text] : deserialise<std::vector<ListedFile>>(listing)) {
    auto summary = text.empty() ? nullptr : std::make_shared<const FileSummary>(FileSummary{.text = std::move(text)});
    tree.add(path, {kind, attributes, std::move(target), std::move(summary)});
  }
}

}  // namespace

Base inspect_files(registry::Image image, std::string_view identity, pyspec::MinorVersion python, bool free_threaded,
                   Cache& cache, std::function<void(RootFilesystem&)> fill) {
  const Fingerprint key = program_salt().with(identity);
  const auto read_files = [key, &cache, fill = std::move(fill)](RootFilesystem& tree) {
    fill(tree);
    cache.put(listing_section, key.hex(), listing_of(tree));
  };
  BaseFacts facts;
  const std::string name = key.with(python.text()).with(free_threaded ? "t" : "").hex();
  if (const auto packed = cache.get(facts_section, name)) {
    facts = deserialise<BaseFacts>(*packed);
  } else {
    RootFilesystem tree;
    read_files(tree);
    facts = image_facts(tree, image.config, python, free_threaded);
    cache.put(facts_section, name, serialise(facts));
  }
  return {std::move(image), std::move(facts), [key, &cache, read_files](RootFilesystem& tree) {
            const auto listing = cache.get(listing_section, key.hex());
            listing ? add_listing(*listing, tree) : read_files(tree);
          }};
}

Base inspect_base(const registry::Image& image, pyspec::MinorVersion python, Cache& cache, bool free_threaded) {
  const auto fill = [image](RootFilesystem& tree) {
    for (const registry::Descriptor& layer : image.manifest.layers) {
      try {
        apply_layer(*image.store->open_blob(layer), tree);
      } catch (const Error& error) {
        throw error.within(fmt::format("layer `{}` of the base", layer.digest.text()));
      }
    }
  };
  return inspect_files(image, image.raw_manifest.digest().hex(), python, free_threaded, cache, fill);
}

}  // namespace cswbuild::base
