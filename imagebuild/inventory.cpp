#include "imagebuild/inventory.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/image/file_summary.h"
#include "support/fs/path.h"
#include "support/http/url.h"
#include "support/text/json.h"

namespace cswbuild::imagebuild {
namespace {

/// By folder, which halves the size. A file's name need not be UTF-8, so it is percent-encoded.
void write_files(Json& json, const char* field, const std::optional<FileHashes>& files) {
  if (!files) {
    return;
  }
  Json& folders = json[field] = Json::object();
  for (const auto& [path, hash] : *files) {
    folders[percent_encode(parent_of(path), "/")][percent_encode(name_of(path))] = hash;
  }
}

std::optional<FileHashes> read_files(const Json& json, const char* field) {
  if (!json.contains(field)) {
    return std::nullopt;
  }
  FileHashes files;
  for (const auto& [folder, names] : json.at(field).get<std::map<std::string, FileHashes>>()) {
    for (const auto& [name, hash] : names) {
      files[percent_decode(folder.empty() ? name : fmt::format("{}/{}", folder, name))] = hash;
    }
  }
  return files;
}

Json write_package(const InventoryPackage& package) {
  Json json{{"version", package.version},   {"license", package.license}, {"needs", package.needs},
            {"modified", package.modified}, {"hash", package.hash},       {"files", package.files},
            {"size", package.size}};
  if (package.is_spdx) {
    json["spdx"] = true;
  }
  if (!package.purl.empty()) {
    json["purl"] = package.purl;
  }
  if (!package.inherited_from.empty()) {
    json["inherited_from"] = package.inherited_from;
  }
  if (package.editable) {
    json["editable"] = true;
  }
  if (!package.cpu_only.empty()) {
    json["cpu_only"] = package.cpu_only;
  }
  write_files(json, "sources", package.sources);
  return json;
}

InventoryPackage read_package(const Json& json) {
  return {.version = json.at("version"),
          .license = json.at("license"),
          .is_spdx = json.value("spdx", false),
          .needs = json.at("needs"),
          .modified = json.at("modified"),
          .hash = json.value("hash", ""),
          .files = json.value<std::uint64_t>("files", 0),
          .size = json.value<std::uint64_t>("size", 0),
          .cpu_only = json.value("cpu_only", FileHashes()),
          .purl = json.value("purl", ""),
          .inherited_from = json.value("inherited_from", ""),
          .editable = json.value("editable", false),
          .sources = read_files(json, "sources")};
}

Json write_addition(const InventoryAddition& addition) {
  Json json{{"kind", contents::name_of_kind(addition.kind)},
            {"name", addition.name},
            {"value", addition.value},
            {"hash", addition.hash},
            {"files", addition.files},
            {"size", addition.size}};
  write_files(json, "sources", addition.sources);
  return json;
}

InventoryAddition read_addition(const Json& json) {
  const auto& names = contents::addition_kind_names;
  const auto* kind = std::ranges::find(names, json.at("kind").get<std::string>());
  if (kind == names.end()) {
    throw Error::malformed("the inventory has an addition of an unknown kind");
  }
  return {static_cast<contents::Addition::Kind>(kind - names.begin()),
          json.at("name"),
          json.at("value"),
          json.at("hash"),
          json.at("files"),
          json.at("size"),
          read_files(json, "sources")};
}

/// The fields that every image has are read with `at`.
Inventory inventory_of_json(const Json& json) {
  Inventory inventory{.python = json.at("python"),
                      .base = json.at("base"),
                      .unowned = read_files(json, "unowned"),
                      .base_layers = json.at("base_layers")};
  for (const auto& [name, package] : json.at("packages").get_ref<const Json::object_t&>()) {
    inventory.packages[name] = read_package(package);
  }
  if (json.contains("cpu_only")) {
    inventory.cpu_only = json.at("cpu_only").get<std::vector<std::string>>();
  }
  for (const Json& addition : json.value("additions", Json::array_t())) {
    inventory.additions.push_back(read_addition(addition));
  }
  for (const Json& layer : json.at("layers").get_ref<const Json::array_t&>()) {
    inventory.layers.push_back({.name = layer.at("name"), .packages = layer.at("packages")});
  }
  return inventory;
}

}  // namespace

Inventory Inventory::parse(std::string_view text) { return read_json(text, "the inventory", inventory_of_json); }

std::string Inventory::serialise() const {
  Json json{{"python", python},
            {"base", base},
            {"packages", Json::object()},
            {"base_layers", base_layers},
            {"layers", Json::array()}};
  for (const auto& [name, package] : packages) {
    json["packages"][name] = write_package(package);
  }
  write_files(json, "unowned", unowned);
  if (cpu_only) {
    json["cpu_only"] = *cpu_only;
  }
  for (const InventoryAddition& addition : additions) {
    json["additions"].push_back(write_addition(addition));
  }
  for (const InventoryLayer& layer : layers) {
    json["layers"].push_back({{"name", layer.name}, {"packages", layer.packages}});
  }
  return to_text(json);
}

pyspec::MinorVersion python_of(const Inventory& inventory) {
  if (const auto version = base::python_version_in("python" + inventory.python)) {
    return *version;
  }
  throw Error::malformed(fmt::format("the inventory has `{}` as its version of Python", inventory.python));
}

}  // namespace cswbuild::imagebuild
