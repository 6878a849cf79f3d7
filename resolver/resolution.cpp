#include "resolver/resolution.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "pyspec/name.h"
#include "resolver/folder.h"
#include "resolver/remote_index.h"
#include "resolver/saved_answers.h"
#include "support/text.h"

namespace cswbuild::resolver {
namespace {

IndexReply ask_local_index(const Index& index, const Releases& releases) {
  const fs::path path = percent_decode(index.url.path);
  try {
    return {.answers =
                (index.layout == Index::Layout::simple ? search_local_index : search_local_links)(path, releases)};
  } catch (const Error& error) {
    return {.failure = error};
  }
}

IndexReply recall_or_ask(const Index& index, const Releases& releases, bool revalidate, Cache& cache,
                         const Connect& connect) {
  SavedAnswers saved(cache, index, std::chrono::system_clock::now());
  Answers recalled;
  Releases unknown;
  for (const Release& release : releases) {
    if (auto files = revalidate ? std::nullopt : saved.find(release)) {
      recalled[release.name] = std::move(*files);
    } else {
      unknown.push_back(release);
    }
  }
  IndexReply reply = unknown.empty() ? IndexReply() : ask_remote_index(index, unknown, !recalled.empty(), connect);
  saved.save(unknown, reply.answers);
  reply.answers.merge(recalled);
  return reply;
}

Finding index_unavailable(const std::string& place, std::size_t count, const Error& cause) {
  return {.code = "index-unavailable",
          .message = fmt::format("cannot ask `{}` about {}: {}", place, count_of(count, "package"), cause.what()),
          .hint = cause.hint().empty() || cause.code() == "network"
                      ? "the image is not affected; where no index can be reached, pass `--offline` and `--wheel-cache`"
                      : cause.hint()};
}

/// Yanking is by file, and a version is withdrawn once all its files are.
std::optional<Finding> yanked_warning(const Release& release, const Provenance& found) {
  if (!std::ranges::all_of(found.files, [](const PublishedFile& file) { return file.yanked.has_value(); })) {
    return std::nullopt;
  }
  const std::string& reason = *found.files.front().yanked;
  return Finding{.code = "yanked",
                 .package = release.name,
                 .message = fmt::format("`{}` {} was yanked from `{}`{}", release.name, release.version, found.place,
                                        reason.empty() ? "" : ": " + reason),
                 .hint = "it ships as it is installed; consider another version"};
}

/// Takes the replies of one place after another. A release that is found is put to no later place.
class Search {
 public:
  explicit Search(const scanner::Environment& environment) {
    for (const scanner::Distribution& distribution : environment.distributions) {
      Origin& origin = resolution_.packages[distribution.name].origin;
      if (distribution.direct_url) {
        origin = distribution.editable() ? Origin::editable : Origin::url;
      } else if (pyspec::is_valid_name(distribution.name)) {
        pending_.push_back({distribution.name, distribution.metadata.version, distribution.metadata.name});
      }
    }
  }

  [[nodiscard]] const Releases& pending() const { return pending_; }

  void take(IndexReply reply, Origin origin, const std::string& place) {
    asked_anywhere_ = true;
    if (reply.failure) {
      resolution_.findings.push_back(index_unavailable(place, pending_.size() - reply.answers.size(), *reply.failure));
    }
    Releases still_pending;
    for (Release& release : pending_) {
      const auto answer = reply.answers.find(release.name);
      if (answer != reply.answers.end() && !answer->second.empty()) {
        settle(release, {.origin = origin, .place = place, .files = std::move(answer->second)});
        continue;
      }
      if (answer == reply.answers.end()) {
        in_doubt_.insert(release.name);
      }
      still_pending.push_back(std::move(release));
    }
    pending_ = std::move(still_pending);
  }

  /// Notes why some place will not be asked at all.
  void miss(Findings reasons) {
    missed_a_place_ |= !reasons.empty();
    append(resolution_.findings, std::move(reasons));
  }

  Resolution finish() {
    for (const Release& release : pending_) {
      if (asked_anywhere_ && !missed_a_place_ && !in_doubt_.contains(release.name)) {
        resolution_.packages[release.name].origin = Origin::local;
      }
    }
    return std::move(resolution_);
  }

 private:
  void settle(const Release& release, Provenance found) {
    if (auto warning = yanked_warning(release, found)) {
      resolution_.findings.push_back(std::move(*warning));
    }
    resolution_.packages[release.name] = std::move(found);
  }

  Resolution resolution_;
  Releases pending_;
  std::set<std::string> in_doubt_;
  bool asked_anywhere_ = false;
  bool missed_a_place_ = false;
};

/// A site with no internet gives pip the same folder, and its wheels are the wheel cache's all the same.
bool is_the_wheel_cache(const Index& index, const ResolveOptions& options) {
  if (index.url.scheme != "file" || !options.wheel_cache) {
    return false;
  }
  const fs::path path = percent_decode(index.url.path);
  std::error_code missing;
  return fs::equivalent(path, *options.wheel_cache, missing) ||
         fs::equivalent(path, *options.wheel_cache / "simple", missing);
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
    case Origin::local:
      return "local";
    case Origin::unchecked:
      break;
  }
  return "unchecked";
}

Resolution resolve(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                   const pyspec::Target& /*target*/, const ResolveOptions& options, Cache& cache, Memo& memo,
                   const Connect& connect) {
  if (options.wheel_cache && !is_folder(*options.wheel_cache)) {
    throw Error(Failure::usage, fmt::format("the wheel cache `{}` is no folder", options.wheel_cache->native()),
                "give `--wheel-cache` a folder of wheels, such as one that `pip download` has filled");
  }
  Search search(environment);
  IndexChoice choice = options.offline ? IndexChoice() : choose_indexes(environment, interpreter, options, memo);
  if (!search.pending().empty()) {
    search.miss(std::move(choice.findings));
  }
  for (const Index& index : choice.indexes) {
    if (!search.pending().empty() && !is_the_wheel_cache(index, options)) {
      search.take(index.url.scheme == "file"
                      ? ask_local_index(index, search.pending())
                      : recall_or_ask(index, search.pending(), options.revalidate, cache, connect),
                  Origin::index, index.url.shown());
    }
  }
  if (options.wheel_cache && !search.pending().empty()) {
    search.take(ask_wheel_cache(*options.wheel_cache, search.pending()), Origin::wheel_cache,
                options.wheel_cache->native());
  }
  return search.finish();
}

}  // namespace cswbuild::resolver
