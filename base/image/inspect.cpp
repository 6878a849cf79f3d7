#include "base/image/inspect.h"

#include <fmt/core.h>

#include "base/image/image_facts.h"
#include "base/image/layer_reader.h"
#include "support/cache/memo.h"

namespace cswbuild::base {

BaseFacts cached_facts(std::string_view identity, const registry::ImageConfig& config, pyspec::MinorVersion python,
                       bool free_threaded, Cache& cache, const std::function<void(RootFilesystem&)>& fill) {
  constexpr std::string_view section = "bases-v1";
  const std::string name = program_salt().with(identity).with(python.text()).with(free_threaded ? "t" : "").hex();
  if (const auto packed = cache.get(section, name)) {
    return deserialise<BaseFacts>(*packed);
  }
  RootFilesystem tree;
  fill(tree);
  BaseFacts facts = image_facts(tree, config, python, free_threaded);
  cache.put(section, name, serialise(facts));
  return facts;
}

BaseFacts inspect_base(const registry::Image& image, pyspec::MinorVersion python, Cache& cache, bool free_threaded) {
  return cached_facts(image.raw_manifest.digest().hex(), image.config, python, free_threaded, cache,
                      [&](RootFilesystem& tree) {
                        for (const registry::Descriptor& layer : image.manifest.layers) {
                          try {
                            apply_layer(*image.store->open_blob(layer), tree);
                          } catch (const Error& error) {
                            throw error.within(fmt::format("layer `{}` of the base", layer.digest.text()));
                          }
                        }
                      });
}

}  // namespace cswbuild::base
