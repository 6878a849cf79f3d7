#include "registry/remote/remote_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <mutex>

#include "registry/referrers.h"
#include "registry/remote/download.h"
#include "registry/remote/referrers_api.h"
#include "registry/remote/refusal.h"
#include "registry/remote/upload.h"
#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

/// Without the OCI types, distribution calls an image that it has unknown.
Headers accept_manifests() {
  return {{"Accept", fmt::format("{}, {}, {}, {}", media_type::manifest, media_type::index, media_type::docker_manifest,
                                 media_type::docker_index)}};
}

std::string hint_for_kept_manifest(int status) {
  if (status == 401 || status == 403) {
    return "your login may push but not delete: ask the registry's administrator for that right, which in Harbor a "
           "maintainer has";
  }
  return status == 405
             ? "this registry deletes nothing: ask its administrator to allow that, as with `storage.delete.enabled` "
               "in distribution"
             : "a rule of the registry's, such as one for immutable tags, may keep the image: ask its administrator";
}

class RemoteStore final : public Store {
 public:
  RemoteStore(const Location& location, std::function<Endpoint()> connect, RetryPolicy policy)
      : location_(location),
        name_(location.host + '/' + location.repository),
        connect_(std::move(connect)),
        policy_(std::move(policy)),
        uploader_(name_, policy_) {}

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
    uploader_.upload(endpoint(), blob, std::move(session));
    return Transfer::uploaded;
  }

  std::unique_ptr<Reader> open_blob(const Descriptor& descriptor) override {
    const auto digest = descriptor.digest.text();
    return verified(open_download(endpoint().transport, url("blobs/" + digest), descriptor.size, policy_,
                                  fmt::format("download blob `{}` from `{}`", digest, name_)),
                    descriptor, name_);
  }

  std::optional<RawManifest> get_manifest(const std::string& reference) override {
    const std::string wanted = reference.empty() ? "latest" : reference;
    auto [response, bytes] = get_document(manifest_url(wanted), fmt::format("manifest `{}` of `{}`", wanted, name_));
    if (response.status == 404) {
      return std::nullopt;
    }
    if (response.status != 200) {
      throw refusal(response, fmt::format("read manifest `{}` of `{}`", wanted, name_));
    }
    if (contains(wanted, ":") && Digest::of(bytes).text() != wanted) {
      throw Error(Failure::unfinished, fmt::format("manifest `{}` of `{}` has another digest", wanted, name_),
                  "tell the registry's administrator", Code::digest_mismatch);
    }
    return RawManifest::of(std::move(bytes));
  }

  void put_manifest(const RawManifest& manifest, const std::vector<std::string>& tags,
                    const Referrers& referrers) override {
    if (!referrers.empty()) {
      put_reference(manifest, manifest.digest().text());  // Some registries take no referrer before its subject.
    }
    for (const Referrer& referrer : referrers) {
      attach(referrer);
    }
    // Whichever tag is refused, the image can then be found under the one that never moves.
    auto references = tags.empty() ? std::vector{manifest.digest().text()} : tags;
    const auto derived = derived_tag(manifest.digest());
    std::ranges::stable_partition(references, [&](const std::string& tag) { return tag == derived; });
    for (const auto& reference : references) {
      put_reference(manifest, reference);
    }
  }

  std::optional<Digest> find_digest(const std::string& tag) override {
    const HttpResponse answer = ask_about(tag);
    if (answer.status == 404) {
      return std::nullopt;
    }
    const auto digest = answer.status == 200 ? answer.header("Docker-Content-Digest") : std::nullopt;
    return digest && digest->starts_with("sha256:") ? Digest::parse(*digest) : Store::find_digest(tag);
  }

  void remove_manifest(const Digest& digest) override {
    auto response = send({.method = "DELETE", .url = manifest_url(digest.text())});
    if (response.status / 100 == 2 || response.status == 404) {
      return;
    }
    const Error error = refusal(response, fmt::format("delete from `{}`", name_));
    throw is_transient(response.status)
        ? error
        : Error(error.failure(), error.what(), hint_for_kept_manifest(response.status), error.code());
  }

  std::vector<std::string> list_tags() override {
    const std::string what = fmt::format("the tags of `{}`", name_);
    return read_tag_pages([&](const Url& page) { return get_document(page, what); }, url("tags/list"), what);
  }

  std::vector<Digest> list_referrers(const Digest& subject) override {
    auto listed = ask_referrers_api(subject);
    return listed ? std::move(*listed) : read_referrers_tag(*this, subject);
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

  HttpResponse ask_about(const std::string& reference) {
    return send({.method = "HEAD", .url = manifest_url(reference), .headers = accept_manifests()});
  }

  /// The answer, and its body if the status is 200. A body that breaks off is asked for again.
  std::pair<HttpResponse, std::string> get_document(const Url& place, const std::string& what) {
    std::string bytes;
    const Transport with_body = [&](const HttpRequest& request) {
      auto answer = endpoint().transport(request);
      if (answer.status == 200) {
        bytes = read_all(*answer.body, RawManifest::max_size, what);
      }
      return answer;
    };
    auto response = with_retries(with_body, policy_)({.url = place, .headers = accept_manifests()});
    return {std::move(response), std::move(bytes)};
  }

  std::optional<std::vector<Digest>> ask_referrers_api(const Digest& subject) {
    const std::string what = fmt::format("the referrers of `{}` in `{}`", subject.text(), name_);
    return read_referrers_api([&](const Url& page) { return get_document(page, what); },
                              url("referrers/" + subject.text()), what);
  }

  void attach(const Referrer& referrer) {
    try {
      put_reference(referrer.manifest, referrer.listing.digest.text());
      if (!ask_referrers_api(referrer.subject)) {
        add_to_referrers_tag(*this, referrer);
      }
    } catch (const Error& error) {
      if (error.code() == Code::blob_missing || error.code() == Code::network) {
        throw;
      }
      throw Error(error.failure(),
                  fmt::format("cannot attach the `{}` to the image: {}", referrer.listing.artifact_type, error.what()),
                  "ask the registry's administrator to allow OCI artifacts, or build without `--sbom`",
                  Code::referrer_refused);
    }
  }

  void put_reference(const RawManifest& manifest, const std::string& reference) {
    const auto target = manifest_url(reference);
    if (const HttpResponse present = ask_about(reference);
        present.status == 200 && present.header("Docker-Content-Digest") == manifest.digest().text()) {
      return;
    }
    auto response = send({.method = "PUT",
                          .url = target,
                          .headers = {{"Content-Type", manifest.media_type}},
                          .body = bytes_opener(manifest.bytes),
                          .body_size = manifest.bytes.size()});
    if (response.status / 100 == 2) {
      return;
    }
    const Error error = refusal(response, fmt::format("publish `{}` in `{}`", reference, name_));
    if (is_transient(response.status) || error.code() == Code::blob_missing) {
      throw Error(error);
    }
    // An immutable tag refuses even its own image, which an attempt whose answer was lost may have put there.
    const auto holder = holder_of(reference);
    if (!holder) {
      throw Error(error);
    }
    if (*holder != manifest.digest()) {
      throw Error(error.failure(), fmt::format("{}; the tag stays on `{}`", error.what(), holder->text()),
                  "the tag may be immutable, or your account may not move it: choose another `--tag`", error.code());
    }
  }

  std::optional<Digest> holder_of(const std::string& reference) {
    try {
      const auto held = get_manifest(reference);
      return held ? std::optional(held->digest()) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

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
      if (response.status == 201 || (response.status == 202 && response.header("Location"))) {
        return response;
      }
      return std::nullopt;
    } catch (const Error&) {
      return std::nullopt;  // If more than the mount is wrong, the upload will say so.
    }
  }

  const Location location_;
  const std::string name_;
  const std::function<Endpoint()> connect_;
  const RetryPolicy policy_;
  Uploader uploader_;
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
