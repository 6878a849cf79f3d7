#include "imagebuild/layer/packer.h"

#include <fmt/core.h>

#include "imagebuild/layer/tar.h"
#include "support/sha256.h"
#include "support/text/text.h"

namespace cswbuild::imagebuild {
namespace {

constexpr std::string_view layer_records = "layers-v1";
constexpr std::string_view layer_blobs = "blobs-v1";

}  // namespace

Packer::Packer(const base::BaseFacts& base, contents::Bytecode& bytecode, const BuildOptions& options,
               Workspace& workspace)
    : base_(base),
      bytecode_(bytecode),
      options_(options),
      workspace_(workspace),
      settings_(program_salt()
                    .with(placement_fingerprint(base))
                    .with(bytecode.fingerprint())
                    .with(static_cast<std::uint64_t>(options.epoch))
                    .with(static_cast<std::uint64_t>(options.compression))) {}

std::string Packer::record_name(const LayerPlan& plan) const {
  Fingerprint fingerprint = settings_;
  for (const Entry& entry : plan.entries) {
    const std::uint64_t kind_and_mode = (static_cast<std::uint64_t>(entry.kind) << 32) | entry.mode;
    fingerprint = fingerprint.with(entry.path).with(kind_and_mode).with(entry.fingerprint);
  }
  return fingerprint.hex();
}

PackedLayer Packer::describe(registry::Digest digest, std::uint64_t size, registry::Digest diff_id) const {
  const std::string_view media_type =
      options_.compression == Compression::gzip ? registry::media_type::gzip_layer : registry::media_type::zstd_layer;
  return {{.media_type = std::string(media_type), .digest = std::move(digest), .size = size}, std::move(diff_id)};
}

std::optional<PackedLayer> Packer::recall(const LayerPlan& plan) {
  const std::string record = workspace_.cache.get(layer_records, record_name(plan)).value_or("");
  const std::vector<std::string_view> fields = split(record, " ");
  if (fields.size() != 3) {
    return std::nullopt;
  }
  return describe(registry::Digest::parse(fields[0]), parse_unsigned(fields[1]).value_or(0),
                  registry::Digest::parse(fields[2]));
}

std::string Packer::explain(const LayerPlan& plan) {
  std::vector<std::string> unseen;
  std::size_t files = 0;
  for (const Entry& entry : plan.entries) {
    files += entry.host_path.empty() ? 0 : 1;
    if (!entry.host_path.empty() && !workspace_.memo.knows_sha256_of(entry)) {
      unseen.push_back(entry.host_path);
    }
  }
  if (unseen.empty()) {
    return "no cached layer has just these files and settings";
  }
  return unseen.size() == files ? "its files are new to the cache" : "changed or new: " + quoted_list(unseen);
}

PackedLayer Packer::pack(const LayerPlan& plan) {
  const Entries entries = bytecode_.add_to(plan.entries);

  AtomicFile file(workspace_.cache.folder(layer_blobs), 0600);
  Sha256 blob_hash;
  std::uint64_t blob_size = 0;
  Compressor compressor(options_.compression, [&](std::string_view block) {
    blob_hash.update(block);
    blob_size += block.size();
    file.write(block);
  });

  Sha256 tar_hash;
  PackingMeter meter(workspace_.progress, contents::Bytecode::size_with_bytecode(plan.entries));
  write_tar(entries, base_, options_.epoch, workspace_.memo, [&](std::string_view bytes) {
    tar_hash.update(bytes);
    compressor.write(bytes);
    meter.count(bytes.size());
  });
  compressor.finish();
  meter.finish();

  PackedLayer layer = describe(registry::Digest::from_sha256(blob_hash.finish()), blob_size,
                               registry::Digest::from_sha256(tar_hash.finish()));
  file.commit(blob_path(layer), Durability::unsynced);
  workspace_.cache.put(layer_records, record_name(plan),
                       fmt::format("{} {} {}", layer.descriptor.digest.text(), blob_size, layer.diff_id.text()));
  return layer;
}

fs::path Packer::blob_path(const PackedLayer& layer) const {
  return workspace_.cache.root() / layer_blobs / layer.descriptor.digest.hex();
}

bool Packer::has_blob(const PackedLayer& layer) const { return stat_path(blob_path(layer)).has_value(); }

registry::Blob Packer::blob(const PackedLayer& layer) const {
  return {.descriptor = layer.descriptor, .open = [path = blob_path(layer)] { return open_file(path); }};
}

bool Packer::check_blob(const PackedLayer& layer) {
  if (!has_blob(layer)) {
    return false;
  }
  try {
    drain(*registry::verified(open_file(blob_path(layer)), layer.descriptor, "the cache"), [](std::string_view) {});
    return true;
  } catch (const Error&) {
    workspace_.cache.discard(blob_path(layer));
    return false;
  }
}

}  // namespace cswbuild::imagebuild
