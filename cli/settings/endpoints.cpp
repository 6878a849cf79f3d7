#include "cli/settings/endpoints.h"

#include <fmt/core.h>

#include "cli/settings/paths.h"
#include "pipeline/run_record.h"
#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using registry::Location;

std::string checked_tag(const std::string& tag) {
  registry::validate_tag(tag);
  return tag;
}

Location without_digest(Location location) {
  if (location.digest) {
    throw Error(Failure::usage, fmt::format("`{}` names a digest, which only the image can decide", location.text()),
                "leave out the `@` and what follows it");
  }
  return location;
}

Location registry_location(const std::string& text) {
  require_python_filled_in(text);
  if (text.find_first_of("${") != std::string::npos && !contains(text, "@")) {  // A password may stand before an `@`.
    throw Error(Failure::usage, fmt::format("`{}` holds a variable that is not filled in", text),
                "write `{user}` for the login name, or `{python}` for the venv's version; there is no other",
                Code::malformed);
  }
  if (text.find_first_of("/@") == std::string::npos && !text.starts_with("oci") &&
      !text.starts_with("docker-archive:")) {
    throw Error(Failure::usage, fmt::format("`{}` needs both a registry's host and a repository", text),
                "write `HOST[:PORT]/REPO`, such as `registry.example/team/worker`", Code::malformed);
  }
  Location location = Location::parse(text);
  if (location.kind != Location::Kind::registry) {
    throw Error(Failure::usage, fmt::format("`{}` is not a registry", text), fmt::format("write `--output {}`", text));
  }
  return without_digest(std::move(location));
}

/// The SIF or the folder of snapshots that a text names, behind any links. Nothing for any other text.
std::optional<Location> export_named(const std::string& text) {
  const auto kind = Location::kind_named_by(text);
  const bool is_sif = kind == Location::Kind::sif;
  if (!is_sif && kind != Location::Kind::snapshot) {
    return std::nullopt;
  }
  const std::string path = text.substr(text.find(':') + 1);
  if (path.empty() || path.starts_with('~') || (is_sif && path.ends_with('/'))) {
    throw Error(Failure::usage, fmt::format("`{}` names no {}", text, is_sif ? "file" : "folder"),
                fmt::format("write `{}`, with no `~` in front", is_sif ? "sif:FILE" : "dir:DIR"));
  }
  return Location{.kind = kind, .path = real_location(path)};
}

Location output_location(const std::string& text) {
  require_python_filled_in(text);
  if (auto exported = export_named(text)) {
    return *std::move(exported);
  }
  const bool has_scheme = text.find(':') < text.find('/');
  if (has_scheme) {
    if (Location location = Location::parse(text); location.kind != Location::Kind::registry) {
      return without_digest(std::move(location));
    }
  }
  if (!has_scheme && !contains(text, "@") && (text.ends_with(".tar") || text.ends_with(".sif"))) {
    throw Error(Failure::usage, "an output starts with its kind",
                fmt::format("write `{}:{}`", text.ends_with(".sif") ? "sif" : "oci-archive", text));
  }
  throw Error(Failure::usage, "an output starts with its kind",
              "write `oci:DIR`, `oci-archive:FILE`, `docker-archive:FILE`, `sif:FILE` or `dir:DIR`, "
              "or use `--registry HOST/REPO` to push");
}

/// No shell fills in the `~/` of `oci:~/images`.
Location operand_location(const std::string& text) {
  Location location = Location::parse(text);
  if (const auto home = home_directory(); home && location.path.native().starts_with("~/")) {
    location.path = home->native() + location.path.native().substr(1);
  }
  return location;
}

Error no_oci_image(const std::string& text) {
  return {Failure::usage, fmt::format("`{}` is no OCI image: a SIF has no manifest", text),
          "build the venv with `--registry` or `--output oci:DIR`, and name that image", Code::malformed};
}

/// An image to be read. What people often give in place of one gets an answer of its own.
Location image_location(const std::string& text) {
  require_python_filled_in(text);
  if (const auto image = pipeline::image_of_run(text)) {
    return pipeline::snapshot_named(*image).value_or(Location::parse(*image));
  }
  if (auto snapshot = pipeline::snapshot_named(text)) {
    return *std::move(snapshot);
  }
  if (!Location{.kind = Location::kind_named_by(text)}.is_store()) {
    throw no_oci_image(text);
  }
  try {
    return operand_location(text);
  } catch (const Error&) {
    if (contains(text, "@")) {
      throw;  // It may hold a password, which that error hides.
    }
    if (text.ends_with(".sif")) {
      throw no_oci_image(text);
    }
    if (const auto stat = stat_path(text)) {
      const bool is_folder = stat->kind == FileKind::directory;
      throw Error(
          Failure::usage,
          fmt::format("`{}` is a {}, and an image's name starts with its kind", text, is_folder ? "folder" : "file"),
          is_folder
              ? fmt::format(
                    "for an OCI layout, write `oci:{}`; a model folder counts once a job has been given an image", text)
              : fmt::format("write `oci-archive:{0}` or `docker-archive:{0}`", text),
          Code::malformed);
    }
    if (text.starts_with("csw-") && !contains(text, "/")) {
      throw Error(Failure::usage, fmt::format("`{}` is a tag, and an image's name also says where it is", text),
                  fmt::format("write `{0}:{1}` for an image on this machine, or `HOST/REPO:{1}`",
                              default_layout().text(), text),
                  Code::malformed);
    }
    if (text.starts_with('/') || text.starts_with('.')) {
      throw Error(Failure::usage, fmt::format("`{}` does not exist", text),
                  "check the path; an image is `HOST/REPO:TAG`, `oci:DIR[:TAG]` or `oci-archive:FILE`",
                  Code::malformed);
    }
    throw;
  }
}

/// Unlike other images that are read, a base may be a SIF.
Location base_location(const std::string& text) {
  if (auto sif = sif_named(text)) {
    existing_file(Location::parse(text).path);
    return *std::move(sif);
  }
  try {
    return image_location(text);
  } catch (const Error&) {
    if (!text.ends_with(".sif") || text.find_first_of(":@") != std::string::npos) {
      throw;
    }
    throw Error(Failure::usage, fmt::format("`{}` names a file, and an image's name starts with its kind", text),
                fmt::format("write `sif:{}`", text), Code::malformed);
  }
}

std::optional<Credentials> login_from_variables() {
  const auto username = environment_variable("CSWBUILD_USERNAME");
  const auto password = environment_variable("CSWBUILD_PASSWORD");
  if (username.has_value() != password.has_value()) {
    throw Error(Failure::usage, "only one of `CSWBUILD_USERNAME` and `CSWBUILD_PASSWORD` is set",
                "set both, or neither to use the login of podman or docker");
  }
  return username ? std::optional(Credentials{*username, *password}) : std::nullopt;
}

/// With the login in the variables, if `location` is on the host that the login is for.
Endpoint endpoint_at(const Settings& settings, Location location, const std::string& login_host) {
  Endpoint endpoint{std::move(location), connection_of(settings)};
  if (!login_host.empty() && endpoint.location.host == login_host) {
    endpoint.options.credentials = login_from_variables();
  }
  return endpoint;
}

/// Empty where no `registry` is set.
std::string login_host_of(const Settings& settings) {
  const auto own = value_of(
      settings.registry, [](const std::string& text) { return registry_location(replace_all(text, "{python}", "3")); });
  return own ? own->host : "";
}

}  // namespace

registry::StoreOptions connection_of(const Settings& settings) {
  if (settings.client_key.value && !settings.client_cert.value) {
    throw Error(Failure::usage, fmt::format("{} names a key, but there is no certificate", settings.client_key.source),
                "pass `--client-cert` too");
  }
  return {.ca_certs = each_of(settings.ca_cert, existing_file),
          .ca_pem = settings.site.trust_roots,
          .client_cert = value_of(settings.client_cert, existing_file),
          .client_key = value_of(settings.client_key, existing_file),
          .verify_tls = !settings.no_tls_verify.value,
          .plain_http = settings.plain_http.value,
          .timeout = std::chrono::seconds(settings.timeout.value.value_or(0)),
          .retries = static_cast<int>(settings.retries.value.value_or(0))};
}

std::vector<std::string> tags_of(const Settings& settings) { return each_of(settings.tag, checked_tag); }

Endpoint image_endpoint(const Settings& settings, const std::string& operand) {
  return endpoint_at(settings, image_location(operand), login_host_of(settings));
}

Endpoint registry_endpoint(const Settings& settings) {
  const Location location = held(value_of(settings.registry, registry_location));
  Endpoint endpoint = endpoint_at(settings, location, location.host);
  endpoint.source = settings.registry.source;
  endpoint.options.access = registry::Access::push;
  return endpoint;
}

std::vector<Endpoint> cache_endpoints(const Settings& settings) {
  return each_of(settings.cache_from, [&](const std::string& name) {
    return endpoint_at(settings, registry_location(name), login_host_of(settings));
  });
}

CopyRequest copy_request(const Settings& settings, const std::string& source, const std::string& destination) {
  const Location from = image_location(source);
  Location to = without_digest(operand_location(destination));
  if (to.kind == Location::Kind::sif) {
    throw no_oci_image(destination);
  }
  to.path = to.kind == Location::Kind::snapshot ? real_location(to.path) : to.path;
  CopyRequest request{endpoint_at(settings, from, to.host), endpoint_at(settings, to, to.host), tags_of(settings)};
  request.destination.options.access = registry::Access::push;
  return request;
}

Location default_layout() {
  const auto home = xdg_directory("XDG_DATA_HOME", ".local/share");
  if (!home) {
    throw Error(Failure::usage, "there is no home folder to put the image in", "give `--output` or `--registry`");
  }
  return {.kind = Location::Kind::layout, .path = *home / "cswbuild/images"};
}

std::optional<Location> sif_named(const std::string& text) {
  return Location::kind_named_by(text) == Location::Kind::sif ? export_named(text) : std::nullopt;
}

Endpoint runnable_endpoint(const Settings& settings, const std::string& operand) {
  return Location::kind_named_by(operand) == Location::Kind::sif ? Endpoint{Location::parse(operand)}
                                                                 : image_endpoint(settings, operand);
}

Endpoint base_endpoint(const Settings& settings, const Text& base) {
  const Location location = held(value_of(base, base_location));
  if (location.kind == Location::Kind::snapshot) {
    throw Error(Failure::usage, fmt::format("`{}` is a snapshot, which has no system to be a base", location.text()),
                "name an image or a SIF", Code::malformed)
        .within(base.source);
  }
  Endpoint endpoint = endpoint_at(settings, location, location.host.empty() ? "" : login_host_of(settings));
  endpoint.source = base.source;
  return endpoint;
}

Location output_of(const Text& output) {
  const auto named = value_of(output, output_location);
  return named ? *named : default_layout();
}

}  // namespace cswbuild::cli
