#include "explain/sbom.h"

#include "support/json.h"
#include "support/url.h"

namespace cswbuild::explain {
namespace {

Json component_of(const std::string& name, const imagebuild::InventoryPackage& package) {
  Json component{{"type", "library"},
                 {"bom-ref", name},
                 {"name", name},
                 {"version", package.version},
                 {"purl", fmt::format("pkg:pypi/{}@{}", percent_encode(name), percent_encode(package.version))}};
  if (!package.license.empty()) {
    component["licenses"][0]["license"]["name"] = package.license;
  }
  for (const auto& [file, hash] : package.modified) {
    component["properties"].push_back(
        {{"name", "cswbuild:modified"}, {"value", fmt::format("{} sha256:{}", file, hash)}});
  }
  return component;
}

}  // namespace

std::string cyclonedx(const registry::Digest& image, const imagebuild::Inventory& inventory) {
  Json bom{{"bomFormat", "CycloneDX"},
           {"specVersion", "1.5"},
           {"version", 1},
           {"components", Json::array()},
           {"dependencies", Json::array()}};
  Json& subject = bom["metadata"]["component"];
  subject = {{"type", "container"}, {"name", image.text()}};
  subject["hashes"][0] = {{"alg", "SHA-256"}, {"content", image.hex()}};
  for (const auto& [name, package] : inventory.packages) {
    bom["components"].push_back(component_of(name, package));
    bom["dependencies"].push_back({{"ref", name}, {"dependsOn", package.needs}});
  }
  return to_text(bom, 2) + "\n";
}

}  // namespace cswbuild::explain
