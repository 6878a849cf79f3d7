#include "imagebuild/layer/packer.h"

#include <algorithm>

#include "imagebuild/layer/tar.h"
#include "support/sha256.h"
#include "support/text/text.h"
#include "support/threads/produced.h"
#include "support/threads/resource_limits.h"

namespace cswbuild::imagebuild {
namespace {

constexpr std::string_view layer_records = "layers-v2";
constexpr std::size_t most_packings = 16;

}  // namespace

Packer::Packer(const base::BaseFacts& base, contents::BytecodeSupply& bytecode, const BuildOptions& options,
               Workspace& workspace)
    : base_(base),
      bytecode_(bytecode),
      options_(options),
      workspace_(workspace),
      settings_(program_salt()
                    .with(bytecode.fingerprint())
                    .with(static_cast<std::uint64_t>(options.epoch))
                    .with(static_cast<std::uint64_t>(options.compression))) {}

std::string Packer::shape_of(const LayerPlan& plan, Maker maker) const {
  Fingerprint shape =
      settings_.with(placement_fingerprint(plan.entries, base_)).with(static_cast<std::uint64_t>(maker));
  for (const Entry& entry : plan.entries) {
    const std::uint64_t kind_and_mode = (static_cast<std::uint64_t>(entry.kind) << 32) | entry.mode;
    shape = shape.with(entry.path).with(Fingerprint{kind_and_mode, entry.size});
  }
  return shape.hex();
}

std::string Packer::content_of(const LayerPlan& plan) {
  Fingerprint content;
  for (const Entry& entry : plan.entries) {
    content = entry.is_on_disk() ? content.with(workspace_.memo.sha256_of(entry)) : content.with(entry.fingerprint);
  }
  return content.hex();
}

std::vector<Packer::Packing> Packer::packings_of(const std::string& shape) {
  const auto record = workspace_.cache.get(layer_records, shape);
  return record ? deserialise<std::vector<Packing>>(*record) : std::vector<Packing>();
}

void Packer::remember(const LayerPlan& plan, const PackedLayer& layer, Maker maker) {
  const std::string shape = shape_of(plan, maker);
  std::vector<Packing> packings = packings_of(shape);
  packings.insert(packings.begin(),
                  {content_of(plan), layer.descriptor.digest.text(), layer.descriptor.size, layer.diff_id.text()});
  packings.resize(std::min(packings.size(), most_packings));
  workspace_.cache.put(layer_records, shape, serialise(packings));
}

std::string_view Packer::media_type() const {
  return options_.compression == Compression::gzip ? registry::media_type::gzip_layer
                                                   : registry::media_type::zstd_layer;
}

PackedLayer Packer::describe(registry::Digest digest, std::uint64_t size, registry::Digest diff_id) const {
  return {{.media_type = std::string(media_type()), .digest = std::move(digest), .size = size}, std::move(diff_id)};
}

std::optional<PackedLayer> Packer::recall(const LayerPlan& plan, Maker maker) {
  const std::vector<Packing> packings = packings_of(shape_of(plan, maker));
  const auto same =
      packings.empty() ? packings.end() : std::ranges::find(packings, content_of(plan), &Packing::content);
  if (same == packings.end()) {
    return std::nullopt;
  }
  return describe(registry::Digest::parse(same->digest), same->size, registry::Digest::parse(same->diff_id));
}

std::string Packer::explain(const LayerPlan& plan) const {
  std::vector<std::string> unseen;
  std::size_t files = 0;
  for (const Entry& entry : plan.entries) {
    files += entry.is_on_disk() ? 1 : 0;
    if (entry.is_on_disk() && !workspace_.memo.has_seen(entry)) {
      unseen.push_back(entry.host_path());
    }
  }
  if (unseen.empty()) {
    return "no cached layer has just these files and settings";
  }
  return unseen.size() == files ? "its files are new to the cache" : "changed or new: " + quoted_list(unseen);
}

void Packer::write_plan(const LayerPlan& plan, const Sink& tar) {
  write_tar(plan.entries, base_, options_.epoch, workspace_.memo, tar, bytecode_.of(plan.entries));
}

PackedLayer Packer::pack(const LayerPlan& plan, BlobCache& blobs) {
  BlobCache::Writer file(blobs);
  Sha256 blob_hash;
  std::uint64_t blob_size = 0;
  Compressor compressor(options_.compression, [&](std::string_view block) {
    blob_hash.update(block);
    blob_size += block.size();
    file.write(block);
  });

  Sha256 tar_hash;
  PackingMeter meter(workspace_.progress, contents::Bytecode::size_with_bytecode(plan.entries));
  write_plan(plan, [&](std::string_view bytes) {
    tar_hash.update(bytes);
    compressor.write(bytes);
    meter.count(bytes.size());
  });
  compressor.finish();
  meter.finish();

  PackedLayer layer = describe(registry::Digest::from_sha256(blob_hash.finish()), blob_size,
                               registry::Digest::from_sha256(tar_hash.finish()));
  file.commit(layer.descriptor.digest);
  remember(plan, layer, Maker::self);
  if (plan.entries.size() >= many_entries) {
    release_freed_memory();
  }
  return layer;
}

std::unique_ptr<Reader> Packer::open_anew(const LayerPlan& plan) {
  return open_produced([this, &plan](const Sink& output) {
    Compressor compressor(options_.compression, output);
    write_plan(plan, [&](std::string_view bytes) { compressor.write(bytes); });
    compressor.finish();
  });
}

registry::Digest Packer::diff_id_of(const LayerPlan& plan) {
  Sha256 hash;
  write_plan(plan, [&](std::string_view bytes) { hash.update(bytes); });
  return registry::Digest::from_sha256(hash.finish());
}

}  // namespace cswbuild::imagebuild
