#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "resolver/indexes.h"
#include "resolver/release.h"
#include "support/fs/random_access.h"
#include "support/http/retry.h"

namespace cswbuild::resolver {

class Arrival;

/// Fetches what `resolve` found, with each index's login, certificates and proxy. A login goes only to its own
/// index's origin. Errors name the URL, without password or query. Safe to share between threads.
class Downloader {
 public:
  Downloader(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
             const ResolveOptions& options, Cache& cache, Memo& memo, Connect connect = make_transport,
             RetryPolicy retries = {});

  /// The file, checked against its hash and size: where it lies if that is on this machine, else in the cache.
  fs::path fetch(const PublishedFile& file);

  /// The same as `folder / file.name`, which appears only once it is whole and checked. A download that is cut off
  /// leaves a hidden `.part` file, from which the next one goes on.
  fs::path fetch_into(const PublishedFile& file, const fs::path& folder);

  /// Whether `path` holds this file. An unchanged file is hashed only once, over all runs.
  bool is_at(const PublishedFile& file, const fs::path& path);

  /// Reads by range requests, or from a whole copy where there is one or the server refuses ranges.
  /// Pieces cannot be checked against the file's hash. The reader must not outlive this.
  RandomAccess open_ranges(const PublishedFile& file);

  /// What has come over the network, without headers.
  [[nodiscard]] std::uint64_t bytes_fetched() const { return bytes_fetched_; }

 private:
  HttpResponse send(Url url, const std::string& range);
  HttpResponse request(const PublishedFile& file, const std::string& range);
  std::optional<std::string> ask_for_link(const PublishedFile& file);
  void receive(const PublishedFile& file, Arrival& arrival);
  std::optional<std::string> read_range(const PublishedFile& file, std::uint64_t offset, std::size_t count);
  void retrying(const std::function<void()>& attempt) const;
  [[nodiscard]] fs::path place_in_cache(const PublishedFile& file) const;

  std::vector<Index> indexes_;
  bool offline_;
  Cache& cache_;
  Memo& memo_;
  Connect connect_;
  RetryPolicy retries_;
  std::atomic<std::uint64_t> bytes_fetched_ = 0;
  std::mutex mutex_;
  std::map<std::string, Transport> transports_;     ///< By origin.
  std::map<std::string, std::string> fresh_links_;  ///< By the link that was refused.
};

}  // namespace cswbuild::resolver
