#include "imagebuild/delivery.h"

#include <algorithm>
#include <condition_variable>

#include "support/held.h"
#include "support/lookup.h"
#include "support/threads/parallel.h"

namespace cswbuild::imagebuild {
namespace {

/// What a push may keep in the cache of layers that wait to be sent.
constexpr std::uint64_t most_waiting_bytes = 1536 * MiB;

/// One layer on its way.
struct Shipment {
  const LayerPlan* plan = nullptr;    ///< Null for a layer of the base image.
  std::optional<PackedLayer> packed;  ///< Unset until it is packed.
  std::vector<registry::Store*> lacking;
  PublishedLayer published;
  std::uint64_t work = 0;                   ///< Bytes to pack, or else to send.
  std::optional<registry::Digest> diff_id;  ///< It may be known before the layer is packed.
  std::optional<registry::Blob> donated;
  std::uint64_t reserved = 0;  ///< How much of the room in the cache is kept for it.

  /// Only a layer that is packed has one.
  [[nodiscard]] const registry::Descriptor& descriptor() const { return held(packed).descriptor; }
};

class Shipper {
 public:
  Shipper(const base::Base& base, Packer& packer, const std::vector<Destination>& destinations, Workspace& workspace)
      : base_(base),
        packer_(packer),
        destinations_(destinations),
        progress_(workspace.progress),
        blobs_(workspace),
        is_push_(std::ranges::any_of(destinations, &Destination::is_registry)) {}

  void recall(Shipment& shipment, bool trusts_donors) {
    if (shipment.plan == nullptr) {
      return;
    }
    shipment.packed = packer_.recall(*shipment.plan);
    if (!shipment.packed && trusts_donors) {
      shipment.packed = packer_.recall(*shipment.plan, Packer::Maker::donor);
    }
    if (!shipment.packed) {
      plan_to_pack(shipment, packer_.explain(*shipment.plan));
    }
  }

  /// Finds out what a packed layer needs, and does none of it.
  void survey(Shipment& shipment) {
    if (!shipment.packed) {
      return;
    }
    ask_destinations(shipment);
    shipment.work = shipment.lacking.size() * shipment.packed->descriptor.size;
    if (shipment.lacking.empty()) {
      settle(shipment);
    } else if (shipment.plan != nullptr && !blobs_.has(shipment.packed->descriptor)) {
      shipment.diff_id = shipment.packed->diff_id;
      plan_to_pack(shipment, "its blob has left the cache");
    }
  }

  /// Takes a donor's layer in the place of one that was to be packed or uploaded, if it is the same tar.
  void look_among(const Offers& offers, Shipment& shipment) {
    if (shipment.plan == nullptr || !offers.names.contains(shipment.plan->name)) {
      return;
    }
    if (shipment.packed) {
      const registry::Blob* blob = value_at(offers.by_diff_id, shipment.packed->diff_id);
      if (!shipment.lacking.empty() && blob != nullptr &&
          blob->descriptor.digest == shipment.packed->descriptor.digest) {
        shipment.donated = *blob;
      }
      return;
    }
    const registry::Digest diff_id = shipment.diff_id ? *shipment.diff_id : packer_.diff_id_of(*shipment.plan);
    shipment.diff_id = diff_id;
    if (const registry::Blob* blob = value_at(offers.by_diff_id, diff_id)) {
      shipment.donated = *blob;
      shipment.packed = {blob->descriptor, diff_id};
      shipment.published.rebuilt_because.clear();
      progress_.bytes_to_pack -= std::exchange(shipment.work, 0);
      ask_destinations(shipment);
      if (shipment.lacking.empty()) {
        packer_.remember(*shipment.plan, *shipment.packed, Packer::Maker::donor);
      }
    }
  }

  /// Returns how many bytes of layers may wait to be sent.
  std::uint64_t make_room(std::uint64_t bytes_to_pack) {
    const std::uint64_t room = blobs_.make_room(bytes_to_pack / 2, is_push_ ? most_waiting_bytes : UINT64_MAX);
    return is_push_ ? room : UINT64_MAX;
  }

  void pack(Shipment& shipment) { shipment.packed = packer_.pack(*shipment.plan, blobs_); }

  void deliver(Shipment& shipment) {
    const bool is_cached = shipment.plan != nullptr && !shipment.donated && blobs_.has(shipment.descriptor());
    try {
      send_where_lacking(shipment, is_cached);
    } catch (const Error&) {
      if (!shipment.donated && (!is_cached || blobs_.check(shipment.descriptor()))) {
        throw;
      }
      plan_to_pack(shipment, std::exchange(shipment.donated, {}) ? "the copy in `--cache-from` could not be had"
                                                                 : "its blob in the cache was damaged or removed");
      pack(shipment);
      send_where_lacking(shipment, blobs_.has(shipment.descriptor()));
    }
    if (shipment.donated) {
      packer_.remember(*shipment.plan, held(shipment.packed), Packer::Maker::donor);
    }
    settle(shipment);
    ++progress_.layers_done;
  }

  /// For a layer that every destination has.
  void settle(const Shipment& shipment) {
    if (shipment.plan != nullptr && is_push_) {
      blobs_.remove(shipment.descriptor());
    } else if (shipment.plan != nullptr) {
      Cache::mark_used(blobs_.path_of(shipment.descriptor()));
    }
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
      if (!destination.store->has_blob(shipment.descriptor())) {
        shipment.lacking.push_back(destination.store.get());
      }
    }
  }

  registry::Blob blob_of(const Shipment& shipment, bool is_cached) {
    const registry::Descriptor& descriptor = shipment.descriptor();
    if (shipment.plan == nullptr || shipment.donated) {
      return shipment.donated ? *shipment.donated : held(base_.image).blob(descriptor);
    }
    return {descriptor, [this, plan = shipment.plan, is_cached, path = blobs_.path_of(descriptor)] {
              return is_cached ? open_file(path) : packer_.open_anew(*plan);
            }};
  }

  void send_where_lacking(Shipment& shipment, bool is_cached) {
    if (!shipment.published.rebuilt_because.empty()) {
      ask_destinations(shipment);
    }
    for (registry::Store* store : shipment.lacking) {
      shipment.published.transfer = std::max(shipment.published.transfer, send(*store, blob_of(shipment, is_cached)));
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
  BlobCache blobs_;
  bool is_push_;
};

/// Packed layers that wait for a transfer.
class Outbox {
 public:
  explicit Outbox(std::uint64_t room) : room_(room) {}

  /// Whether a layer may be packed now. One that is larger than all the room goes alone.
  bool reserve(Shipment& shipment) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t likely_size = shipment.work / 3 * 2;
    if (reserved_ > 0 && reserved_ + likely_size > room_) {
      return false;
    }
    reserved_ += shipment.reserved = likely_size;
    return true;
  }

  void add(Shipment& shipment) {
    const std::scoped_lock lock(mutex_);
    if (shipment.reserved > 0) {
      reserved_ -= std::exchange(shipment.reserved, shipment.descriptor().size);
      reserved_ += shipment.reserved;
    }
    waiting_.push_back(&shipment);
    changed_.notify_all();
  }

  /// Null once it is closed.
  Shipment* take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || taken_ < waiting_.size(); });
    return is_closed_ ? nullptr : waiting_[taken_++];
  }

  void release(const Shipment& shipment) {
    const std::scoped_lock lock(mutex_);
    reserved_ -= shipment.reserved;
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
  std::uint64_t room_;
  std::uint64_t reserved_ = 0;
  std::atomic<bool> is_closed_ = false;
};

/// Packs on `jobs` threads, while a few others send. A failure on either side stops both.
void pack_and_send(const std::vector<Shipment*>& due, Shipper& shipper, std::uint64_t room, unsigned jobs) {
  Outbox outbox(room);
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
    help_until([&] { return outbox.is_closed() || outbox.reserve(*unpacked[i]); });
    if (!outbox.is_closed()) {
      shipper.pack(*unpacked[i]);
      outbox.add(*unpacked[i]);
    }
  });
  const auto send = or_close([&](std::size_t) {
    if (Shipment* shipment = outbox.take()) {
      shipper.deliver(*shipment);
      outbox.release(*shipment);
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

std::vector<DeliveredLayer> as_delivered(const std::vector<Shipment>& shipments) {
  std::vector<DeliveredLayer> delivered;
  for (const Shipment& shipment : shipments) {
    delivered.push_back({shipment.published, held(shipment.packed).diff_id});
    delivered.back().published.descriptor = shipment.descriptor();
  }
  return delivered;
}

std::vector<const Entries*> entries_to_pack(const std::vector<Shipment*>& shipments) {
  std::vector<const Entries*> entries;
  for (const Shipment* shipment : shipments) {
    if (!shipment->packed) {
      entries.push_back(&shipment->plan->entries);
    }
  }
  return entries;
}

bool is_settled(const Shipment* shipment) { return shipment->packed && shipment->lacking.empty(); }

/// Reads the donors' images until each layer is found, or until making the rest is cheaper than looking further.
Findings look_among_donors(const std::vector<Donor>& donors, std::vector<Shipment*> wanted, Shipper& shipper,
                           const Packer& packer, Workspace& workspace) {
  DonorSearch search(donors, packer.media_type(), workspace.memo);
  std::erase_if(wanted, [](const Shipment* each) { return each->plan == nullptr; });
  std::uint64_t wanted_bytes = 0;
  do {
    parallel_for(wanted.size(), workspace.jobs,
                 [&](std::size_t i) { shipper.look_among(search.offers(), *wanted[i]); });
    std::erase_if(wanted, [](const Shipment* each) { return each->donated.has_value(); });
    wanted_bytes = 0;
    std::ranges::for_each(wanted, [&](const Shipment* each) { wanted_bytes += each->work; });
  } while (!wanted.empty() && search.read_more(wanted_bytes));
  return search.findings();
}

}  // namespace

std::vector<DeliveredLayer> deliver_layers(const base::Base& base, const std::vector<LayerPlan>& plans, Packer& packer,
                                           const Route& route, Workspace& workspace, Findings& findings) {
  Shipper shipper(base, packer, route.destinations, workspace);
  std::vector<Shipment> shipments = list_shipments(base, plans);
  const auto is_packed = [](const Shipment& shipment) { return shipment.packed.has_value(); };
  parallel_for(shipments.size(), workspace.jobs,
               [&](std::size_t i) { shipper.recall(shipments[i], !route.donors.empty()); });
  workspace.progress.layers += shipments.size();
  parallel_for(shipments.size(), concurrent_requests, [&](std::size_t i) { shipper.survey(shipments[i]); });

  // The largest go first, so that no core is left alone with one at the end.
  std::vector<Shipment*> due;
  std::ranges::transform(shipments, std::back_inserter(due), [](Shipment& shipment) { return &shipment; });
  std::ranges::stable_sort(due, std::greater(), &Shipment::work);
  std::erase_if(due, is_settled);
  packer.bytecode().prepare(entries_to_pack(due));
  if (!route.donors.empty() && !due.empty()) {
    findings = look_among_donors(route.donors, due, shipper, packer, workspace);
    std::erase_if(due, is_settled);
  }
  workspace.progress.layers_done += shipments.size() - due.size();
  std::uint64_t unpacked_bytes = 0;
  for (const Shipment* shipment : due) {
    unpacked_bytes += shipment->packed ? 0 : shipment->work;
  }
  const std::uint64_t room = std::ranges::all_of(shipments, is_packed) ? 0 : shipper.make_room(unpacked_bytes);
  pack_and_send(due, shipper, room, workspace.jobs);
  packer.bytecode().save();
  return as_delivered(shipments);
}

}  // namespace cswbuild::imagebuild
