#include "cluster/site/cluster_config.h"

#include <openssl/err.h>
#include <openssl/x509.h>

#include "support/http/roots.h"
#include "support/text/encoding.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

/// Empty where the field is absent or null.
std::string config_text(const Json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) {
    return {};
  }
  if (!found->is_string()) {
    throw Error::malformed(fmt::format("`{}` is no string", name));
  }
  return std::string(trim(found->get_ref<const std::string&>()));
}

Json config_objects(const Json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) {
    return Json::array();
  }
  if (!found->is_array() || !std::all_of(found->begin(), found->end(), std::mem_fn(&Json::is_object))) {
    throw Error::malformed(fmt::format("`{}` is no list of objects", name));
  }
  return *found;
}

/// Of two the last, as for the client.
const Json* object_named(const Json& objects, const std::string& name) {
  const Json* found = nullptr;
  for (const Json& object : objects) {
    found = config_text(object, "name") == name ? &object : found;
  }
  return found;
}

Json current_cluster(const Json& config, const fs::path& file, Findings& findings) {
  const Json clusters = config_objects(config, "clusters");
  if (clusters.empty()) {
    throw Error::malformed("it lists no `clusters`");
  }
  const Json contexts = config_objects(config, "contexts");
  const std::string current = config_text(config, "currentContext");
  std::string fault = current.empty() ? "it has no `currentContext`" : fmt::format("it has no context `{}`", current);
  if (const Json* context = object_named(contexts, current)) {
    const std::string name = config_text(*context, "cluster");
    if (const Json* cluster = object_named(clusters, name)) {
      return *cluster;
    }
    fault = fmt::format("the context `{}` names the cluster `{}`, which is not listed", current, name);
  }
  if (clusters.size() > 1) {
    throw Error::malformed(fault);
  }
  findings.push_back({.code = Code::cluster_context,
                      .message = fmt::format("`{}`: {}; its only cluster, `{}`, is taken", file.native(), fault,
                                             config_text(clusters.front(), "name")),
                      .hint = "ask the site's administrator to correct the context"});
  return clusters.front();
}

std::optional<std::string> from_wrapped_base64(std::string text) {
  std::erase_if(text, [](unsigned char c) { return c <= ' '; });
  return from_base64(text);
}

void add_certificate(const Json& holder, const std::string& what, ClusterConfig& config) {
  const std::string source = fmt::format("`{}`: {}", config.file.native(), what);
  if (const std::string encoded = config_text(holder, "certificateAuthorityData"); !encoded.empty()) {
    const auto data = from_wrapped_base64(encoded);
    if (!data) {
      throw Error::malformed(fmt::format("{}: `certificateAuthorityData` is not base64", what));
    }
    config.certificates.push_back({.source = source, .data = *data});
  } else if (const std::string path = config_text(holder, "certificateAuthority"); !path.empty()) {
    if (contains(path, "-----")) {
      throw Error::malformed(fmt::format("{}: `certificateAuthority` holds PEM text, not the path of a file", what));
    }
    // A relative path must not make a trust root of whatever the current folder holds.
    config.certificates.push_back({.source = source, .file = config.file.parent_path() / path});
  }
}

ClusterConfig config_of(const Json& cluster, const fs::path& file) {
  ClusterConfig config{file, config_text(cluster, "name"), config_text(cluster, "server"),
                       config_text(cluster, "authority")};
  add_certificate(cluster, fmt::format("cluster `{}`", config.name), config);
  for (const Json& space : config_objects(cluster, "namespaces")) {
    const std::string& name = config.namespaces.emplace_back(config_text(space, "name"));
    add_certificate(space, fmt::format("namespace `{}`", name), config);
  }
  return config;
}

/// One root that OpenSSL cannot read would fail every TLS connection, so each is parsed and written anew.
std::string checked_pem_body(std::string_view body) {
  constexpr std::size_t line_length = 64;
  const std::string der = from_wrapped_base64(std::string(body)).value_or("");
  const std::vector<unsigned char> bytes(der.begin(), der.end());
  const unsigned char* next = bytes.data();
  const std::unique_ptr<X509, decltype(&X509_free)> parsed(
      bytes.empty() ? nullptr : d2i_X509(nullptr, &next, static_cast<long>(bytes.size())), X509_free);
  if (!parsed) {
    ERR_clear_error();
    throw Error::malformed("a certificate is damaged");
  }
  const std::string encoded = to_base64(der);
  std::string wrapped;
  for (std::size_t start = 0; start < encoded.size(); start += line_length) {
    wrapped += encoded.substr(start, line_length) + '\n';
  }
  return wrapped;
}

std::string certificates_in(std::string_view pem) {
  constexpr std::string_view first = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view last = "-----END CERTIFICATE-----";
  std::string certificates;
  for (std::size_t start = pem.find(first); start != std::string_view::npos; start = pem.find(first, start + 1)) {
    const std::size_t end = pem.find("-----", start + first.size());
    if (end == std::string_view::npos || !pem.substr(end).starts_with(last)) {
      throw Error::malformed("a certificate is cut short");
    }
    const std::string_view body = pem.substr(start + first.size(), end - start - first.size());
    certificates += fmt::format("{}\n{}{}\n", first, checked_pem_body(body), last);
  }
  if (certificates.empty()) {
    throw Error::malformed("this is no PEM certificate");
  }
  return certificates;
}

}  // namespace

std::string Certificate::read() const {
  try {
    return certificates_in(file ? read_certificates(*file) : data);
  } catch (const Error& error) {
    throw error.within(source);
  }
}

ClusterConfig parse_cluster_config(std::string_view json, const fs::path& file, Findings& findings) {
  try {
    return config_of(current_cluster(parse_json(json, "this"), file, findings), file);
  } catch (const Error& error) {
    throw Error(Failure::usage, error.what(), "ask the site's administrator to correct the cluster config",
                Code::malformed)
        .within(fmt::format("`{}`", file.native()));
  }
}

}  // namespace cswbuild::cluster
