#include "explain/difference.h"

#include <set>

#include "pyspec/version.h"

namespace cswbuild::explain {
namespace {

using imagebuild::InventoryPackage;

std::vector<Change> compare_package(const std::string& name, const InventoryPackage& before,
                                    const InventoryPackage& after) {
  std::vector<Change> changes;
  if (before.version != after.version) {
    const bool is_older = pyspec::Version::parse(after.version) < pyspec::Version::parse(before.version);
    changes.push_back({is_older ? "downgraded" : "upgraded", name, before.version, after.version});
  }
  for (const auto& [file, hash] : after.modified) {
    if (const auto old = before.modified.find(file); old == before.modified.end() || old->second != hash) {
      changes.push_back({.kind = "edited", .subject = name, .file = file});
    }
  }
  for (const auto& [file, hash] : before.modified) {
    if (!after.modified.contains(file)) {
      changes.push_back({.kind = "restored", .subject = name, .file = file});
    }
  }
  return changes;
}

std::vector<Change> compare_inventories(const imagebuild::Inventory& before, const imagebuild::Inventory& after) {
  std::vector<Change> changes;
  if (before.python != after.python) {
    changes.push_back({"changed", "(python)", before.python, after.python});
  }
  if (before.base != after.base) {
    changes.push_back({"changed", "(base)", before.base, after.base});
  }
  for (const auto& [name, package] : before.packages) {
    if (!after.packages.contains(name)) {
      changes.push_back({.kind = "removed", .subject = name, .before = package.version});
    }
  }
  for (const auto& [name, package] : after.packages) {
    if (const auto old = before.packages.find(name); old != before.packages.end()) {
      append(changes, compare_package(name, old->second, package));
    } else {
      changes.push_back({.kind = "added", .subject = name, .after = package.version});
    }
  }
  return changes;
}

}  // namespace

Difference compare(const imagebuild::PublishedImage& before, const imagebuild::PublishedImage& after) {
  Difference difference;
  if (before.inventory && after.inventory) {
    difference.changes = compare_inventories(*before.inventory, *after.inventory);
  }
  std::set<registry::Digest> present;
  for (const imagebuild::PublishedLayer& layer : before.layers) {
    present.insert(layer.descriptor.digest);
  }
  for (const imagebuild::PublishedLayer& layer : after.layers) {
    if (present.insert(layer.descriptor.digest).second) {
      difference.new_layers.push_back(layer);
      difference.push_bytes += layer.descriptor.size;
    }
  }
  return difference;
}

}  // namespace cswbuild::explain
