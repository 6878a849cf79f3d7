#include "contents/bytecode/code_cache.h"

#include <zstd.h>

#include <cstring>

#include "support/archive/compressor.h"
#include "support/held.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view code_section = "bytecode-v1";

std::string index_name(const fs::path& pack) { return pack.stem().native() + ".index"; }

std::string decompress_frame(std::string_view frame) {
  std::string bytes(ZSTD_getFrameContentSize(frame.data(), frame.size()), '\0');
  ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size());
  return bytes;
}

}  // namespace

void CodeCache::load_indexes() {
  const fs::path folder = cache_.root() / code_section;
  for (const std::string& name : names_in_if_readable(folder)) {
    if (name.ends_with(".pack")) {
      packs_.push_back(folder / name);
    }
  }
  for (const fs::path& pack : packs_) {
    const std::string index = cache_.get(code_section, index_name(pack)).value_or("");
    for (std::size_t at = 0; at + sizeof(Slot) <= index.size(); at += sizeof(Slot)) {
      Slot slot;
      std::memcpy(&slot, &index[at], sizeof slot);
      places_[slot.key] = {slot, &pack};
    }
  }
}

std::optional<std::pair<CodeCache::FrameLocation, std::string>> CodeCache::read_frame(const Fingerprint& key) {
  std::unique_lock lock(mutex_);
  const auto found = places_.find(key);
  if (found == places_.end()) {
    return std::nullopt;
  }
  const FrameLocation place = found->second;
  if (place.pack == nullptr) {
    return std::pair{place, held(new_pack_).file().read_at(place.slot.offset, place.slot.size)};
  }
  if (used_packs_.insert(place.pack).second) {
    Cache::mark_used(*place.pack);
  }
  lock.unlock();
  try {
    return std::pair{place, File::open(*place.pack).read_at(place.slot.offset, place.slot.size)};
  } catch (const Error&) {
    return std::nullopt;  // Pruned since the index was read.
  }
}

std::optional<std::string> CodeCache::find(const Fingerprint& key) {
  std::call_once(loaded_, [&] { load_indexes(); });
  const auto found = read_frame(key);
  if (!found) {
    return std::nullopt;
  }
  const auto& [place, frame] = *found;
  if (Fingerprint::of(frame) == place.slot.checksum) {
    return decompress_frame(frame);
  }
  if (place.pack != nullptr) {
    cache_.discard(*place.pack);
  }
  return std::nullopt;
}

void CodeCache::abandon_new_pack() {
  for (const Slot& slot : std::exchange(new_slots_, {})) {
    places_.erase(slot.key);
  }
  new_pack_.reset();
  room_ = 0;
}

void CodeCache::add(const Fingerprint& key, std::string_view code) {
  const std::string frame = zstd_frame(code);
  const std::scoped_lock lock(mutex_);
  if (frame.size() > room_) {
    return;
  }
  room_ -= frame.size();
  try {
    (new_pack_ ? *new_pack_ : new_pack_.emplace(cache_.folder(code_section), 0600)).write(frame);
  } catch (const Error&) {
    return abandon_new_pack();
  }
  const std::uint64_t offset = new_slots_.empty() ? 0 : new_slots_.back().offset + new_slots_.back().size;
  new_slots_.push_back({key, Fingerprint::of(frame), offset, frame.size()});
  places_[key] = {new_slots_.back(), nullptr};
}

void CodeCache::save() {
  const std::scoped_lock lock(mutex_);
  if (!new_pack_) {
    return;
  }
  const std::string_view index(reinterpret_cast<const char*>(new_slots_.data()), new_slots_.size() * sizeof(Slot));
  const fs::path pack = cache_.root() / code_section / (Fingerprint::of(index).hex() + ".pack");
  try {
    new_pack_->commit(pack, Durability::unsynced);
  } catch (const Error&) {
    return abandon_new_pack();
  }
  cache_.put(code_section, index_name(pack), index);

  const fs::path* const saved = &packs_.emplace_back(pack);
  for (const Slot& slot : std::exchange(new_slots_, {})) {
    places_[slot.key].pack = saved;
  }
  new_pack_.reset();
}

}  // namespace cswbuild::contents
