#include "imagebuild/inventory.h"

#include <set>

#include "pyspec/requirement.h"
#include "support/encoding.h"
#include "support/json.h"
#include "support/path.h"
#include "support/text.h"

namespace cswbuild::imagebuild {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InventoryPackage, version, license, needs, modified)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InventoryLayer, name, packages)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Inventory, python, base, packages, base_layers, layers)

namespace {

constexpr const char* inventory_label = "cswbuild.inventory.v1";

/// Some projects put the licence's whole text where its name belongs.
std::string license_of(const pyspec::Metadata& metadata) {
  constexpr std::size_t longest_name = 80;
  if (!metadata.license_expression.empty()) {
    return metadata.license_expression;
  }
  if (!metadata.license.empty() && metadata.license.size() <= longest_name && metadata.license != "UNKNOWN") {
    return metadata.license;
  }
  const auto classifier = std::ranges::find_if(metadata.classifiers,
                                               [](const std::string& text) { return text.starts_with("License :: "); });
  return classifier != metadata.classifiers.end() ? std::string(trim(classifier->substr(classifier->rfind(':') + 1)))
                                                  : "";
}

std::vector<std::string> needs_of(const pyspec::Metadata& metadata, const std::set<std::string>& shipped,
                                  const pyspec::Target& target) {
  std::set<std::string> needs;
  for (const std::string& line : metadata.requires_dist) {
    const auto requirement = contains(line, "extra ==") ? std::nullopt : pyspec::Requirement::parse(line);
    if (requirement && shipped.contains(requirement->name) && requirement->applies(target)) {
      needs.insert(requirement->name);
    }
  }
  return {needs.begin(), needs.end()};
}

const Entry* planned_file(const std::vector<LayerPlan>& plans, const std::string& path) {
  for (const LayerPlan& plan : plans) {
    const auto found = std::ranges::lower_bound(plan.entries, path, {}, &Entry::path);
    if (found != plan.entries.end() && found->path == path && found->kind == FileKind::regular) {
      return &*found;
    }
  }
  return nullptr;
}

/// Whether pip's vendored files count as edited depends on their dates, which must not reach the image.
std::map<std::string, std::string> hash_edits(const scanner::Distribution& distribution,
                                              const std::vector<std::string>& rows, const std::vector<LayerPlan>& plans,
                                              Memo& memo) {
  const std::string site = join_path(image_prefix, parent_of(distribution.info_path));
  std::map<std::string, std::string> hashes;
  for (const std::string& row : rows) {
    if (const Entry* file = row.starts_with("pip/_vendor/") ? nullptr : planned_file(plans, join_path(site, row))) {
      hashes[row] = to_hex(memo.sha256_of(*file));
    }
  }
  return hashes;
}

}  // namespace

std::optional<Inventory> Inventory::read(const registry::ImageConfig& config) {
  const auto label = config.labels.find(inventory_label);
  if (label == config.labels.end()) {
    return std::nullopt;
  }
  return read_json(label->second, "the image's inventory", [](const Json& json) { return json.get<Inventory>(); });
}

void Inventory::write(registry::ImageConfig& config) const { config.labels[inventory_label] = to_text(Json(*this)); }

std::map<std::string, InventoryPackage> list_packages(const scanner::Environment& environment,
                                                      const scanner::Edits& edits, const std::vector<LayerPlan>& plans,
                                                      const pyspec::Target& target, Memo& memo) {
  std::set<std::string> shipped;
  for (const LayerPlan& plan : plans) {
    shipped.insert(plan.packages.begin(), plan.packages.end());
  }
  std::map<std::string, InventoryPackage> packages;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (shipped.contains(distribution.name)) {
      const pyspec::Metadata& metadata = distribution.metadata;
      InventoryPackage& package = packages[distribution.name];
      package = {metadata.version, license_of(metadata), needs_of(metadata, shipped, target)};
      if (const auto edited = edits.find(distribution.name); edited != edits.end()) {
        package.modified = hash_edits(distribution, edited->second, plans, memo);
      }
    }
  }
  return packages;
}

}  // namespace cswbuild::imagebuild
