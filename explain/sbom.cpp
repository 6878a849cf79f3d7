#include "explain/sbom.h"

#include <set>
#include <vector>

#include "explain/spdx.h"
#include "support/http/url.h"
#include "support/text/json.h"

namespace cswbuild::explain {
namespace {

Json property(std::string_view name, const std::string& value) {
  return {{"name", fmt::format("cswbuild:{}", name)}, {"value", value}};
}

Json hashes_of(const std::string& sha256) { return Json::array({{{"alg", "SHA-256"}, {"content", sha256}}}); }

Json component_of(const std::string& name, const imagebuild::InventoryPackage& package) {
  Json component{{"type", "library"},
                 {"bom-ref", name},
                 {"name", name},
                 {"version", package.version},
                 {"purl", !package.purl.empty()
                              ? package.purl
                              : fmt::format("pkg:pypi/{}@{}", percent_encode(name), percent_encode(package.version))}};
  if (!package.hash.empty()) {
    component["hashes"] = hashes_of(package.hash);
  }
  if (package.is_spdx && is_spdx_expression(package.license)) {
    component["licenses"][0]["expression"] = package.license;
  } else if (!package.license.empty()) {
    component["licenses"][0]["license"]["name"] = package.license;
  }
  if (!package.inherited_from.empty()) {
    component["properties"].push_back(property("inherited-from", package.inherited_from));
  }
  if (package.editable) {
    component["properties"].push_back(property("editable", "true"));
  }
  for (const auto& [file, hash] : package.modified) {
    component["properties"].push_back(property("modified", fmt::format("{} sha256:{}", file, hash)));
  }
  for (const auto& [file, how] : package.cpu_only) {
    component["properties"].push_back(property("cpu-only", fmt::format("{}: {}", file, how)));
  }
  return component;
}

Json metadata_of(const registry::Digest& image, const imagebuild::Inventory& inventory) {
  Json metadata;
  metadata["tools"]["components"][0] = {{"type", "application"}, {"name", "cswbuild"}};
  metadata["component"] = {
      {"type", "container"},
      {"bom-ref", image.text()},
      {"name", image.text()},
      {"hashes", hashes_of(image.hex())},
      {"properties", Json::array({property("python", inventory.python), property("base", inventory.base)})}};
  return metadata;
}

/// A UUID of version 8, whose other bits are free: here they are the image's.
std::string serial_number(const registry::Digest& image) {
  const std::string hex = image.hex();
  return fmt::format("urn:uuid:{}-{}-8{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 3),
                     hex.substr(15, 3), hex.substr(18, 12));
}

/// The package, what it needs, what that needs, and so on.
std::set<std::string> reached_from(const std::string& name, const imagebuild::Inventory& inventory) {
  std::set<std::string> reached;
  for (std::vector<std::string> due{name}; !due.empty();) {
    const auto package = inventory.packages.find(due.back());
    due.pop_back();
    if (package != inventory.packages.end() && reached.insert(package->first).second) {
      append(due, package->second.needs);
    }
  }
  return reached;
}

/// Those that no other package needs, and one of each circle of packages that only need each other.
std::set<std::string> top_level_packages(const imagebuild::Inventory& inventory) {
  std::set<std::string> tops;
  std::set<std::string> covered;
  for (const auto& [name, package] : inventory.packages) {
    if (!covered.contains(name)) {
      std::set<std::string> reached = reached_from(name, inventory);
      std::erase_if(tops, [&](const std::string& top) { return reached.contains(top); });
      tops.insert(name);
      covered.merge(reached);
    }
  }
  return tops;
}

}  // namespace

std::string cyclonedx(const registry::Digest& image, const imagebuild::Inventory& inventory) {
  Json bom{{"bomFormat", "CycloneDX"},
           {"specVersion", "1.5"},
           {"serialNumber", serial_number(image)},
           {"version", 1},
           {"metadata", metadata_of(image, inventory)},
           {"components", Json::array()}};
  for (const auto& [name, package] : inventory.packages) {
    bom["components"].push_back(component_of(name, package));
    bom["dependencies"].push_back({{"ref", name}, {"dependsOn", package.needs}});
  }
  bom["dependencies"].push_back({{"ref", image.text()}, {"dependsOn", top_level_packages(inventory)}});
  return to_text(bom, 2) + "\n";
}

registry::Attachment sbom_attachment(const registry::RawManifest& image, const imagebuild::Inventory& inventory) {
  return registry::Attachment::of("application/vnd.cyclonedx+json", "sbom.cdx.json",
                                  cyclonedx(image.digest(), inventory), image);
}

}  // namespace cswbuild::explain
