#include "history/stock.h"

#include <algorithm>

#include "history/claims.h"
#include "support/finding.h"
#include "support/held.h"

namespace cswbuild::history {
namespace {

/// A full home folder is no reason not to list or prune.
void note_sighting(const ImageInfo& info, Time time, const History& history, Record& record) {
  record.last_used = info.built.value_or(time);
  record.first_seen = time;
  try {
    history.note_sighting(info.image, record.last_used, time);
  } catch (const Error&) {
    return;
  }
}

/// One place may have several names, such as `localhost` and `127.0.0.1`, which nothing can tell from two places with
/// the same image. So an image counts as used whenever one of its kind and key was.
void add_uses_under_other_names(const std::multimap<std::string, Record>& by_key, KnownImage& known) {
  const Location& image = known.stored.info.image;
  for (auto [each, end] = by_key.equal_range(key_of(image)); each != end; ++each) {
    const Record& other = each->second;
    if (const Location& name = held(other.info).image; name.kind == image.kind && name != image) {
      known.record.last_used = std::max(known.record.last_used, other.last_used);
      append(known.record.jobs, other.jobs);
    }
  }
  std::ranges::sort(known.record.jobs, {}, &Job::started);
}

}  // namespace

std::vector<KnownImage> take_stock(Place& place, Place::Tags tags, const History& history, Memo& memo,
                                   Progress& progress) {
  std::vector<StoredImage> listed = place.list(tags, memo, progress);
  std::multimap<std::string, Record> by_key;
  for (Record& record : listed.empty() ? std::vector<Record>() : history.records()) {
    std::string key = key_of(held(record.info).image);
    by_key.emplace(std::move(key), std::move(record));
  }
  std::vector<KnownImage> stock;
  const Time began = now();
  for (StoredImage& stored : listed) {
    Record record = history.record_of(stored.info.image);
    if (!record.info && record.last_used == Time()) {
      note_sighting(stored.info, began, history, record);
    }
    const bool is_own = is_own_image(place, stored.info.image, record.info);
    ImageInfo info = record.was_built_here() ? held(record.info) : stored.info;
    add_uses_under_other_names(
        by_key, stock.emplace_back(KnownImage{std::move(stored), std::move(info), std::move(record), is_own}));
  }
  std::ranges::stable_sort(stock, std::greater(), [](const KnownImage& image) { return image.record.last_used; });
  return stock;
}

}  // namespace cswbuild::history
