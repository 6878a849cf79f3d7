#include "imagebuild/delivery.h"

#include <algorithm>
#include <condition_variable>

#include "support/held.h"
#include "support/threads/parallel.h"

namespace cswbuild::imagebuild {
namespace {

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
  Delivery(const base::Base& base, Packer& packer, const std::vector<Destination>& destinations, Progress& progress)
      : base_(base), packer_(packer), destinations_(destinations), progress_(progress) {}

  void recall(Shipment& shipment) {
    if (shipment.plan == nullptr) {
      return;
    }
    std::string reason = packer_.explain(*shipment.plan);
    shipment.packed = packer_.recall(*shipment.plan);
    if (!shipment.packed) {
      plan_to_pack(shipment, std::move(reason));
    }
  }

  /// Finds out what a packed layer needs, and does none of it.
  void survey(Shipment& shipment) {
    if (!shipment.packed) {
      return;
    }
    ask_destinations(shipment);
    shipment.work = shipment.lacking.size() * shipment.packed->descriptor.size;
    if (shipment.plan != nullptr && !shipment.lacking.empty() && !packer_.has_blob(*shipment.packed)) {
      plan_to_pack(shipment, "its blob has left the cache");
    }
  }

  void pack(Shipment& shipment) { shipment.packed = packer_.pack(*shipment.plan); }

  void deliver(Shipment& shipment) {
    try {
      send_where_lacking(shipment);
    } catch (const Error&) {
      if (shipment.plan == nullptr || packer_.check_blob(*shipment.packed)) {
        throw;
      }
      plan_to_pack(shipment, "its blob in the cache was damaged or removed");
      pack(shipment);
      send_where_lacking(shipment);
    }
    ++progress_.layers_done;
  }

 private:
  void plan_to_pack(Shipment& shipment, std::string reason) {
    shipment.packed.reset();
    shipment.published.rebuilt_because = std::move(reason);
    shipment.work = contents::Bytecode::size_with_bytecode(shipment.plan->entries);
    progress_.bytes_to_pack += shipment.work;
  }

  void ask_destinations(Shipment& shipment) {
    shipment.lacking.clear();
    for (const Destination& destination : destinations_) {
      if (!destination.store->has_blob(held(shipment.packed).descriptor)) {
        shipment.lacking.push_back(destination.store.get());
      }
    }
  }

  void send_where_lacking(Shipment& shipment) {
    if (!shipment.published.rebuilt_because.empty()) {
      ask_destinations(shipment);
    }
    const PackedLayer& layer = held(shipment.packed);
    for (registry::Store* store : shipment.lacking) {
      const registry::Blob blob =
          shipment.plan != nullptr ? packer_.blob(layer) : held(base_.image).blob(layer.descriptor);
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

  const base::Base& base_;
  Packer& packer_;
  const std::vector<Destination>& destinations_;
  Progress& progress_;
};

/// Packed layers that wait for a transfer.
class Outbox {
 public:
  void add(Shipment& shipment) {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(&shipment);
    changed_.notify_one();
  }

  /// Null once it is closed.
  Shipment* take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || taken_ < waiting_.size(); });
    return is_closed_ ? nullptr : waiting_[taken_++];
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

  [[nodiscard]] bool is_closed() const { return is_closed_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Shipment*> waiting_;
  std::size_t taken_ = 0;
  std::atomic<bool> is_closed_ = false;
};

/// Packs on `jobs` threads, while a few others send. A failure on either side stops both.
void pack_and_send(const std::vector<Shipment*>& due, Delivery& delivery, unsigned jobs) {
  Outbox outbox;
  std::vector<Shipment*> unpacked;
  for (Shipment* shipment : due) {
    shipment->packed ? outbox.add(*shipment) : unpacked.push_back(shipment);
  }
  const auto or_close = [&](auto step) {
    return [&outbox, step](std::size_t i) {
      try {
        step(i);
      } catch (...) {
        outbox.close();
        throw;
      }
    };
  };
  const auto pack = or_close([&](std::size_t i) {
    if (!outbox.is_closed()) {
      delivery.pack(*unpacked[i]);
      outbox.add(*unpacked[i]);
    }
  });
  const auto send = or_close([&](std::size_t) {
    if (Shipment* shipment = outbox.take()) {
      delivery.deliver(*shipment);
    }
  });
  // Where no thread can be started, the sending follows the packing.
  auto sending = std::async(std::launch::async | std::launch::deferred,
                            [&] { parallel_for(due.size(), concurrent_transfers, send); });
  parallel_for(unpacked.size(), jobs, pack);
  sending.get();
}

std::vector<Shipment> list_shipments(const base::Base& base, const std::vector<LayerPlan>& plans) {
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

std::vector<DeliveredLayer> deliver_layers(const base::Base& base, const std::vector<LayerPlan>& plans,
                                           contents::Bytecode& bytecode, const std::vector<Destination>& destinations,
                                           const BuildOptions& options, Workspace& workspace) {
  Packer packer(base.facts, bytecode, options, workspace);
  Delivery delivery(base, packer, destinations, workspace.progress);
  std::vector<Shipment> shipments = list_shipments(base, plans);
  workspace.progress.layers += shipments.size();
  parallel_for(shipments.size(), workspace.jobs, [&](std::size_t i) { delivery.recall(shipments[i]); });
  parallel_for(shipments.size(), concurrent_requests, [&](std::size_t i) { delivery.survey(shipments[i]); });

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
  pack_and_send(due, delivery, workspace.jobs);
  bytecode.save();

  std::vector<DeliveredLayer> delivered;
  for (Shipment& shipment : shipments) {
    shipment.published.descriptor = held(shipment.packed).descriptor;
    delivered.push_back({std::move(shipment.published), held(shipment.packed).diff_id});
  }
  return delivered;
}

}  // namespace cswbuild::imagebuild
