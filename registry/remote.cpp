#include "registry/remote.h"

#include <fmt/core.h>

#include <exception>
#include <mutex>

#include "registry/refusal.h"
#include "support/text.h"

namespace cswbuild::registry {
namespace {

/// Without the OCI types, distribution calls an image that it has unknown.
Headers accept_manifests() {
  return {{"Accept", fmt::format("{}, {}, {}, {}", media_type::manifest, media_type::index, media_type::docker_manifest,
                                 media_type::docker_index)}};
}

class RemoteStore final : public Store {
 public:
  RemoteStore(const Location& location, std::function<Endpoint()> connect, RetryPolicy policy)
      : location_(location),
        name_(location.host + '/' + location.repository),
        connect_(std::move(connect)),
        policy_(std::move(policy)) {}

  void connect() override { endpoint(); }

  bool has_blob(const Descriptor& descriptor) override {
    auto response = send({.method = "HEAD", .url = url("blobs/" + descriptor.digest.text())});
    if (response.status == 200 || response.status == 404) {
      return response.status == 200;
    }
    throw refusal(response, fmt::format("look for blob `{}` in `{}`", descriptor.digest.text(), name_));
  }

  Transfer put_blob(const Blob& blob) override {
    auto session = try_mount(blob);
    if (session && session->status == 201) {
      return Transfer::mounted;
    }

    // A half-received upload cannot be resumed everywhere, so each attempt has a session of its own.
    const Transport attempt = [&](const HttpRequest& start) {
      auto opened = session ? *std::exchange(session, std::nullopt) : endpoint().transport(start);
      return opened.status == 202 ? fill_session(opened, blob) : std::move(opened);
    };
    auto response = with_retries(attempt, policy_)({.method = "POST", .url = url("blobs/uploads/")});
    if (response.status == 201) {
      return Transfer::uploaded;
    }
    throw refusal(response, fmt::format("upload blob `{}` to `{}`", blob.descriptor.digest.text(), name_));
  }

  std::unique_ptr<Reader> open_blob(const Descriptor& descriptor) override {
    auto response = send({.url = url("blobs/" + descriptor.digest.text())});
    if (response.status == 200) {
      return verified(std::move(response.body), descriptor, name_);
    }
    throw refusal(response, fmt::format("download blob `{}` from `{}`", descriptor.digest.text(), name_));
  }

  std::optional<RawManifest> get_manifest(const std::string& reference) override {
    const std::string wanted = reference.empty() ? "latest" : reference;
    auto response = send({.url = manifest_url(wanted), .headers = accept_manifests()});
    if (response.status == 404) {
      return std::nullopt;
    }
    if (response.status != 200) {
      throw refusal(response, fmt::format("read manifest `{}` of `{}`", wanted, name_));
    }
    auto bytes = read_all(*response.body, RawManifest::max_size, fmt::format("manifest `{}` of `{}`", wanted, name_));
    if (contains(wanted, ":") && Digest::of(bytes).text() != wanted) {
      throw Error(Failure::unfinished, fmt::format("manifest `{}` of `{}` has another digest", wanted, name_),
                  "tell the registry's administrator", "digest-mismatch");
    }
    return RawManifest::of(std::move(bytes));
  }

  void put_manifest(const RawManifest& manifest, const std::vector<std::string>& tags) override {
    const auto digest = manifest.digest().text();
    for (const auto& reference : tags.empty() ? std::vector{digest} : tags) {
      const auto target = manifest_url(reference);
      const auto present = send({.method = "HEAD", .url = target, .headers = accept_manifests()});
      if (present.status == 200 && present.header("Docker-Content-Digest") == digest) {
        continue;
      }
      auto response = send({.method = "PUT",
                            .url = target,
                            .headers = {{"Content-Type", manifest.media_type}},
                            .body = bytes_opener(manifest.bytes),
                            .body_size = manifest.bytes.size()});
      if (response.status / 100 != 2) {
        throw refusal(response, fmt::format("publish `{}` in `{}`", reference, name_));
      }
    }
  }

  [[nodiscard]] std::string image_name(const Digest& digest, const std::string& /*tag*/) const override {
    return name_ + '@' + digest.text();
  }

 private:
  /// A failure is remembered too, so that many threads do not each wait for a registry that is away.
  const Endpoint& endpoint() {
    const std::scoped_lock lock(mutex_);
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    try {
      if (!endpoint_) {
        endpoint_ = connect_();
      }
    } catch (const Error&) {
      failure_ = std::current_exception();
      throw;
    }
    return *endpoint_;
  }

  Url url(std::string_view path) {
    Url url = endpoint().url;
    url.path += path;
    return url;
  }

  Url manifest_url(std::string_view reference) { return url("manifests/" + percent_encode(reference, ":")); }

  HttpResponse send(const HttpRequest& request) { return with_retries(endpoint().transport, policy_)(request); }

  /// 201 says that the blob is mounted; 202 that it is not, and that an upload session is open instead.
  std::optional<HttpResponse> try_mount(const Blob& blob) {
    if (!blob.home || blob.home->kind != Location::Kind::registry || blob.home->host != location_.host) {
      return std::nullopt;
    }
    const auto target = url("blobs/uploads/")
                            .with_query("mount", blob.descriptor.digest.text())
                            .with_query("from", blob.home->repository);
    try {
      auto response = send({.method = "POST", .url = target});
      if (response.status == 201 || response.status == 202) {
        return response;
      }
    } catch (const Error& error) {
      if (error.code() != "unauthorized") {
        throw;
      }
    }
    return std::nullopt;
  }

  /// The registry checks the digest, so the bytes are not hashed here as well.
  HttpResponse fill_session(const HttpResponse& session, const Blob& blob) {
    const auto location = session.header("Location");
    if (!location) {
      throw Error(Failure::unfinished, fmt::format("`{}` opened an upload without saying where", name_),
                  "check that no proxy in front of the registry drops the `Location` header");
    }
    auto target = session.url.resolve(*location).with_query("digest", blob.descriptor.digest.text());
    if (session.url.scheme == "https" && target.scheme != "https") {
      throw Error(Failure::unfinished,
                  fmt::format("`{}` wants uploads at `{}`, which is not encrypted", name_, target.origin()),
                  "ask the registry's administrator to have its proxy set `X-Forwarded-Proto`", "tls");
    }
    auto response = endpoint().transport({.method = "PUT",
                                          .url = std::move(target),
                                          .headers = {{"Content-Type", "application/octet-stream"}},
                                          .body = blob.open,
                                          .body_size = blob.descriptor.size});
    if (response.status == 404 || response.status == 416) {
      throw Error(Failure::unfinished,
                  fmt::format("`{}` lost the upload of blob `{}`", name_, blob.descriptor.digest.text()),
                  "try again later, or tell the registry's administrator", "network");
    }
    return response;
  }

  const Location location_;
  const std::string name_;
  const std::function<Endpoint()> connect_;
  const RetryPolicy policy_;
  std::mutex mutex_;
  std::optional<Endpoint> endpoint_;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<Store> open_remote(const Location& location, std::function<Endpoint()> connect,
                                   const RetryPolicy& policy) {
  return std::make_unique<RemoteStore>(location, std::move(connect), policy);
}

}  // namespace cswbuild::registry
