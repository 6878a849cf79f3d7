#include "registry/local/archive_store.h"

#include <fmt/core.h>

#include <mutex>
#include <set>

#include "registry/local/archive_contents.h"
#include "registry/local/archive_tables.h"
#include "registry/referrers.h"
#include "support/fs/temporary.h"

namespace cswbuild::registry {
namespace {

/// Docker has no tag without a repository.
constexpr std::string_view default_archive_repository = "localhost/cswbuild";

Finding docker_archive_caveat(const RawManifest& manifest) {
  return {.code = Code::digest_not_portable,
          .message = fmt::format("cswbuild reads this Docker archive with its digest intact, but podman, skopeo and "
                                 "Docker's classic store give the image another{}",
                                 manifest.is_index() ? ", and see one platform only" : ""),
          .hint = "where the digest matters to those tools, write an `oci-archive:`"};
}

class ArchiveStore final : public Store {
 public:
  ArchiveStore(Location location, Access access) : location_(std::move(location)), access_(access) {
    location_.path = absolute_place(location_.path);
    if (is_docker() && access == Access::push && location_.repository.empty()) {
      location_.repository = default_archive_repository;
    }
  }

  void connect() override { contents(); }

  bool has_blob(const Descriptor& descriptor) override {
    const ArchiveContents* old = contents();
    const std::scoped_lock lock(mutex_);
    return pending_.contains(descriptor.digest) || (old != nullptr && old->has_blob(descriptor));
  }

  /// The order of the members must not depend on which thread comes first, so blobs wait for the manifest.
  Transfer put_blob(const Blob& blob) override {
    connect();
    const auto open = [blob] {
      return verified(blob.open(), blob.descriptor, blob.home ? blob.home->text() : "this build");
    };
    Opener waiting = blob.is_lasting ? open : spool(*open(), blob.descriptor);
    const std::scoped_lock lock(mutex_);
    pending_[blob.descriptor.digest] = std::move(waiting);
    return Transfer::uploaded;
  }

  std::unique_ptr<Reader> open_blob(const Descriptor& descriptor) override {
    const ArchiveContents* old = contents();
    if (std::unique_lock lock(mutex_); pending_.contains(descriptor.digest)) {
      const Opener open = pending_.at(descriptor.digest);
      lock.unlock();
      return open();
    }
    if (old == nullptr || !old->has_blob(descriptor)) {
      throw Error(Failure::usage, fmt::format("`{}` lacks the blob `{}`", path().native(), descriptor.digest.text()),
                  "make or transfer the archive again");
    }
    return old->open_blob(descriptor);
  }

  std::optional<RawManifest> get_manifest(const std::string& reference) override {
    const ArchiveContents* old = contents();
    if (old == nullptr) {
      return std::nullopt;
    }
    const auto digest = reference.starts_with("sha256:")
                            ? Digest::parse(reference)
                            : find_listed(old->catalogue(), name_in_archive(location_, reference), path());
    if (digest && old->is_reconstructed(*digest)) {
      const std::scoped_lock lock(mutex_);
      findings_ = {{.code = Code::digest_changed,
                    .message = fmt::format("`{}` holds no manifest, so the image has a new digest", path().native()),
                    .hint = "to keep a digest, make the archive with `cswbuild copy`, or as an `oci-archive:`"}};
    }
    return digest ? old->find_manifest(*digest) : std::nullopt;
  }

  void put_child_manifest(const RawManifest& manifest) override {
    const std::scoped_lock lock(mutex_);
    children_[manifest.digest()] = manifest;
  }

  void put_manifest(const RawManifest& manifest, const std::vector<std::string>& tags,
                    const Referrers& referrers) override {
    const auto find_child = [&](const Digest& digest) {
      const std::scoped_lock lock(mutex_);
      return children_.contains(digest) ? std::optional(children_.at(digest)) : std::nullopt;
    };
    ImageTree tree = ImageTree::walk(manifest, find_child);
    tree.attach(referrers, find_child);
    if (!tree.missing.empty()) {
      throw Error::malformed(fmt::format("the index lists `{}`, which was not stored", tree.missing[0].text()));
    }
    const std::set<std::string> sorted_tags(tags.begin(), tags.end());
    const ArchiveTables tables = archive_tables(location_, tree, sorted_tags);
    const auto members = members_for(tree, tables);
    if (!is_written(members, tables)) {
      const fs::path target = real_path();
      make_directories(target.parent_path());
      AtomicFile file(target.parent_path());
      write_tar_file(file.file(), members);
      file.commit(target);
    }
    const std::scoped_lock lock(mutex_);
    findings_ = is_docker() ? Findings{docker_archive_caveat(manifest)} : judge_for_layout(manifest);
    sole_tag_ = is_docker() || tags.empty() ? "" : leading_tag(location_, manifest.digest(), sorted_tags);
    is_read_ = false;
    pending_.clear();
    spool_folder_.reset();
  }

  std::vector<Digest> list_referrers(const Digest& subject) override {
    const ArchiveContents* old = contents();
    std::vector<Digest> listed = old != nullptr ? old->artifacts() : std::vector<Digest>();
    append(listed, read_referrers_tag(*this, subject));
    return listed;
  }

  std::vector<std::string> tags_of(const Digest& digest) override {
    const ArchiveContents* old = contents();
    return old != nullptr ? tags_listed(old->catalogue(), digest) : std::vector<std::string>();
  }

  [[nodiscard]] Findings findings() const override {
    const std::scoped_lock lock(mutex_);
    return findings_;
  }

  [[nodiscard]] std::string image_name(const Digest& /*digest*/, const std::string& tag) const override {
    const std::scoped_lock lock(mutex_);
    const std::string& known = sole_tag_.empty() ? tag : sole_tag_;
    return Location{.kind = location_.kind, .repository = location_.repository, .path = path(), .tag = known}.text();
  }

 private:
  [[nodiscard]] bool is_docker() const { return location_.kind == Location::Kind::docker_archive; }
  [[nodiscard]] const fs::path& path() const { return location_.path; }

  /// A link to the archive stays a link.
  [[nodiscard]] fs::path real_path() const {
    std::error_code error;
    const fs::path real = fs::weakly_canonical(path(), error);
    return error ? path() : real;
  }

  /// Null where there is no archive yet.
  const ArchiveContents* contents() {
    const std::scoped_lock lock(mutex_);
    if (!is_read_) {
      contents_ = access_ == Access::push ? read_replaceable() : read_contents();
      is_read_ = true;
    }
    return contents_.get();
  }

  [[nodiscard]] std::unique_ptr<ArchiveContents> read_contents() const {
    if (const auto stat = stat_path(path()); !stat || stat->kind != FileKind::regular) {
      throw Error(Failure::usage, fmt::format("`{}` {}", path().native(), stat ? "is not a file" : "does not exist"),
                  "name a tar file, or write `oci:DIR` for a layout in a folder");
    }
    try {
      return std::make_unique<ArchiveContents>(path(), location_.kind);
    } catch (const Error& error) {
      if (error.code() != Code::malformed) {
        throw;
      }
      throw Error(Failure::usage, fmt::format("`{}`: {}", path().native(), error.what()),
                  error.hint().empty() ? "make or transfer the archive again" : error.hint(), error.code());
    }
  }

  [[nodiscard]] std::unique_ptr<ArchiveContents> read_replaceable() const {
    check_writable(real_path().parent_path());
    if (const auto stat = stat_path(path()); !stat || (stat->kind == FileKind::regular && stat->size == 0)) {
      return nullptr;
    }
    try {
      auto old = read_contents();
      const Catalogue& listed = old->catalogue();
      if (std::ranges::any_of(listed, [&](const Listing& each) { return each.digest != listed[0].digest; })) {
        throw Error(Failure::usage, fmt::format("`{}` holds more than one image", path().native()));
      }
      if (listed.empty() ||
          std::ranges::count(tags_listed(listed, listed[0].digest), derived_tag(listed[0].digest)) == 0) {
        throw Error(Failure::usage, fmt::format("`{}` was written by another tool", path().native()));
      }
      return old;
    } catch (const Error& error) {
      throw Error(Failure::usage, fmt::format("{}, so it is not replaced", error.what()),
                  "name another file, or remove this one first");
    }
  }

  Opener spool(Reader& reader, const Descriptor& descriptor) {
    const fs::path folder = spool_folder();
    AtomicFile file(folder);
    drain(reader, [&](std::string_view bytes) { file.write(bytes); });
    const fs::path spooled = folder / descriptor.digest.hex();
    file.commit(spooled, Durability::unsynced);
    return [spooled] { return open_file(spooled); };
  }

  fs::path spool_folder() {
    const std::scoped_lock lock(mutex_);
    if (!spool_folder_) {
      make_directories(real_path().parent_path());
      spool_folder_.emplace(real_path().parent_path());
    }
    return spool_folder_->path();
  }

  /// The tables come last, so that a file that was cut short between two members is still no archive.
  std::vector<TarMember> members_for(const ImageTree& tree, const ArchiveTables& tables) {
    std::vector<TarMember> members{{"blobs/"}, {"blobs/sha256/"}};
    const auto add_text = [&](std::string name, const std::string& text) {
      members.push_back({std::move(name), text.size(), bytes_opener(text)});
    };
    for (const Descriptor& blob : tree.blobs()) {
      members.push_back({blob_member(blob.digest), blob.size, [this, blob] { return open_blob(blob); }});
    }
    for (const RawManifest& child : tree.children) {
      add_text(blob_member(child.digest()), child.bytes);
    }
    for (const Referrer& referrer : tree.referrers) {
      add_text(blob_member(referrer.listing.digest), referrer.manifest.bytes);
    }
    add_text(blob_member(tree.root.digest()), tree.root.bytes);
    for (const auto& [name, text] : tables) {
      add_text(name, text);
    }
    return members;
  }

  /// Judges blobs by their names and sizes, without reading them.
  bool is_written(const std::vector<TarMember>& members, const ArchiveTables& tables) {
    const ArchiveContents* old = contents();
    const auto is_there = [&](const TarMember& member) {
      return !member.open || (old->tar().size_of(member.name) == member.size &&
                              (!tables.contains(member.name) ||
                               old->tar().read(member.name, max_catalogue_size) == tables.at(member.name)));
    };
    return old != nullptr && std::ranges::all_of(members, is_there);
  }

  Location location_;
  const Access access_;
  mutable std::mutex mutex_;
  bool is_read_ = false;
  std::unique_ptr<ArchiveContents> contents_;
  std::map<Digest, Opener> pending_;
  std::map<Digest, RawManifest> children_;
  std::optional<TemporaryDirectory> spool_folder_;
  Findings findings_;
  std::string sole_tag_;  ///< The one that other tools see, once an OCI archive is written.
};

}  // namespace

std::unique_ptr<Store> open_archive(const Location& location, Access access) {
  return std::make_unique<ArchiveStore>(location, access);
}

}  // namespace cswbuild::registry
