#include "pipeline/images.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/places.h"
#include "registry/open.h"
#include "support/held.h"
#include "support/process.h"
#include "worker/queue.h"

namespace cswbuild::pipeline {
namespace {

using history::KnownImage;
using history::Record;

std::set<registry::Location> all_places(const ImagesRequest& request, const std::vector<Record>& records) {
  std::set<registry::Location> places(request.places.begin(), request.places.end());
  for (const Record& record : request.looks_further ? std::span(records) : std::span<const Record>()) {
    if (const auto& place = held(record.info).place) {
      places.insert(*place);
    }
  }
  return places;
}

std::unique_ptr<history::Place> reach_place(const registry::Location& place, registry::Access access,
                                            const ImagesRequest& request, const history::History& history) {
  if (!place.is_registry()) {
    return open_place(place, nullptr, history);
  }
  registry::StoreOptions options = request.options_for(place);
  options.access = access;
  return open_place(place, registry::open_store(place, options), history);
}

/// What has been read of manifests, kept in the cache from one run to the next.
class ManifestMemo {
 public:
  explicit ManifestMemo(const ImagesRequest& request) : cache_(request.cache_folder), memo(cache_, "manifests") {}
  ManifestMemo(const ManifestMemo&) = delete;
  ManifestMemo& operator=(const ManifestMemo&) = delete;
  ~ManifestMemo() { memo.save(); }

 private:
  Cache cache_;

 public:
  Memo memo;
};

bool has_slurm_jobs(const Record& record) {
  return std::ranges::any_of(record.jobs, [](const history::Job& job) { return !job.slurm_job.empty(); });
}

/// Asks Slurm for this user's jobs. A failure counts only if this machine shows signs of a Slurm cluster. With
/// `insists_on_squeue`, an `squeue` on `PATH` is such a sign.
history::UseSources use_sources(const PruneRequest& pruning, const history::History& history, bool insists_on_squeue) {
  const bool has_cluster = worker::has_slurm_in_its_environment() || worker::is_slurm_configured() ||
                           history.has_seen_slurm() || std::ranges::any_of(history.records(), has_slurm_jobs);
  const bool must_answer = has_cluster || (insists_on_squeue && find_program("squeue"));
  // A Slurm that is down takes many seconds to say so, and is asked only once.
  const auto failure = std::make_shared<std::string>();
  const auto ask = [=](const std::set<std::string>& clusters) {
    history::Queue queue;
    try {
      for (auto& [id, has_started, comment] :
           failure->empty() ? worker::list_own_jobs(clusters) : std::vector<worker::SlurmJob>()) {
        queue.jobs.push_back({std::move(id), has_started, std::move(comment)});
      }
    } catch (const Error& error) {
      *failure = error.what();
    }
    queue.failure = must_answer ? *failure : "";
    return queue;
  };
  return {pruning.settings, ask, pruning.ignores_queue};
}

/// Lists each kept image once, and not at all if it was removed. An image may come up twice, because a repository may
/// have two names and a long prune looks at a place more than once.
void drop_repeats(history::Pruned& pruned) {
  const auto identity = [](const registry::Location& image) {
    return std::pair(image.is_registry() ? image.repository : image.path.native(), history::key_of(image));
  };
  std::set<std::pair<std::string, std::string>> told;
  for (const KnownImage& image : pruned.removed) {
    told.insert(identity(image.info.image));
  }
  std::erase_if(pruned.kept, [&](const history::KeptImage& kept) { return !told.insert(identity(kept.image)).second; });
}

}  // namespace

std::vector<KnownImage> list_images(const ImagesRequest& request, Observer& observer) {
  const history::History history(request.history_folder);
  const std::vector<Record> recorded = history.records();
  ManifestMemo manifests(request);
  std::map<registry::Location, KnownImage> by_name;
  const auto add_as_recorded = [&](const std::optional<registry::Location>& place) {
    for (const Record& record : recorded) {
      if (const history::ImageInfo& info = held(record.info);
          info.place == place && (place || stat_file(info.image.path))) {
        by_name[info.image] = {.info = info, .record = record};
      }
    }
  };
  if (request.looks_further) {
    add_as_recorded(std::nullopt);
  }
  for (const registry::Location& place : all_places(request, recorded)) {
    observer.begin(fmt::format("listing `{}`", place.text()));
    try {
      for (KnownImage& image :
           history::take_stock(*reach_place(place, registry::Access::pull, request, history),
                               history::Place::Tags::ignored, history, manifests.memo, observer.progress)) {
        by_name[image.stored.info.image] = image;
      }
    } catch (const Error& error) {
      observer.learn({{{.code = Code::images_unlisted,
                        .message = fmt::format("the images in `{}` are listed as they were recorded: {}", place.text(),
                                               error.what()),
                        .hint = error.hint()}}});
      add_as_recorded(place);
    }
  }
  std::vector<KnownImage> images;
  std::ranges::transform(by_name, std::back_inserter(images), [](auto& named) { return std::move(named.second); });
  std::ranges::stable_sort(images, std::greater(), [](const KnownImage& image) { return image.record.last_used; });
  return images;
}

PruneResult prune_images(const ImagesRequest& request, const PruneRequest& pruning, Observer& observer) {
  const history::History history(request.history_folder);
  ManifestMemo manifests(request);
  const history::Pruner pruner{
      history,        pruning.rules,    use_sources(pruning, history, true), pruning.is_dry_run,
      manifests.memo, observer.progress};
  const auto access = pruning.is_dry_run ? registry::Access::pull : registry::Access::push;
  PruneResult result;
  for (const registry::Location& place : all_places(request, history.records())) {
    observer.begin(fmt::format("pruning `{}`", place.text()));
    try {
      history::prune(*reach_place(place, access, request, history), pruner,
                     place.is_registry() ? result.in_registries : result.here);
    } catch (const Error& error) {
      result.failures.push_back(error);
    }
  }
  drop_repeats(result.here);
  drop_repeats(result.in_registries);
  return result;
}

history::NamesRemoved remove_named_images(const fs::path& layout, const history::NamedRemoval& removal,
                                          const fs::path& history_folder, const PruneRequest& pruning) {
  const history::History history(history_folder);
  Memo memo;
  Progress progress;
  return history::remove_named(layout, removal,
                               {history, {}, use_sources(pruning, history, false), pruning.is_dry_run, memo, progress});
}

}  // namespace cswbuild::pipeline
