#include "registry/local/layout_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "registry/image_tree.h"
#include "registry/local/catalogue.h"
#include "registry/referrers.h"
#include "support/fs/folder.h"
#include "support/fs/leftovers.h"
#include "support/fs/lock.h"
#include "support/fs/temporary.h"

namespace cswbuild::registry {
namespace {

/// What another build is just writing does not count.
bool holds_other_files(const fs::path& folder) {
  return !std::ranges::all_of(names_in_if_readable(folder),
                              [](const std::string& name) { return name.starts_with(".cswbuild-"); });
}

class LayoutStore final : public Store {
 public:
  LayoutStore(const fs::path& folder, Access access)
      : root_(absolute_place(folder)), blobs_(root_ / "blobs/sha256"), access_(access) {}

  void connect() override {
    const auto stat = stat_path(root_);
    const bool is_free = !stat || (stat->kind == FileKind::directory && !holds_other_files(root_));
    if (!stat_path(root_ / "oci-layout") && (!is_free || access_ == Access::pull)) {
      throw Error(Failure::usage,
                  fmt::format("`{}` {}", root_.native(), stat ? "is not an OCI layout" : "does not exist"),
                  access_ == Access::push ? "name a new or empty folder, or one that holds a layout"
                                          : "name a folder that has `oci-layout` and `index.json` in it");
    }
    if (access_ == Access::push) {
      check_writable(root_);
      remove_leftovers(root_);
    }
  }

  bool has_blob(const Descriptor& descriptor) override {
    const auto stat = stat_file(blobs_ / descriptor.digest.hex());
    return stat && stat->size == descriptor.size;
  }

  Transfer put_blob(const Blob& blob) override {
    create();
    AtomicFile file(root_);
    const auto source = blob.home ? blob.home->text() : "this build";
    drain(*verified(blob.open(), blob.descriptor, source), [&](std::string_view bytes) { file.write(bytes); });
    file.commit(blobs_ / blob.descriptor.digest.hex());
    return Transfer::uploaded;
  }

  std::unique_ptr<Reader> open_blob(const Descriptor& descriptor) override {
    return verified(open_file(blobs_ / descriptor.digest.hex()), descriptor, root_.native());
  }

  std::optional<RawManifest> get_manifest(const std::string& reference) override {
    connect();
    const auto digest = reference.starts_with("sha256:") ? Digest::parse(reference)
                                                         : find_listed(parse_catalogue(read_index()), reference, root_);
    if (!digest) {
      return std::nullopt;
    }
    auto bytes = read_file_if_present(blobs_ / digest->hex(), RawManifest::max_size);
    if (!bytes) {
      return std::nullopt;
    }
    const auto reader = verified(open_bytes(*bytes), {.digest = *digest, .size = bytes->size()}, root_.native());
    return RawManifest::of(read_all(*reader, RawManifest::max_size, "the manifest"));
  }

  void put_child_manifest(const RawManifest& manifest) override {
    if (const Blob blob = Blob::of(manifest.media_type, manifest.bytes); !has_blob(blob.descriptor)) {
      put_blob(blob);
    }
  }

  void put_manifest(const RawManifest& manifest, const std::vector<std::string>& tags,
                    const Referrers& referrers) override {
    create();
    put_child_manifest(manifest);
    std::vector<Descriptor> entries = index_entries(manifest, tags);
    for (const Referrer& referrer : referrers) {
      put_child_manifest(referrer.manifest);
      entries.push_back(referrer.listing);
    }
    update_index(entries, [&] { require_blobs(manifest, referrers); });
    const std::scoped_lock guard(mutex_);
    findings_ = judge_for_layout(manifest);
  }

  std::optional<Digest> find_digest(const std::string& tag) override {
    const Catalogue listed = parse_catalogue(read_index());
    const auto found = std::ranges::find(listed, tag, &Listing::name);
    return found != listed.end() ? std::optional(found->digest) : std::nullopt;
  }

  std::vector<Digest> list_referrers(const Digest& subject) override {
    std::vector<Digest> listed = parse_artifacts(read_index());
    append(listed, read_referrers_tag(*this, subject));
    return listed;
  }

  std::vector<std::string> tags_of(const Digest& digest) override {
    return tags_listed(parse_catalogue(read_index()), digest);
  }

  [[nodiscard]] Findings findings() const override {
    const std::scoped_lock lock(mutex_);
    return findings_;
  }

  [[nodiscard]] std::string image_name(const Digest& /*digest*/, const std::string& tag) const override {
    return Location{.kind = Location::Kind::layout, .path = root_, .tag = tag}.text();
  }

 private:
  /// The marker comes first, so that a build that starts meanwhile sees a layout.
  void create() {
    const std::scoped_lock lock(mutex_);
    if (sign_of_work_) {
      return;
    }
    connect();
    make_directories(root_);
    if (!stat_path(root_ / "oci-layout")) {
      write_file(root_ / "oci-layout", layout_marker);
    }
    make_shared_folder(blobs_.parent_path());
    make_shared_folder(blobs_);
    sign_of_work_.emplace(root_);
  }

  [[nodiscard]] std::string index_with(const std::string& index, const std::vector<Descriptor>& entries) const {
    try {
      return with_entries(index, entries);
    } catch (const Error& error) {
      throw error.within(fmt::format("`{}`", index_path().native()));
    }
  }

  /// `prune_layout` may have removed one since it was asked for.
  void require_blobs(const RawManifest& manifest, const Referrers& referrers) {
    ImageTree tree = ImageTree::walk(manifest, manifests_of(*this));
    tree.attach(referrers, manifests_of(*this));
    for (const Descriptor& blob : tree.blobs()) {
      if (!has_blob(blob)) {
        throw Error(Failure::unfinished, fmt::format("`{}` has lost blob `{}`", root_.native(), blob.digest.text()),
                    "run the command again", Code::blob_missing);
      }
    }
  }

  /// A build that changes nothing takes no lock. One that was stopped for so long that it lost the lock starts over.
  void update_index(const std::vector<Descriptor>& entries, const std::function<void()>& check_under_lock) {
    if (const auto listed = read_index(); index_with(listed, entries) == listed) {
      return;
    }
    const fs::path lock_path = root_ / layout_lock_name;
    for (int attempt = 0; attempt < 3; ++attempt) {
      const FileLock lock(lock_path, std::chrono::minutes(2));
      check_under_lock();
      if (lock.publish(index_path(), index_with(read_index(), entries))) {
        return;
      }
    }
    throw Error(Failure::unfinished, fmt::format("cannot take the lock `{}`", lock_path.native()),
                "if no other build is writing to this layout, remove that file");
  }

  [[nodiscard]] fs::path index_path() const { return root_ / "index.json"; }

  [[nodiscard]] std::string read_index() const {
    return read_file_if_present(index_path(), max_catalogue_size).value_or(std::string(empty_index));
  }

  const fs::path root_;
  const fs::path blobs_;
  const Access access_;
  mutable std::mutex mutex_;
  Findings findings_;
  std::optional<AtomicFile> sign_of_work_;  ///< Tells a prune that blobs which no image lists may be on their way in.
};

}  // namespace

std::unique_ptr<Store> open_layout(const fs::path& folder, Access access) {
  return std::make_unique<LayoutStore>(folder, access);
}

}  // namespace cswbuild::registry
