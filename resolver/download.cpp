#include "resolver/download.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "resolver/download/arrival.h"
#include "resolver/download/check.h"
#include "resolver/index/remote.h"
#include "resolver/index/saved_answers.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

std::optional<fs::path> path_on_this_machine(const PublishedFile& file) { return Url::parse(file.url).local_path(); }

/// Runs `action`, and puts the file's address in front of whatever goes wrong.
template <class Action>
auto naming_download(const PublishedFile& file, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.within(fmt::format("cannot fetch `{}`", Url::parse(file.url).shown()));
  }
}

Error download_refused(int status) {
  const std::string message = fmt::format("the server answered with status {}", status);
  if (status == 401 || status == 403) {
    return {Failure::unfinished, message, index_login_hint};
  }
  return {Failure::unfinished, message};
}

/// Of the indexes at the URL's origin, the one whose path has most in common with it.
const Index* index_serving(const std::vector<Index>& indexes, const Url& url) {
  const auto shared = [&](const Index& index) {
    return std::ranges::mismatch(url.path, index.url.path).in1 - url.path.begin();
  };
  const Index* best = nullptr;
  for (const Index& index : indexes) {
    if (index.url.origin() == url.origin() && (best == nullptr || shared(index) > shared(*best))) {
      best = &index;
    }
  }
  return best;
}

/// A host that is no index shares the indexes' proxy and certificates, but not their exemption from checks.
HttpOptions options_for_file_host(const std::vector<Index>& indexes) {
  const auto secure = std::ranges::find(indexes, "https", [](const Index& index) { return index.url.scheme; });
  HttpOptions options = secure != indexes.end() ? secure->http : indexes.empty() ? HttpOptions() : indexes[0].http;
  options.verify_tls = true;
  return options;
}

void check_file_at(const PublishedFile& file, const fs::path& path, Memo& memo) {
  const auto reader = open_file(path);
  const Fingerprint key = Fingerprint::of_file(path.native(), stat_path(path).value_or(FileStat()));
  memo.get<bool>("is-whole", key.with(file.hash).with(file.size.value_or(0)), [&] {
    DownloadCheck check(file);
    drain(*reader, [&](std::string_view bytes) { check.update(bytes); });
    check.finish();
    return true;
  });
}

}  // namespace

Downloader::Downloader(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                       const ResolveOptions& options, Cache& cache, Memo& memo, Connect connect, RetryPolicy retries)
    : offline_(options.offline),
      cache_(cache),
      memo_(memo),
      connect_(std::move(connect)),
      retries_(std::move(retries)) {
  if (!offline_) {
    indexes_ = choose_indexes(environment, interpreter, options, memo).indexes;
  }
}

fs::path Downloader::fetch(const PublishedFile& file) {
  if (const auto path = path_on_this_machine(file)) {
    naming_download(file, [&] { check_file_at(file, *path, memo_); });
    return *path;
  }
  fs::path kept = fetch_into(file, place_in_cache(file));
  Cache::mark_used(kept);
  return kept;
}

fs::path Downloader::fetch_into(const PublishedFile& file, const fs::path& folder) {
  return naming_download(file, [&] {
    if (!Release::of_file(file.name)) {
      throw Error(Failure::unfinished, fmt::format("`{}` is no name of a wheel or a source archive", file.name));
    }
    if (is_at(file, folder / file.name)) {
      return folder / file.name;
    }
    make_directories(folder);
    Arrival arrival(file, folder);
    for (bool resumed = arrival.resume();; resumed = false) {
      try {
        retrying([&] { receive(file, arrival); });
        arrival.commit();
        return folder / file.name;
      } catch (const Error& error) {
        if (error.code() != Code::bad_download) {
          throw;
        }
        arrival.forget_part();
        if (!resumed) {
          throw;
        }
        arrival.restart();  // The fault may lie in the part that was left.
      }
    }
  });
}

bool Downloader::is_at(const PublishedFile& file, const fs::path& path) {
  try {
    check_file_at(file, path, memo_);
    return true;
  } catch (const Error&) {
    return false;
  }
}

RandomAccess Downloader::open_ranges(const PublishedFile& file) {
  if (const auto path = path_on_this_machine(file)) {
    return RandomAccess::file(*path);
  }
  if (const fs::path copy = place_in_cache(file) / file.name; is_at(file, copy)) {
    return RandomAccess::file(copy);
  }
  // Some large hosts refuse a range that counts from the end, so the size comes first.
  const auto range = naming_download(file, [&] {
    const HttpResponse response = request(file, "0-0");
    const auto answer = response.content_range();
    if (answer) {
      read_some(*response.body, 2);  // Frees the connection.
    }
    return answer;
  });
  if (!range || range->total != file.size.value_or(range->total)) {
    return RandomAccess::file(fetch(file));
  }
  return {Url::parse(file.url).shown(), range->total,
          [this, file, size = range->total](std::uint64_t offset, std::size_t count) {
            count = std::min<std::uint64_t>(count, size - std::min(size, offset));
            auto bytes = count == 0 ? "" : naming_download(file, [&] { return read_range(file, offset, count); });
            return bytes ? std::move(*bytes) : File::open(fetch(file)).read_at(offset, count);
          }};
}

HttpResponse Downloader::send(Url url, const std::string& range) {
  const Index* index = index_serving(indexes_, url);
  url.credentials = index != nullptr ? index->url.credentials : std::nullopt;
  Transport transport;
  {
    const std::scoped_lock lock(mutex_);
    Transport& known = transports_[url.origin()];
    if (!known) {
      known = with_retries(connect_(index != nullptr ? index->http : options_for_file_host(indexes_)), retries_);
    }
    transport = known;
  }
  HttpRequest request{.url = std::move(url)};
  if (!range.empty()) {
    request.headers.emplace_back("Range", "bytes=" + range);
  }
  try {
    HttpResponse response = transport(request);
    response.body =
        observed(std::move(response.body), [this](std::string_view bytes) { bytes_fetched_ += bytes.size(); });
    return response;
  } catch (const Error& error) {  // It has had its retries.
    throw Error(error.failure(), error.what(), error.hint(), Code::unreachable);
  }
}

/// An answer that is no success is an error, unless it may only be refusing the range.
HttpResponse Downloader::request(const PublishedFile& file, const std::string& range) {
  if (offline_) {
    throw Error(Failure::unfinished, "it is not on this machine, and `--offline` is set",
                "name a folder that has it with `--wheel-cache`");
  }
  std::string link = file.url;
  if (const std::scoped_lock lock(mutex_); fresh_links_.contains(link)) {
    link = fresh_links_[link];
  }
  HttpResponse response = send(Url::parse(link), range);
  if (std::set{400, 401, 403, 404, 410}.contains(response.status)) {
    if (const auto fresh = ask_for_link(file); fresh && *fresh != link) {
      response = send(Url::parse(*fresh), range);
      const std::scoped_lock lock(mutex_);
      fresh_links_[file.url] = *fresh;
    }
  }
  if (response.status != 200 && (range.empty() || !std::set{206, 400, 405, 416, 501}.contains(response.status))) {
    throw download_refused(response.status);
  }
  return response;
}

/// A signed link expires, and is saved without its signature. Only an index that has listed the file is asked.
std::optional<std::string> Downloader::ask_for_link(const PublishedFile& file) {
  const auto release = Release::of_file(file.name);
  const auto is_it = [&](const PublishedFile& other) { return other.name == file.name && other.hash == file.hash; };
  for (const Index& index : indexes_) {
    const auto saved =
        release ? SavedAnswers(cache_, index, std::chrono::system_clock::now()).find(*release) : std::nullopt;
    if (saved && std::ranges::any_of(*saved, is_it)) {
      const PublishedFiles files =
          ask_remote_index(index, {*release}, true, connect_, index.timeout).answers[release->name];
      const auto found = std::ranges::find_if(files, is_it);
      return found != files.end() ? std::optional(found->url) : std::nullopt;
    }
  }
  return std::nullopt;
}

void Downloader::receive(const PublishedFile& file, Arrival& arrival) {
  const Sink write = [&](std::string_view bytes) { arrival.write(bytes); };
  if (const fs::path copy = place_in_cache(file) / file.name; path_on_this_machine(file) || is_at(file, copy)) {
    arrival.restart();
    drain(*open_file(path_on_this_machine(file).value_or(copy)), write);
    return;
  }
  HttpResponse response = request(file, arrival.size() > 0 ? fmt::format("{}-", arrival.size()) : "");
  if (const auto range = response.content_range(); !range || range->first != arrival.size()) {
    if (response.status != 200) {
      response = request(file, "");
    }
    arrival.restart();
  }
  arrival.keep_if_cut_off();
  drain(*response.body, write);
}

/// Nothing where the server will not give just that range.
std::optional<std::string> Downloader::read_range(const PublishedFile& file, std::uint64_t offset, std::size_t count) {
  std::optional<std::string> bytes;
  retrying([&] {
    const HttpResponse response = request(file, fmt::format("{}-{}", offset, offset + count - 1));
    if (const auto range = response.content_range(); range && range->first == offset) {
      bytes = read_some(*response.body, count + 1);
    }
  });
  return bytes && bytes->size() == count ? bytes : std::nullopt;
}

/// For a body that breaks off, which the transport's own retries do not cover.
void Downloader::retrying(const std::function<void()>& attempt) const {
  for (int count = 1;; ++count) {
    try {
      attempt();
      return;
    } catch (const Error& error) {
      if (error.code() != Code::network || count >= retries_.attempts) {
        throw;
      }
    }
    retries_.pause(count);
  }
}

fs::path Downloader::place_in_cache(const PublishedFile& file) const {
  const std::string key = file.hash.empty() ? Url::parse(file.url).shown() : to_lower(file.hash);
  return cache_.folder("wheels-v1") / to_hex(sha256(key)).substr(0, 32);
}

}  // namespace cswbuild::resolver
