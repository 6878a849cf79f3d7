#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "registry/oci.h"
#include "support/json.h"

namespace cswbuild::registry {
namespace {

/// Go writes an empty list or map as `null`, so that counts as absent.
template <class Value>
Value optional_field(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? Value{} : found->get<Value>();
}

template <class Value>
void set_unless_empty(Json& object, const char* name, const Value& value) {
  if (!value.empty()) {
    object[name] = value;
  }
}

Platform read_platform(const Json& json) {
  return {.os = optional_field<std::string>(json, "os"),
          .architecture = optional_field<std::string>(json, "architecture"),
          .variant = optional_field<std::string>(json, "variant")};
}

void write_platform(Json& json, const Platform& platform) {
  json["os"] = platform.os;
  json["architecture"] = platform.architecture;
  set_unless_empty(json, "variant", platform.variant);
}

Descriptor read_descriptor(const Json& json) {
  if (!json.at("size").is_number_unsigned()) {
    throw Error::malformed("a descriptor's size is not a count of bytes");
  }
  Descriptor descriptor{.media_type = optional_field<std::string>(json, "mediaType"),
                        .digest = Digest::parse(json.at("digest").get<std::string>()),
                        .size = json.at("size").get<std::uint64_t>(),
                        .annotations = optional_field<Annotations>(json, "annotations")};
  if (const auto platform = optional_field<Json>(json, "platform"); !platform.is_null()) {
    descriptor.platform = read_platform(platform);
  }
  return descriptor;
}

std::vector<Descriptor> read_descriptors(const Json& json, const char* name) {
  std::vector<Descriptor> descriptors;
  for (const auto& item : optional_field<Json::array_t>(json, name)) {
    descriptors.push_back(read_descriptor(item));
  }
  return descriptors;
}

Json write_descriptor(const Descriptor& descriptor) {
  Json json = {{"mediaType", as_oci_media_type(descriptor.media_type)},
               {"digest", descriptor.digest.text()},
               {"size", descriptor.size}};
  set_unless_empty(json, "annotations", descriptor.annotations);
  if (descriptor.platform) {
    write_platform(json["platform"], *descriptor.platform);
  }
  return json;
}

std::string rfc3339(std::time_t seconds) {
  std::tm time{};
  gmtime_r(&seconds, &time);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", time.tm_year + 1900, time.tm_mon + 1, time.tm_mday,
                     time.tm_hour, time.tm_min, time.tm_sec);
}

/// The history with exactly one line for each of `layers` layers, as runtimes demand.
Json::array_t history_for(const Json& config, std::size_t layers) {
  auto history = optional_field<Json::array_t>(config, "history");
  std::size_t described = 0;
  for (auto& line : history) {
    if (!optional_field<bool>(line, "empty_layer") && ++described > layers) {
      line["empty_layer"] = true;
    }
  }
  for (; described < layers; ++described) {
    history.push_back({{"comment", "a layer of the base image"}});
  }
  return history;
}

}  // namespace

RawManifest RawManifest::of(std::string bytes) {
  auto type = read_json(bytes, "the manifest", [](const Json& json) {
    if (json.at("schemaVersion") != 2) {
      throw Error(Failure::usage, "the manifest is not of schema version 2",
                  "copy the image with `skopeo copy --format oci`, and use the copy");
    }
    const auto stated = optional_field<std::string>(json, "mediaType");
    return stated.empty() ? std::string(json.contains("manifests") ? media_type::index : media_type::manifest) : stated;
  });
  return {std::move(type), std::move(bytes)};
}

Manifest Manifest::parse(const RawManifest& raw) {
  return read_json(raw.bytes, "the manifest", [](const Json& json) {
    return Manifest{.config = read_descriptor(json.at("config")),
                    .layers = read_descriptors(json, "layers"),
                    .annotations = optional_field<Annotations>(json, "annotations")};
  });
}

RawManifest Manifest::serialise() const {
  Json json = {{"schemaVersion", 2},
               {"mediaType", media_type::manifest},
               {"config", write_descriptor(config)},
               {"layers", Json::array()}};
  for (const auto& layer : layers) {
    json["layers"].push_back(write_descriptor(layer));
  }
  set_unless_empty(json, "annotations", annotations);
  return {std::string(media_type::manifest), to_text(json)};
}

std::vector<Descriptor> parse_index(const RawManifest& raw) {
  return read_json(raw.bytes, "the index", [](const Json& json) { return read_descriptors(json, "manifests"); });
}

ImageConfig ImageConfig::parse(std::string_view bytes) {
  return read_json(bytes, "the image's config", [](Json json) {
    using Texts = std::vector<std::string>;
    Json run = optional_field<Json::object_t>(json, "config");
    ImageConfig config{.platform = read_platform(json),
                       .environment = optional_field<Texts>(run, "Env"),
                       .command = optional_field<Texts>(run, "Cmd"),
                       .labels = optional_field<Annotations>(run, "Labels")};
    for (const auto& diff_id : optional_field<Texts>(json.at("rootfs"), "diff_ids")) {
      config.diff_ids.push_back(Digest::parse(diff_id));
    }
    for (const char* name : {"Env", "Cmd", "Labels"}) {
      run.erase(name);
    }
    for (const char* name : {"os", "architecture", "variant", "rootfs"}) {
      json.erase(name);
    }
    json["config"] = std::move(run);
    config.other_fields = to_text(json);
    return config;
  });
}

void ImageConfig::add_layer(const Digest& diff_id, std::string_view created_by, std::int64_t created) {
  other_fields = read_json(other_fields, "the image's config", [&](Json json) {
    json["history"] = history_for(json, diff_ids.size());
    json["history"].push_back({{"created", rfc3339(created)}, {"created_by", created_by}});
    json["created"] = rfc3339(created);
    return to_text(json);
  });
  diff_ids.push_back(diff_id);
}

std::string ImageConfig::serialise() const {
  return read_json(other_fields, "the image's config", [this](Json json) {
    write_platform(json, platform);
    Json run = optional_field<Json::object_t>(json, "config");
    set_unless_empty(run, "Env", environment);
    set_unless_empty(run, "Cmd", command);
    set_unless_empty(run, "Labels", labels);
    json["config"] = std::move(run);
    json["rootfs"] = {{"type", "layers"}, {"diff_ids", Json::array()}};
    for (const auto& diff_id : diff_ids) {
      json["rootfs"]["diff_ids"].push_back(diff_id.text());
    }
    return to_text(json);
  });
}

}  // namespace cswbuild::registry
