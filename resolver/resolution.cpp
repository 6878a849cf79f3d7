#include "resolver/resolution.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "pyspec/name.h"
#include "resolver/index/local.h"
#include "resolver/index/remote.h"
#include "resolver/index/saved_answers.h"
#include "resolver/resolution/verdicts.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

IndexReply ask_local_index(const Index& index, const Releases& releases) {
  const fs::path path = held(index.url.local_path());
  try {
    return {.answers =
                (index.layout == Index::Layout::simple ? search_local_index : search_local_links)(path, releases)};
  } catch (const Error& error) {
    return {.failure = error};
  }
}

/// One run's dealings with the indexes that are on the network.
class RemoteIndexes {
 public:
  RemoteIndexes(const ResolveOptions& options, Cache& cache, const Connect& connect)
      : options_(options), cache_(cache), connect_(connect) {}

  /// A name `in_doubt` may be private to an index that failed, so it goes only where it is known to be published.
  IndexReply recall_or_ask(const Index& index, const Releases& releases, const std::set<std::string>& in_doubt) {
    SavedAnswers saved(cache_, index, std::chrono::system_clock::now());
    Answers recalled;
    Releases unknown;
    for (const Release& release : releases) {
      if (auto files = options_.revalidate ? std::nullopt : saved.find(release)) {
        recalled[release.name] = std::move(*files);
      } else if (!in_doubt.contains(release.name) || saved.has_had(release)) {
        unknown.push_back(release);
      }
    }
    IndexReply reply = unknown.empty() ? IndexReply() : ask(index, unknown, !recalled.empty(), saved);
    reply.answers.merge(recalled);
    return reply;
  }

  [[nodiscard]] bool has_hurried() const { return hurried_; }

 private:
  IndexReply ask(const Index& index, const Releases& releases, bool answered_before, SavedAnswers& saved) {
    const bool is_patient = options_.is_patient();
    const auto patience = is_patient ? index.timeout : std::min({index.timeout, silence_limit, time_left_});
    if (!is_patient && (saved.was_silent() || patience.count() <= 0)) {
      hurried_ = true;
      return {.failure = Error(
                  Failure::unfinished,
                  saved.was_silent() ? "it was silent moments ago" : "other indexes have used up the time to wait",
                  "the image is not affected; `cswbuild check` asks again at once, and waits longer")};
    }
    IndexReply reply = ask_remote_index(index, releases, answered_before, connect_, patience);
    const bool was_silent = reply.time_lost > std::min(patience, silence_limit) / 2;
    hurried_ |= was_silent && patience < index.timeout;
    time_left_ -= reply.time_lost;
    saved.save(releases, reply.answers);
    saved.save_silence(reply.time_lost > silence_limit / 2);  // A refusal costs nothing, and so is tried again.
    return reply;
  }

  const ResolveOptions& options_;
  Cache& cache_;
  const Connect& connect_;
  std::chrono::milliseconds time_left_ = silence_budget;
  bool hurried_ = false;
};

std::string hint_for_index(const Error& cause) {
  return cause.hint().empty() || cause.code() == Code::network
             ? "the image is not affected; if the index is slow, run `cswbuild check`, which waits for `--timeout`; "
               "where none can be reached, pass `--offline` and `--wheel-cache`"
             : cause.hint();
}

Finding index_unavailable(const std::string& place, std::size_t count, const Error& cause) {
  return {.code = Code::index_unavailable,
          .message = fmt::format("cannot ask `{}` about {}: {}", place, count_of(count, "package"), cause.what()),
          .hint = hint_for_index(cause)};
}

/// Takes the replies of one place after another. A release that is found is put to no later place.
class Search {
 public:
  Search(Releases releases, const pyspec::Target& target) : tags_(target), pending_(std::move(releases)) {}

  [[nodiscard]] const Releases& pending() const { return pending_; }

  [[nodiscard]] const std::set<std::string>& in_doubt() const { return in_doubt_; }

  void take(const Releases& asked, IndexReply reply, Origin origin, const std::string& place) {
    asked_anywhere_ = true;
    if (reply.failure) {
      const std::size_t unanswered = asked.size() - reply.answers.size();
      Finding finding = index_unavailable(place, unanswered, *reply.failure);
      if (reply.denied.size() == unanswered) {
        denials_.push_back({reply.denied, std::move(finding)});
      } else {
        note(std::move(finding));
      }
    }
    for (const Release& release : asked) {
      if (!reply.answers.contains(release.name)) {
        unanswered_.insert(release.name);
        if (!reply.denied.contains(release.name)) {
          in_doubt_.insert(release.name);
        }
      }
    }
    Releases still_pending;
    for (Release& release : pending_) {
      const auto answer = reply.answers.find(release.name);
      if (answer != reply.answers.end() && !answer->second.empty()) {
        settle(release, {.origin = origin, .place = place, .files = std::move(answer->second)});
      } else {
        still_pending.push_back(std::move(release));
      }
    }
    pending_ = std::move(still_pending);
  }

  /// Notes why some place will not be asked at all.
  void miss(Findings reasons) {
    missed_a_place_ |= !reasons.empty();
    append(resolution_.findings, std::move(reasons));
  }

  void note(Finding finding) { resolution_.findings.push_back(std::move(finding)); }

  Resolution finish(bool require_published) {
    for (Denial& denial : denials_) {
      if (std::ranges::any_of(pending_, [&](const Release& release) { return denial.names.contains(release.name); })) {
        note(std::move(denial.finding));
      }
    }
    for (const Release& release : pending_) {
      Origin& origin = resolution_.packages[release.name].origin;
      if (asked_anywhere_ && !missed_a_place_ && !unanswered_.contains(release.name)) {
        origin = Origin::local;
      }
      if (require_published) {
        note(not_known_to_be_published(release, origin));
      }
    }
    return std::move(resolution_);
  }

 private:
  /// Many an index denies what it lacks. That is worth a warning only if no other has it.
  struct Denial {
    std::set<std::string> names;
    Finding finding;
  };

  void settle(const Release& release, Provenance found) {
    if (std::ranges::all_of(found.files, is_repacked, &PublishedFile::name)) {
      found.origin = Origin::local;
    }
    append(resolution_.findings, judge_files(release, tags_, found));
    resolution_.packages[release.name] = std::move(found);
  }

  pyspec::SupportedTags tags_;
  Resolution resolution_;
  Releases pending_;
  std::set<std::string> unanswered_;
  std::set<std::string> in_doubt_;
  std::vector<Denial> denials_;
  bool asked_anywhere_ = false;
  bool missed_a_place_ = false;
};

/// A site with no internet gives pip the same folder, and its wheels are the wheel cache's all the same.
bool is_the_wheel_cache(const Index& index, const ResolveOptions& options) {
  const auto path = index.url.local_path();
  std::error_code missing;
  return path && options.wheel_cache &&
         (fs::equivalent(*path, *options.wheel_cache, missing) ||
          fs::equivalent(*path, *options.wheel_cache / "simple", missing));
}

/// Those of `releases` that uv's pins let `index` hear of.
Releases meant_for(const Index& index, const std::vector<Index>& all, Releases releases) {
  std::erase_if(releases, [&](const Release& release) {
    const auto pins = [&](const Index& other) { return other.pinned.contains(release.name); };
    return !pins(index) && (index.only_pinned || std::ranges::any_of(all, pins));
  });
  return releases;
}

Finding pip_downloads_unusable(const fs::path& folder) {
  return {.code = Code::pip_cache,
          .message = fmt::format("`{}` is pip's own cache: the wheels that pip built count, but its downloads are "
                                 "stored as HTTP answers, not as wheels by name",
                                 folder.native()),
          .hint = "fill a folder with `pip download` or `cswbuild mirror`"};
}

IndexReply ask_wheel_cache(const fs::path& folder, const Releases& releases) {
  try {
    return {.answers = search_wheel_cache(fs::absolute(folder), releases)};
  } catch (const Error& error) {
    return {.failure = Error(error.failure(), error.what(), "repair or remove that part of the wheel cache")};
  }
}

}  // namespace

std::string_view origin_name(Origin origin) {
  switch (origin) {
    case Origin::index:
      return "index";
    case Origin::wheel_cache:
      return "wheel-cache";
    case Origin::url:
      return "url";
    case Origin::editable:
      return "editable";
    case Origin::conda:
      return "conda";
    case Origin::local:
      return "local";
    case Origin::unchecked:
      break;
  }
  return "unchecked";
}

Resolution resolve(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                   const pyspec::Target& target, const ResolveOptions& options, Cache& cache, Memo& memo,
                   const Connect& connect) {
  Releases releases;
  std::map<std::string, Provenance> unasked;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (distribution.conda) {
      unasked[distribution.name].origin = Origin::conda;
    } else if (distribution.direct_url) {
      unasked[distribution.name].origin = distribution.editable() ? Origin::editable : Origin::url;
    } else if (pyspec::is_valid_name(distribution.name)) {
      releases.push_back({distribution.name, distribution.metadata.version, distribution.metadata.name});
    } else {
      unasked[distribution.name].origin = Origin::unchecked;
    }
  }
  Resolution resolution =
      resolve_releases(std::move(releases), environment, interpreter, target, options, cache, memo, connect);
  resolution.packages.merge(unasked);
  return resolution;
}

Resolution resolve_releases(Releases releases, const scanner::Environment& environment,
                            const scanner::Interpreter& interpreter, const pyspec::Target& target,
                            const ResolveOptions& options, Cache& cache, Memo& memo, const Connect& connect) {
  if (options.wheel_cache && !is_folder(*options.wheel_cache)) {
    throw Error(Failure::usage, fmt::format("the wheel cache `{}` is no folder", options.wheel_cache->native()),
                "give `--wheel-cache` a folder of wheels, such as one that `pip download` has filled");
  }
  Search search(std::move(releases), target);
  IndexChoice choice = options.offline ? IndexChoice() : choose_indexes(environment, interpreter, options, memo);
  if (!search.pending().empty()) {
    search.miss(std::move(choice.findings));
  }
  RemoteIndexes remote(options, cache, connect);
  for (const Index& index : choice.indexes) {
    const Releases asked = meant_for(index, choice.indexes, search.pending());
    if (!asked.empty() && !is_the_wheel_cache(index, options)) {
      search.take(asked,
                  index.url.scheme == "file" ? ask_local_index(index, asked)
                                             : remote.recall_or_ask(index, asked, search.in_doubt()),
                  Origin::index, index.url.shown());
    }
  }
  if (const Releases asked = search.pending(); options.wheel_cache && options.ask_wheel_cache && !asked.empty()) {
    search.take(asked, ask_wheel_cache(*options.wheel_cache, asked), Origin::wheel_cache,
                options.wheel_cache->native());
    if (!search.pending().empty() && holds_pip_downloads(*options.wheel_cache)) {
      search.note(pip_downloads_unusable(*options.wheel_cache));
    }
  }
  Resolution resolution = search.finish(options.require_published);
  resolution.hurried = remote.has_hurried();
  return resolution;
}

}  // namespace cswbuild::resolver
