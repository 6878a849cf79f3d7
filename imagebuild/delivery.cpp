#include "imagebuild/delivery.h"

#include <algorithm>

#include "support/parallel.h"

namespace cswbuild::imagebuild {
namespace {

constexpr unsigned concurrent_transfers = 4;
constexpr unsigned concurrent_questions = 8;

/// One layer on its way.
struct Shipment {
  const LayerPlan* plan = nullptr;    ///< Null for a layer of the base image.
  std::optional<PackedLayer> packed;  ///< Unset until it is packed.
  std::vector<registry::Store*> lacking;
  PublishedLayer published;
  std::uint64_t work = 0;  ///< Bytes to pack, or else to send.
};

class Delivery {
 public:
  Delivery(const Base& base, Packer& packer, const std::vector<Destination>& destinations, Progress& progress)
      : base_(base), packer_(packer), destinations_(destinations), progress_(progress) {}

  /// Finds out what a layer needs, and does none of it.
  void survey(Shipment& shipment) {
    if (shipment.plan != nullptr) {
      shipment.packed = packer_.recall(*shipment.plan);
    }
    if (!shipment.packed) {
      plan_to_pack(shipment, packer_.explain(*shipment.plan));
      return;
    }
    ask_destinations(shipment);
    shipment.work = shipment.lacking.size() * shipment.packed->descriptor.size;
    if (shipment.plan != nullptr && !shipment.lacking.empty() && !packer_.has_blob(*shipment.packed)) {
      plan_to_pack(shipment, "its blob has left the cache");
    }
  }

  void deliver(Shipment& shipment) {
    try {
      pack_and_send(shipment);
    } catch (const Error&) {
      if (shipment.plan == nullptr || !shipment.packed || packer_.check_blob(*shipment.packed)) {
        throw;
      }
      plan_to_pack(shipment, "its blob in the cache was damaged or removed");
      pack_and_send(shipment);
    }
    ++progress_.layers_done;
  }

 private:
  void plan_to_pack(Shipment& shipment, std::string reason) {
    shipment.packed.reset();
    shipment.published.rebuilt_because = std::move(reason);
    shipment.work = Bytecode::size_with_bytecode(shipment.plan->entries);
    progress_.bytes_to_pack += shipment.work;
  }

  void ask_destinations(Shipment& shipment) {
    shipment.lacking.clear();
    for (const Destination& destination : destinations_) {
      if (!destination.store->has_blob(shipment.packed->descriptor)) {
        shipment.lacking.push_back(destination.store.get());
      }
    }
  }

  void pack_and_send(Shipment& shipment) {
    if (!shipment.packed) {
      shipment.packed = packer_.pack(*shipment.plan);
      ask_destinations(shipment);
    }
    const PackedLayer& layer = *shipment.packed;
    for (registry::Store* store : shipment.lacking) {
      const registry::Blob blob = shipment.plan != nullptr ? packer_.blob(layer) : base_.image->blob(layer.descriptor);
      shipment.published.transfer = std::max(shipment.published.transfer, send(*store, blob));
    }
  }

  registry::Transfer send(registry::Store& store, registry::Blob blob) {
    const std::uint64_t size = blob.descriptor.size;
    std::uint64_t counted = 0;
    progress_.bytes_to_send += size;
    blob.open = [&, open = std::move(blob.open)] {
      progress_.bytes_sent -= std::exchange(counted, 0);
      return observed(open(), [&](std::string_view piece) {
        counted += piece.size();
        progress_.bytes_sent += piece.size();
      });
    };
    const registry::Transfer transfer = store.put_blob(blob);
    progress_.bytes_to_send -= size - counted;
    return transfer;
  }

  const Base& base_;
  Packer& packer_;
  const std::vector<Destination>& destinations_;
  Progress& progress_;
};

std::vector<Shipment> list_shipments(const Base& base, const std::vector<LayerPlan>& plans) {
  std::vector<Shipment> shipments;
  for (std::size_t i = 0; base.image && i < base.image->manifest.layers.size(); ++i) {
    shipments.push_back({.packed = PackedLayer{base.image->manifest.layers[i], base.image->config.diff_ids.at(i)},
                         .published = {.name = "base"}});
  }
  for (const LayerPlan& plan : plans) {
    shipments.push_back({.plan = &plan, .published = {.name = plan.name, .packages = plan.packages}});
  }
  return shipments;
}

}  // namespace

std::vector<DeliveredLayer> deliver_layers(const Base& base, const std::vector<LayerPlan>& plans, Bytecode& bytecode,
                                           const std::vector<Destination>& destinations, const BuildOptions& options,
                                           Workspace& workspace) {
  Packer packer(base.facts, bytecode, options, workspace);
  Delivery delivery(base, packer, destinations, workspace.progress);
  std::vector<Shipment> shipments = list_shipments(base, plans);
  workspace.progress.layers += shipments.size();
  parallel_for(shipments.size(), concurrent_questions, [&](std::size_t i) { delivery.survey(shipments[i]); });

  std::vector<Shipment*> due;
  std::vector<const Entries*> to_pack;
  for (Shipment& shipment : shipments) {
    if (!shipment.packed) {
      to_pack.push_back(&shipment.plan->entries);
    }
    if (!shipment.packed || !shipment.lacking.empty()) {
      due.push_back(&shipment);
    }
  }
  workspace.progress.layers_done += shipments.size() - due.size();
  bytecode.prepare(to_pack);

  // The largest go first, so that no core is left alone with one at the end.
  std::ranges::stable_sort(due, std::greater(), &Shipment::work);
  parallel_for(due.size(), workspace.jobs + concurrent_transfers, [&](std::size_t i) { delivery.deliver(*due[i]); });
  bytecode.save();

  std::vector<DeliveredLayer> delivered;
  for (Shipment& shipment : shipments) {
    shipment.published.descriptor = shipment.packed->descriptor;
    delivered.push_back({std::move(shipment.published), shipment.packed->diff_id});
  }
  return delivered;
}

}  // namespace cswbuild::imagebuild
