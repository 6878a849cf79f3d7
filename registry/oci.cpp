#include "registry/oci.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "support/error.h"
#include "support/sha256.h"
#include "support/text/encoding.h"

namespace cswbuild::registry {
namespace {

constexpr std::string_view sha256_prefix = "sha256:";

class VerifiedReader final : public Reader {
 public:
  VerifiedReader(std::unique_ptr<Reader> reader, const Descriptor& expected, std::string_view source)
      : reader_(std::move(reader)), digest_(expected.digest), size_(expected.size), source_(source) {}

  std::size_t read(std::span<char> buffer) override {
    const auto count = reader_->read(buffer);
    seen_ += count;
    if (seen_ > size_) {
      throw mismatch(fmt::format("is longer than {} bytes", size_));
    }
    if (count > 0) {
      hash_.update({buffer.data(), count});
      return count;
    }
    if (seen_ < size_) {
      throw mismatch(fmt::format("ends after {} of {} bytes", seen_, size_));
    }
    if (!actual_) {
      actual_ = Digest::from_sha256(hash_.finish());
    }
    if (actual_ != digest_) {
      throw mismatch(fmt::format("has the digest `{}`", actual_->text()));
    }
    return 0;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return size_; }

 private:
  [[nodiscard]] Error mismatch(std::string_view cause) const {
    return {Failure::unfinished, fmt::format("blob `{}` from `{}` {}", digest_.text(), source_, cause),
            "that copy is damaged: try again, and replace it if the error stays", Code::digest_mismatch};
  }

  std::unique_ptr<Reader> reader_;
  Digest digest_;
  std::uint64_t size_;
  std::string source_;
  Sha256 hash_;
  std::uint64_t seen_ = 0;
  std::optional<Digest> actual_;
};

}  // namespace

std::string as_oci_media_type(std::string_view type) {
  constexpr std::pair<std::string_view, std::string_view> names[] = {
      {media_type::docker_manifest, media_type::manifest},
      {media_type::docker_index, media_type::index},
      {"application/vnd.docker.container.image.v1+json", media_type::config},
      {"application/vnd.docker.image.rootfs.diff.tar", media_type::tar_layer},
      {"application/vnd.docker.image.rootfs.diff.tar.gzip", media_type::gzip_layer},
      {"application/vnd.docker.image.rootfs.diff.tar.zstd", media_type::zstd_layer},
  };
  for (const auto& [docker, oci] : names) {
    if (type == docker) {
      return std::string(oci);
    }
  }
  return std::string(type);
}

Digest Digest::parse(std::string_view text) {
  if (!text.starts_with(sha256_prefix) || text.size() != sha256_prefix.size() + 64 ||
      text.find_first_not_of("0123456789abcdef", sha256_prefix.size()) != std::string_view::npos) {
    throw Error::malformed(
        fmt::format("the digest `{}` is not `sha256:` and 64 lower-case hex digits", text.substr(0, 140)));
  }
  Digest digest;
  digest.text_ = text;
  return digest;
}

Digest Digest::of(std::string_view bytes) { return from_sha256(sha256(bytes)); }

Digest Digest::from_sha256(std::string_view raw_hash) { return parse(std::string(sha256_prefix) + to_hex(raw_hash)); }

Platform Platform::of_this_machine() {
  utsname system{};
  ::uname(&system);
  return of_machine(system.machine);
}

Platform Platform::of_machine(std::string_view machine) {
  if (machine == "x86_64") {
    return {.architecture = "amd64"};
  }
  if (machine == "aarch64") {
    return {.architecture = "arm64"};
  }
  if (machine == "i386" || machine == "i686") {
    return {.architecture = "386"};
  }
  if (machine == "armv7l") {
    return {.architecture = "arm", .variant = "v7"};
  }
  return {.architecture = std::string(machine)};
}

std::unique_ptr<Reader> verified(std::unique_ptr<Reader> reader, const Descriptor& expected, std::string_view source) {
  return std::make_unique<VerifiedReader>(std::move(reader), expected, source);
}

}  // namespace cswbuild::registry
