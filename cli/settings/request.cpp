#include "cli/settings/request.h"

#include <fmt/core.h>

#include "cli/settings/allowances.h"
#include "pyspec/name.h"
#include "support/parallel.h"
#include "support/path.h"
#include "support/text.h"

namespace cswbuild::cli {
namespace {

using registry::Location;

/// What `convert` makes of each value of a setting. Its errors name the setting's source.
template <class Convert>
auto each_of(const Settings& settings, std::string_view name, Convert convert) {
  std::vector<decltype(convert(std::string()))> results;
  for (const std::string& value : settings.list(name)) {
    results.push_back(attributed_to(settings.source(name), [&] { return convert(value); }));
  }
  return results;
}

template <class Convert>
auto value_of(const Settings& settings, std::string_view name, Convert convert) {
  const auto results = each_of(settings, name, convert);
  return results.empty() ? std::nullopt : std::optional(results.front());
}

/// Absolute, and through the links in as much of it as exists.
fs::path real_location(const fs::path& path) {
  std::error_code failure;
  const fs::path absolute = fs::absolute(path, failure);
  // The first pass can uncover a link: `absent/../link`.
  const fs::path real = fs::weakly_canonical(fs::weakly_canonical(absolute, failure), failure);
  return join_path("", (failure ? absolute : real).native());
}

void keep_out_of_venv(const fs::path& folder, const fs::path& venv, std::string_view what, std::string_view remedy) {
  // A folder that is no venv has an error of its own to come.
  if (relative_to(real_location(folder).native(), venv.native()) && stat_path(venv / "pyvenv.cfg")) {
    throw Error(Failure::usage, fmt::format("the {} `{}` is inside the venv", what, folder.native()),
                fmt::format("a build never writes in the venv: name another folder with `{}`", remedy));
  }
}

std::optional<fs::path> cache_folder_for(const Settings& settings, const fs::path& venv) {
  const bool is_wanted = !settings.enabled("no-cache") || settings.outranks("cache-dir", "no-cache");
  std::optional<fs::path> folder = is_wanted ? cache_folder_of(settings) : std::nullopt;
  if (folder) {
    attributed_to(settings.source("cache-dir"), [&] { keep_out_of_venv(*folder, venv, "cache", "--cache-dir"); });
  } else {
    keep_out_of_venv(environment_variable("TMPDIR").value_or("/tmp"), venv, "temporary folder", "TMPDIR");
  }
  return folder;
}

fs::path existing_file(const std::string& path) {
  if (const auto stat = stat_path(path); !stat || stat->kind == FileKind::directory) {
    throw Error(Failure::usage, fmt::format("there is no file `{}`", path), "check the path");
  }
  return path;
}

fs::path existing_folder(const std::string& path) {
  if (const auto stat = stat_path(path); !stat || stat->kind != FileKind::directory) {
    throw Error(Failure::usage, fmt::format("there is no folder `{}`", path), "check the path");
  }
  return path;
}

/// As with pip, a folder is an index too.
std::string index_address(const std::string& text) {
  if (!contains(text, "://") && stat_path(text)) {
    return Url::from_path(real_location(text)).text();
  }
  Url::parse(text);
  return text;
}

std::string checked_tag(const std::string& tag) {
  registry::validate_tag(tag);
  return tag;
}

std::string package_name(const std::string& name) {
  if (!pyspec::is_valid_name(name)) {
    throw Error(Failure::usage, fmt::format("`{}` is no package name", name),
                "give the name alone, with no version or pattern, as `cswbuild scan` lists it");
  }
  return pyspec::normalise_name(name);
}

Location without_digest(Location location) {
  if (location.digest) {
    throw Error(Failure::usage, fmt::format("`{}` names a digest, which only the image can decide", location.text()),
                "leave out the `@` and what follows it");
  }
  return location;
}

Location registry_location(const std::string& text) {
  Location location = Location::parse(text);
  if (location.kind != Location::Kind::registry) {
    throw Error(Failure::usage, fmt::format("`{}` is no registry", text), fmt::format("write `--output {}`", text));
  }
  return without_digest(std::move(location));
}

Location output_location(const std::string& text) {
  const bool has_scheme = text.find(':') < text.find('/');
  if (has_scheme) {
    if (Location location = Location::parse(text); location.kind != Location::Kind::registry) {
      return without_digest(std::move(location));
    }
  }
  throw Error(Failure::usage, "an output starts with its kind",
              "write `oci:DIR`, `oci-archive:FILE`, `docker-archive:FILE`, `sif:FILE` or `dir:DIR`, "
              "or use `--registry HOST/REPO` to push");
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

registry::StoreOptions connection_of(const Settings& settings) {
  if (settings.text("client-key") && !settings.text("client-cert")) {
    throw Error(Failure::usage,
                fmt::format("{} names a key, but there is no certificate", settings.source("client-key")),
                "pass `--client-cert` too");
  }
  return {.ca_certs = each_of(settings, "ca-cert", existing_file),
          .ca_pem = settings.site().trust_roots,
          .client_cert = value_of(settings, "client-cert", existing_file),
          .client_key = value_of(settings, "client-key", existing_file),
          .verify_tls = !settings.enabled("no-tls-verify"),
          .plain_http = settings.enabled("plain-http"),
          .timeout = std::chrono::seconds(settings.number("timeout").value_or(0)),
          .retries = static_cast<int>(settings.number("retries").value_or(0))};
}

/// With the login in the variables, if `location` is on the host that the login is for.
Endpoint endpoint_at(const Settings& settings, Location location, const std::string& login_host) {
  Endpoint endpoint{std::move(location), connection_of(settings)};
  if (!login_host.empty() && endpoint.location.host == login_host) {
    endpoint.options.credentials = login_from_variables();
  }
  return endpoint;
}

/// The path of `dir:DIR` or `sif:FILE`.
std::string path_after_scheme(const std::string& text) {
  std::string path = text.substr(4);
  const bool is_sif = text.starts_with("sif:");
  if (path.empty() || path.starts_with('~') || (is_sif && path.ends_with('/'))) {
    throw Error(Failure::usage, fmt::format("`{}` names no {}", text, is_sif ? "file" : "folder"),
                fmt::format("write `{}`, with no `~` in front", is_sif ? "sif:FILE" : "dir:DIR"));
  }
  return path;
}

/// Nothing where `output` names a store, or gives way to `registry`.
std::optional<Export> export_of(const Settings& settings, const fs::path& venv) {
  const std::string output = settings.text("output").value_or("");
  const bool is_sif = output.starts_with("sif:");
  if ((!is_sif && !output.starts_with("dir:")) ||
      (settings.text("registry") && settings.outranks("registry", "output"))) {
    return std::nullopt;
  }
  return attributed_to(settings.source("output"), [&] {
    const std::string path = path_after_scheme(output);
    keep_out_of_venv(path, venv, "output", "--output");
    return Export{is_sif ? Export::Kind::sif : Export::Kind::directory, real_location(path), settings.source("output")};
  });
}

void check_outputs_fit_sif_base(const BuildRequest& request, const fs::path& base) {
  if (!request.targets.empty()) {
    throw Error(Failure::usage,
                fmt::format("the base `{}` is a SIF, which has no layers for an OCI image to build on", base.native()),
                "write `--output sif:FILE` with no registry, or name the OCI image that the SIF was made of");
  }
  if (request.exported && request.exported->path == base) {
    throw Error(Failure::usage, fmt::format("`{}` is both the base and the output", base.native()),
                "name another file with `--output`");
  }
}

std::vector<Endpoint> targets_of(const Settings& settings, registry::StoreOptions options, const fs::path& venv) {
  options.access = registry::Access::push;
  std::vector<Endpoint> targets;
  if (settings.text("registry") && !settings.outranks("output", "registry")) {
    targets.push_back({*value_of(settings, "registry", registry_location), options, settings.source("registry")});
    targets.back().options.credentials = login_from_variables();
  }
  if (!export_of(settings, venv) && (targets.empty() || !settings.outranks("registry", "output"))) {
    const auto named = value_of(settings, "output", output_location);
    const Endpoint& layout =
        targets.emplace_back(Endpoint{named ? *named : default_layout(), options, settings.source("output")});
    attributed_to(layout.source, [&] { keep_out_of_venv(layout.location.path, venv, "output", "--output"); });
  }
  return targets;
}

std::optional<Endpoint> base_of(const Settings& settings, registry::StoreOptions options,
                                const std::vector<Endpoint>& targets) {
  if (settings.text("base") == "host" || sif_base_of(settings)) {
    return std::nullopt;
  }
  const Location location = *value_of(settings, "base", Location::parse);
  if (location.kind == Location::Kind::registry && !targets.empty() && location.host == targets.front().location.host) {
    options.credentials = targets.front().options.credentials;
  }
  return Endpoint{location, std::move(options), settings.source("base")};
}

VenvRequest request_for_venv(const Settings& settings, const fs::path& venv) {
  const auto jobs = settings.number("jobs");
  const fs::path real_path = real_location(venv);
  return {.path = venv,
          .real_path = real_path,
          .source = settings.source("venv"),
          .cache_folder = cache_folder_for(settings, real_path),
          .cache_limit = cache_limit_of(settings),
          .jobs = jobs ? static_cast<unsigned>(*jobs) : default_jobs()};
}

BuildRequest request_of(const Settings& settings, bool with_targets, const std::optional<VenvRequest>& venv = {}) {
  BuildRequest request{.venv = venv ? *venv : venv_request(settings)};
  const registry::StoreOptions connection = connection_of(settings);
  if (with_targets) {
    request.targets = targets_of(settings, connection, request.venv.real_path);
    request.exported = export_of(settings, request.venv.real_path);
  }
  request.base = base_of(settings, connection, request.targets);
  request.sif_base = sif_base_of(settings);
  request.tags = each_of(settings, "tag", checked_tag);
  request.excluded = each_of(settings, "exclude", package_name);
  request.allowed = each_of(settings, "allow", allowable_code);
  request.resolve = {.index_url = value_of(settings, "index-url", index_address),
                     .extra_index_urls = each_of(settings, "extra-index-url", index_address),
                     .wheel_cache = value_of(settings, "wheel-cache", existing_folder),
                     .offline = settings.enabled("offline"),
                     .require_published = settings.enabled("require-published")};
  request.verify = settings.enabled("verify");
  if (const auto source = settings.text("source"); source != "auto") {
    request.source = source == "wheels" ? imagebuild::Source::wheels : imagebuild::Source::venv;
  }
  using imagebuild::Compression;
  request.build = {.compression = settings.text("compression") == "zstd" ? Compression::zstd : Compression::gzip,
                   .max_layers = *settings.number("max-layers"),
                   .epoch = static_cast<std::int64_t>(*settings.number("source-date-epoch"))};
  return request;
}

}  // namespace

Endpoint image_endpoint(const Settings& settings, const std::string& operand) {
  const auto own = value_of(settings, "registry", registry_location);
  return endpoint_at(settings, Location::parse(operand), own ? own->host : "");
}

Endpoint registry_endpoint(const Settings& settings) {
  const Location location = value_of(settings, "registry", registry_location).value();
  Endpoint endpoint = endpoint_at(settings, location, location.host);
  endpoint.options.access = registry::Access::push;
  return endpoint;
}

CopyRequest copy_request(const Settings& settings, const std::string& source, const std::string& destination) {
  const Location from = Location::parse(source);
  const Location to = without_digest(Location::parse(destination));
  CopyRequest request{endpoint_at(settings, from, to.host), endpoint_at(settings, to, to.host),
                      each_of(settings, "tag", checked_tag)};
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

std::optional<fs::path> cache_folder_of(const Settings& settings) {
  if (const auto named = settings.text("cache-dir")) {
    return Cache::own_folder(*named);
  }
  const auto home = xdg_directory("XDG_CACHE_HOME", ".cache");
  return home ? std::optional(Cache::own_folder(*home / "cswbuild")) : std::nullopt;
}

std::uint64_t cache_limit_of(const Settings& settings) {
  return *value_of(settings, "cache-size", [](const std::string& text) {
    if (const auto size = parse_size(text)) {
      return *size;
    }
    throw Error(Failure::usage, fmt::format("`{}` is no size", text),
                "write a whole number and a unit, such as `500MB`");
  });
}

VenvRequest venv_request(const Settings& settings) {
  const auto venv = settings.text("venv");
  if (!venv) {
    throw Error(Failure::usage, "no venv is named, and none is active", "give `--venv DIR`, or activate one");
  }
  return request_for_venv(settings, *venv);
}

std::optional<fs::path> sif_base_of(const Settings& settings) {
  if (!settings.text("base").value_or("").starts_with("sif:")) {
    return std::nullopt;
  }
  return value_of(settings, "base",
                  [](const std::string& text) { return real_location(existing_file(path_after_scheme(text))); });
}

BuildRequest build_request(const Settings& settings) {
  BuildRequest request = request_of(settings, true);
  if (request.sif_base) {
    attributed_to(settings.source("base"), [&] { check_outputs_fit_sif_base(request, *request.sif_base); });
  }
  return request;
}

BuildRequest check_request(const Settings& settings) {
  // The login for the registry also opens a base on that host.
  BuildRequest request = request_of(settings, settings.text("registry").has_value());
  request.targets.clear();
  request.exported.reset();
  request.resolve.revalidate = true;
  return request;
}

BuildRequest mirror_request(const Settings& settings, const std::optional<fs::path>& stand_in) {
  const auto folder = settings.text("wheel-cache");
  if (!folder) {
    throw Error(Failure::usage, "no folder is named for the wheels", "give `--wheel-cache DIR`");
  }
  if (settings.enabled("offline")) {
    throw Error(Failure::usage,
                fmt::format("a mirror is filled from an index, but {} is set", settings.source("offline")),
                "run it where an index can be reached, with `--no-offline`");
  }
  VenvRequest venv = stand_in ? request_for_venv(settings, *stand_in) : venv_request(settings);
  keep_out_of_venv(*folder, venv.real_path, "wheel cache", "--wheel-cache");
  if (!stat_path(*folder)) {
    make_directories(*folder);
  }
  if (stand_in) {
    venv.real_path = real_location(*folder);  // It names the memo, which is to outlast the stand-in.
  }
  return request_of(settings, settings.text("registry").has_value(), venv);
}

}  // namespace cswbuild::cli
