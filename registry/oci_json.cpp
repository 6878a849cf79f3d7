#include <fmt/chrono.h>

#include <algorithm>

#include "registry/oci.h"
#include "support/text/json.h"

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
                        .annotations = optional_field<Annotations>(json, "annotations"),
                        .artifact_type = optional_field<std::string>(json, "artifactType")};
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

std::optional<Descriptor> read_subject(const Json& json) {
  const auto subject = optional_field<Json>(json, "subject");
  return subject.is_null() ? std::nullopt : std::optional(read_descriptor(subject));
}

Json write_descriptor(const Descriptor& descriptor) {
  Json json = {{"mediaType", descriptor.media_type}, {"digest", descriptor.digest.text()}, {"size", descriptor.size}};
  set_unless_empty(json, "annotations", descriptor.annotations);
  set_unless_empty(json, "artifactType", descriptor.artifact_type);
  if (descriptor.platform) {
    write_platform(json["platform"], *descriptor.platform);
  }
  return json;
}

Json write_as_oci(Descriptor descriptor) {
  descriptor.media_type = as_oci_media_type(descriptor.media_type);
  return write_descriptor(descriptor);
}

std::string name_in(const Json& entry) { return optional_field<Annotations>(entry, "annotations")[name_annotation]; }

void add_entry(Json::array_t& entries, Json entry) {
  const std::string name = name_in(entry);
  const auto old = std::ranges::find_if(entries, [&](const Json& each) {
    return name.empty() ? each.at("digest") == entry.at("digest") : name_in(each) == name;
  });
  if (old == entries.end()) {
    entries.push_back(std::move(entry));
  } else if (!name.empty()) {
    *old = std::move(entry);
  }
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

std::string rfc3339(std::int64_t seconds) { return fmt::format("{:%FT%TZ}", fmt::gmtime(seconds)); }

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
                    .annotations = optional_field<Annotations>(json, "annotations"),
                    .artifact_type = optional_field<std::string>(json, "artifactType"),
                    .subject = read_subject(json)};
  });
}

RawManifest Manifest::serialise() const {
  Json json = {{"schemaVersion", 2},
               {"mediaType", media_type::manifest},
               {"config", write_as_oci(config)},
               {"layers", Json::array()}};
  for (const auto& layer : layers) {
    json["layers"].push_back(write_as_oci(layer));
  }
  set_unless_empty(json, "annotations", annotations);
  set_unless_empty(json, "artifactType", artifact_type);
  if (subject) {
    json["subject"] = write_descriptor(*subject);
  }
  return {std::string(media_type::manifest), to_text(json)};
}

std::vector<Descriptor> parse_index(const RawManifest& raw) {
  return read_json(raw.bytes, "the index", [](const Json& json) { return read_descriptors(json, "manifests"); });
}

std::string with_entries(std::string_view index, const std::vector<Descriptor>& entries) {
  return read_json(index, "the index", [&](Json json) {
    auto listed = optional_field<Json::array_t>(json, "manifests");
    for (const Descriptor& entry : entries) {
      add_entry(listed, write_descriptor(entry));
    }
    json["manifests"] = std::move(listed);
    return to_text(json);
  });
}

RawManifest make_index(const std::vector<Descriptor>& entries, const Annotations& annotations) {
  Json index = Json::parse(with_entries(empty_index, entries));
  index["annotations"] = annotations;
  return {std::string(media_type::index), to_text(index)};
}

std::optional<Referrer> Referrer::parse(RawManifest manifest) {
  return read_json(manifest.bytes, "the manifest", [&](const Json& json) -> std::optional<Referrer> {
    const auto subject = read_subject(json);
    if (!subject) {
      return std::nullopt;
    }
    Descriptor listing = manifest.descriptor();
    listing.annotations = optional_field<Annotations>(json, "annotations");
    listing.annotations.erase(name_annotation);  // In a layout it would move a tag.
    listing.artifact_type = optional_field<std::string>(json, "artifactType");
    if (listing.artifact_type.empty() && !manifest.is_index()) {
      listing.artifact_type = read_descriptor(json.at("config")).media_type;
    }
    return Referrer{std::move(manifest), subject->digest, std::move(listing)};
  });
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
