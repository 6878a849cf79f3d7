#include "registry/location.h"

#include <fmt/core.h>

#include <algorithm>

#include "registry/docker_hub.h"
#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

constexpr std::string_view lower_alphanumerics = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::string_view reference_hint =
    "write `HOST[:PORT]/REPO[:TAG]`, such as `registry.example/team/worker`; an image on disk is `oci:DIR`, "
    "`oci-archive:FILE` or `docker-archive:FILE`";

constexpr std::pair<Location::Kind, std::string_view> local_prefixes[] = {
    {Location::Kind::layout, "oci:"},
    {Location::Kind::oci_archive, "oci-archive:"},
    {Location::Kind::docker_archive, "docker-archive:"},
    {Location::Kind::sif, "sif:"},
    {Location::Kind::snapshot, "dir:"}};

/// Letters of either case, digits, and the characters in `others`; at least one.
bool is_word(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(to_lower(text), [&](char c) {
    return contains(lower_alphanumerics, {&c, 1}) || contains(others, {&c, 1});
  });
}

void validate_host(std::string_view host) {
  const auto colon = host.ends_with(']') ? std::string_view::npos : host.rfind(':');
  const auto name = host.substr(0, colon);
  const bool is_ipv6 = name.starts_with('[') && name.ends_with(']') && is_word(name.substr(1, name.size() - 2), ":");
  if (!is_ipv6 && (!is_word(name, ".-_") || !is_word(name.substr(0, 1), ""))) {
    throw Error::malformed(fmt::format("`{}` is not a host name", name));
  }
  if (colon != std::string_view::npos) {
    const auto port = parse_unsigned(host.substr(colon + 1)).value_or(0);
    if (port == 0 || port > 65535) {
      throw Error::malformed(fmt::format("`{}` is not a port", host.substr(colon + 1)));
    }
  } else if (!is_ipv6 && !contains(name, ".") && name != "localhost") {
    // Runtimes would look for such an image on a public registry.
    throw Error::malformed(fmt::format("it names no registry, as `{}` has neither a domain nor a port", name));
  }
}

/// Runs of letters and digits, joined by `/`, `.`, `_`, `__` or any number of `-`.
bool is_repository(std::string_view name) {
  if (name.empty() || !is_word(name.substr(0, 1), "") || !is_word(name.substr(name.size() - 1), "")) {
    return false;
  }
  return std::ranges::all_of(split(name, lower_alphanumerics), [](std::string_view joint) {
    return joint == "/" || joint == "." || joint == "_" || joint == "__" || trim(joint, "-").empty();
  });
}

void validate_repository(std::string_view name) {
  if (name.size() > 255) {
    throw Error::malformed("the repository is longer than 255 characters");
  }
  if (name != to_lower(name)) {
    throw Error::malformed(fmt::format("the repository `{}` is not in lower case", name));
  }
  if (!is_repository(name)) {
    throw Error::malformed(
        fmt::format("the repository `{}` is not letters and digits joined by `/`, `.`, `_` or `-`", name));
  }
}

/// Takes `[@DIGEST]` into `location`, and returns what stands before. A path may hold an `@`.
std::string_view take_digest(std::string_view text, Location& location) {
  const auto at = location.kind == Location::Kind::registry ? text.find('@') : text.rfind("@sha256:");
  if (at != std::string_view::npos) {
    location.digest = Digest::parse(text.substr(at + 1));
  }
  return text.substr(0, at);
}

/// Takes `[:TAG]` into `location`, and returns what stands before.
std::string_view take_tag(std::string_view text, Location& location) {
  const auto tagged = split_once(text, ":");
  if (!tagged) {
    return text;
  }
  validate_tag(tagged->second);
  location.tag = tagged->second;
  return tagged->first;
}

/// The host in `[HOST/]REPO[:TAG]`, or nothing.
std::string_view host_in_name(std::string_view name) {
  const auto parts = split_once(name, "/");
  const bool is_host = parts && (parts->first == "localhost" || parts->first.find_first_of(".:") != name.npos);
  return is_host ? parts->first : "";
}

/// Takes `[HOST/]REPO[:TAG]` into `location`.
void take_archived_name(std::string_view name, Location& location) {
  if (const auto host = host_in_name(name); !host.empty()) {
    validate_host(host);
    location.repository = name.substr(0, host.size() + 1);
    name.remove_prefix(host.size() + 1);
  }
  const auto repository = take_tag(name, location);
  validate_repository(repository);
  location.repository += repository;
}

Location parse_local_location(Location::Kind kind, std::string_view text) {
  Location location{.kind = kind};
  if (location.is_store()) {
    text = take_digest(text, location);
  }
  const auto named = split_once(text, ":");
  if (named && (kind == Location::Kind::docker_archive ||
                (kind == Location::Kind::oci_archive && contains(named->second, ":")))) {
    location.path = named->first;
    take_archived_name(named->second, location);
  } else {
    location.path = location.is_store() ? take_tag(text, location) : text;
  }
  if (location.path.empty()) {
    const bool is_folder = kind == Location::Kind::layout || kind == Location::Kind::snapshot;
    throw Error::malformed(is_folder ? "it names no folder" : "it names no file");
  }
  return location;
}

Location parse_registry_location(std::string_view text) {
  if (text.starts_with("docker://")) {
    text.remove_prefix(std::string_view("docker://").size());
  }
  if (const auto scheme = split_once(text, "://")) {
    throw Error(Failure::usage, fmt::format("it must not start with `{}://`", scheme->first),
                "leave that out, as in `registry.example/team/worker`", Code::malformed);
  }
  const auto parts = split_once(text, "/");
  if (!parts || parts->second.empty()) {
    throw Error::malformed("it needs both a registry's host and a repository");
  }
  Location location{.host = to_lower(parts->first)};
  validate_host(location.host);
  location.repository = take_tag(take_digest(parts->second, location), location);
  validate_repository(location.repository);
  return location;
}

}  // namespace

Location::Kind Location::kind_named_by(std::string_view text) {
  const auto* local =
      std::ranges::find_if(local_prefixes, [&](const auto& each) { return text.starts_with(each.second); });
  return local != std::end(local_prefixes) ? local->first : Kind::registry;
}

Location Location::parse(std::string_view text) {
  const Kind named_kind = kind_named_by(text);
  const bool is_local = named_kind != Kind::registry;
  const bool is_pasted_url = text.starts_with("http") && contains(text, "://") && !contains(text, "@sha");
  if (const auto at = text.rfind('@', is_pasted_url ? text.npos : text.rfind('/'));
      !is_local && contains(text, "/") && at != text.npos) {
    throw Error(Failure::usage,
                fmt::format("`***{}` is not a valid image reference: it holds a login", text.substr(at)),
                "leave the login out, and set `CSWBUILD_USERNAME` and `CSWBUILD_PASSWORD`", Code::malformed);
  }
  try {
    return is_local ? parse_local_location(named_kind, text.substr(text.find(':') + 1)) : parse_registry_location(text);
  } catch (const Error& error) {
    throw Error(Failure::usage, fmt::format("`{}` is not a valid image reference: {}", text, error.what()),
                error.hint().empty() ? std::string(reference_hint) : error.hint(), Code::malformed);
  }
}

std::string Location::text() const {
  std::string text = host + '/' + repository;
  for (const auto& [local_kind, prefix] : local_prefixes) {
    if (kind == local_kind) {
      text = fmt::format("{}{}{}{}", prefix, path.native(), repository.empty() ? "" : ":", repository);
    }
  }
  if (!tag.empty()) {
    text += ':' + tag;
  }
  if (digest) {
    text += '@' + digest->text();
  }
  return text;
}

std::string qualified_name(std::string_view name) {
  if (!host_in_name(name).empty()) {
    return std::string(name);
  }
  return fmt::format("{}/{}{}", docker_hub::name, contains(name, "/") ? "" : "library/", name);
}

bool is_tag(std::string_view text) {
  return is_word(text, "_.-") && is_word(text.substr(0, 1), "_") && text.size() <= 128;
}

void validate_tag(std::string_view tag) {
  if (is_tag(tag)) {
    return;
  }
  throw Error(Failure::usage, fmt::format("`{}` is not a valid tag", tag),
              "a tag is up to 128 letters, digits, `_`, `.` and `-`, and starts with neither of the last two",
              Code::malformed);
}

}  // namespace cswbuild::registry
