#include <fmt/core.h>

#include "imagebuild/base.h"
#include "imagebuild/base/image_facts.h"
#include "imagebuild/base/layer_reader.h"
#include "imagebuild/serialise.h"

namespace cswbuild::imagebuild {

template <>
inline constexpr auto serialised_members<pyspec::MinorVersion> =
    std::tuple(&pyspec::MinorVersion::major, &pyspec::MinorVersion::minor);
template <>
inline constexpr auto serialised_members<pyspec::Target> =
    std::tuple(&pyspec::Target::python, &pyspec::Target::python_patch, &pyspec::Target::free_threaded,
               &pyspec::Target::machine, &pyspec::Target::glibc);
template <>
inline constexpr auto serialised_members<BasePython> = std::tuple(&BasePython::executable, &BasePython::site_folder);
template <>
inline constexpr auto serialised_members<BaseFolder> =
    std::tuple(&BaseFolder::mode, &BaseFolder::uid, &BaseFolder::gid);
template <>
inline constexpr auto serialised_members<LibraryTree> =
    std::tuple(&LibraryTree::files, &LibraryTree::links, &LibraryTree::folders);
template <>
inline constexpr auto serialised_members<BaseDistribution> =
    std::tuple(&BaseDistribution::name, &BaseDistribution::version, &BaseDistribution::requirements);
template <>
inline constexpr auto serialised_members<BaseFacts> =
    std::tuple(&BaseFacts::target, &BaseFacts::python, &BaseFacts::real_prefix, &BaseFacts::folders,
               &BaseFacts::other_pythons, &BaseFacts::libraries, &BaseFacts::distributions);

BaseFacts cached_facts(std::string_view identity, const registry::ImageConfig& config, pyspec::MinorVersion python,
                       bool free_threaded, Cache& cache, const std::function<void(RootFilesystem&)>& fill) {
  // Raise the version whenever the same image would give other facts.
  constexpr std::string_view section = "bases-v1";
  const std::string name = fmt::format("{}-{}{}", identity, python.text(), free_threaded ? "t" : "");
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

}  // namespace cswbuild::imagebuild
