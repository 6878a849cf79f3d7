#include "history/pruning.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/finally.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::history {
namespace {

bool is_named_in(std::string_view text, const Origin& origin) {
  // The digest and the derived tag begin alike, and a file's name is a hash too.
  return contains(text, origin.digest.empty() ? std::string(name_of(origin.image))
                                              : registry::Digest::parse(origin.digest).hex().substr(0, 16));
}

bool names(const QueuedJob& job, const Record& record) {
  return is_named_in(job.text, record.origin) || std::ranges::any_of(record.jobs, [&](const Job& given) {
           return given.slurm_job == job.id || std::ranges::count(job.other_ids, given.slurm_job) > 0;
         });
}

/// Empty if there is none.
std::string reason_to_spare(const Holding& holding, const Rules& rules, const std::vector<QueuedJob>& queue) {
  const Record& record = holding.record;
  const std::chrono::days grace = rules.grace;
  const auto job = std::ranges::find_if(queue, [&](const QueuedJob& each) { return names(each, record); });
  if (!holding.is_users) {
    return "it is not known to be yours";
  }
  if (!holding.kept_by.empty()) {
    return holding.kept_by + " leads to it";
  }
  if (is_named_in(rules.named_image, record.origin)) {
    return "your `image` setting names it";
  }
  if (job != queue.end()) {
    return fmt::format("Slurm job {} names it", job->id);
  }
  if (!record.jobs.empty() && now() - record.jobs.back().started < grace) {
    return fmt::format("a job was given it in the last {} days", grace.count());
  }
  if (record.origin.venv.empty() && now() - std::max(record.last_used, record.first_seen) < grace) {
    return fmt::format("its jobs are not on record, and one may have been given it in the last {} days", grace.count());
  }
  return "";
}

bool rules_let_go(const Record& record, std::size_t rank, const Rules& rules) {
  return (rules.keep || rules.older_than) && (!rules.keep || rank >= *rules.keep) &&
         (!rules.older_than || now() - record.last_used >= *rules.older_than);
}

/// Whether it is gone. A build or a job may have taken it up since it was judged.
bool remove_unless_taken(Shelf& shelf, const History& history, const Record& judged) {
  const FileLock turn = history.lock(judged.origin.image);
  const Record latest = history.record_of(judged.origin.image);
  if (!turn.is_held()) {
    throw Error(Failure::unfinished, "cannot lock the history, so a build might lose the image that it is using",
                "if your home folder is full, make a little room with `cswbuild cache prune`");
  }
  if (latest.is_claimed || latest.last_used > judged.last_used || !shelf.remove(judged.origin.image)) {
    return false;
  }
  history.forget(judged.origin.image);
  return true;
}

/// A full home folder is no reason not to list or prune.
void note_sighting(const Origin& origin, Time time, const History& history, Record& record) {
  record.last_used = origin.built.value_or(time);
  record.first_seen = time;
  try {
    history.note_sighting(origin.image, record.last_used, time);
  } catch (const Error&) {
    return;
  }
}

std::vector<std::string> images_of(std::span<const Record> records) {
  std::vector<std::string> images;
  std::ranges::transform(records, std::back_inserter(images), [](const Record& record) { return record.origin.image; });
  return images;
}

}  // namespace

std::vector<Holding> take_stock(Shelf& shelf, const History& history) {
  std::vector<Holding> holdings;
  const Time began = now();
  for (auto& [origin, is_users, kept_by] : shelf.list()) {
    if (origin.image.empty()) {
      continue;
    }
    Record record = history.record_of(origin.image);
    if (record.origin.image.empty()) {
      if (record.last_used == Time() && !record.is_claimed) {
        note_sighting(origin, began, history, record);
      }
      record.origin = origin;
    }
    record.is_claimed = record.is_claimed || record.last_used > began;  // It may have gained a tag since the listing.
    const bool was_built_here = !record.origin.venv.empty() && !record.origin.was_there;
    holdings.push_back({std::move(record), is_users.value_or(was_built_here), kept_by});
  }
  std::ranges::stable_sort(holdings, std::greater(), [](const Holding& holding) { return holding.record.last_used; });
  return holdings;
}

void prune(Shelf& shelf, const History& history, const Rules& rules, const std::vector<QueuedJob>& queue, bool dry_run,
           Pruned& pruned) {
  constexpr std::string_view in_use = "a build or a job is using it now";
  std::vector<Record> going;
  std::size_t rank = 0;
  for (const Holding& holding : take_stock(shelf, history)) {
    if (!rules_let_go(holding.record, holding.is_users ? rank++ : SIZE_MAX, rules)) {
      continue;
    }
    const std::string reason = holding.record.is_claimed ? std::string(in_use) : reason_to_spare(holding, rules, queue);
    reason.empty() ? going.push_back(holding.record) : pruned.spared.push_back({holding.record.origin.image, reason});
  }
  const std::uint64_t of_all = shelf.bytes_only_in(images_of(going));
  const std::size_t earlier = pruned.removed.size();
  finally(
      [&] {
        for (const Record& record : going) {
          dry_run || remove_unless_taken(shelf, history, record)
              ? pruned.removed.push_back(record)
              : pruned.spared.push_back({record.origin.image, std::string(in_use)});
        }
      },
      [&] {
        const auto gone = std::span(pruned.removed).subspan(earlier);
        pruned.freed_bytes += gone.size() == going.size() ? of_all : shelf.bytes_only_in(images_of(gone));
      });
}

}  // namespace cswbuild::history
