#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/fs/lock.h"

namespace cswbuild::history {

using Time = std::chrono::sys_time<std::chrono::milliseconds>;

Time now();

/// A run that was given an image.
struct Job {
  Time started;
  std::string folder;  ///< Its model folder, or else the one that it was started in.
  std::string slurm_job;
};

/// What is known of an image when it is first seen.
struct Origin {
  std::string image;  ///< `HOST/REPO@sha256:...`, `oci:DIR:TAG`, `sif:FILE`, or `dir:` and the path of a snapshot.
  std::string
      place;  ///< What holds it, as `--registry` or `--output` names that. Empty for a file of the user's choice.
  std::string digest;
  std::optional<Time> built;
  std::string venv;  ///< Empty unless it was built under this history.
  std::uint64_t size = 0;
  std::vector<std::string> changes;  ///< Since the venv's image before it.
  bool was_there = false;            ///< The build found it published, perhaps by somebody else.
};

struct Record {
  Origin origin;  ///< Empty where only jobs are known of it.
  Time last_used;
  Time first_seen;          ///< Of an image that was not built under this history, whose earlier jobs are unknown.
  std::vector<Job> jobs;    ///< The oldest first.
  bool is_claimed = false;  ///< A run is about to use it, or a later cswbuild wrote its record.
};

/// Keeps an image from being pruned while it lives, for a day at most.
class Claim {
 public:
  explicit Claim(fs::path file) : file_(std::move(file)) {}
  Claim(Claim&& other) noexcept : file_(std::exchange(other.file_, {})) {}
  Claim& operator=(Claim&&) = delete;
  ~Claim();

 private:
  fs::path file_;
};

/// What one user has built and run. Each image has a folder and each job a file in it, so many runs on many machines
/// can write at once and lose nothing.
class History {
 public:
  explicit History(fs::path folder) : folder_(std::move(folder)) {}

  /// Claim an image before looking whether it exists: a prune has then either finished with it, or will spare it.
  [[nodiscard]] Claim claim(const std::string& image) const;

  /// A prune holds this from its last look at the record until the image is gone.
  [[nodiscard]] FileLock lock(const std::string& image) const;

  [[nodiscard]] std::optional<Origin> origin_of(const std::string& image) const;
  void note_origin(const Origin& origin) const;
  void note_use(const std::string& image, Time time) const;
  void note_sighting(const std::string& image, Time made, Time seen) const;
  void note_job(const std::string& image, const Job& job) const;
  void forget(const std::string& image) const;

  /// Keeps `text` about a venv's latest image, and returns what was kept before.
  [[nodiscard]] std::optional<std::string> exchange_latest(const std::string& venv, const std::string& text) const;

  /// Adds to what the user has been told about an image, and returns what that was before.
  [[nodiscard]] std::set<std::string> exchange_told(const std::string& image, const std::set<std::string>& told) const;
  void forget_told(const std::string& image) const;

  [[nodiscard]] Record record_of(const std::string& image) const;

  /// Those whose origin is known, in no order.
  [[nodiscard]] std::vector<Record> records() const;

 private:
  [[nodiscard]] fs::path folder_of(const std::string& image) const;
  [[nodiscard]] fs::path made_folder_of(const std::string& image) const;

  fs::path folder_;
};

/// With the tag that is derived from the digest in the place of that, which is shorter and names the same image.
std::string short_name(const std::string& image);

}  // namespace cswbuild::history
