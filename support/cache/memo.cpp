#include "support/cache/memo.h"

#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <numeric>
#include <span>

#include "support/credentials/credentials.h"
#include "support/fs/temporary.h"
#include "support/sha256.h"
#include "support/text/text.h"
#include "support/threads/resource_limits.h"

namespace cswbuild::inline support {
namespace {

constexpr std::string_view memo_section = "files-v1";
constexpr std::uint32_t days_kept = 30;

/// The file is a run of these in the order of their keys, each followed by its value.
struct MemoHeader {
  Fingerprint key;
  std::uint32_t last_used_day = 0;
  std::uint32_t size = 0;
};

/// A file's hash and its text are the same for every program, so their keys have no salt.
Fingerprint sha256_key(const Entry& entry) { return entry.fingerprint.with("sha256"); }

/// Most values are hashes, which need no search.
bool holds_credential(std::string_view value) { return value.size() > 32 && !find_credentials(value).empty(); }

}  // namespace

Memo::Memo(Cache& cache, std::string_view subject)
    : cache_(&cache),
      name_(Fingerprint::of(subject).hex()),
      file_(cache.get(memo_section, name_).value_or("")),
      today_(std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()).time_since_epoch().count()) {
  saved_.reserve(file_.size() / (sizeof(MemoHeader) + 32));  // Most values are hashes.
  for (std::string_view rest = file_; rest.size() >= sizeof(MemoHeader);) {
    MemoHeader header;
    std::memcpy(&header, rest.data(), sizeof header);
    saved_.push_back({header.key, rest.substr(sizeof header, header.size), header.last_used_day});
    rest.remove_prefix(sizeof header + saved_.back().value.size());
    ++part_starts_[part_of(header.key) + 1];
  }
  std::partial_sum(part_starts_.begin(), part_starts_.end(), part_starts_.begin());
}

std::optional<std::string_view> Memo::find(const Fingerprint& key) {
  const std::size_t part = part_of(key);
  const auto near = std::span(saved_).first(part_starts_[part + 1]).subspan(part_starts_[part]);
  if (const auto saved = std::ranges::lower_bound(near, key, {}, &Saved::key);
      saved != near.end() && saved->key == key) {
    std::atomic_ref(saved->last_used_day).store(today_, std::memory_order_relaxed);
    return saved->value;
  }
  const std::scoped_lock lock(mutex_);
  const auto added = added_.find(key);
  return added != added_.end() ? std::optional<std::string_view>(added->second) : std::nullopt;
}

std::string_view Memo::put(const Fingerprint& key, std::string_view value) {
  if (const auto known = find(key)) {
    return *known;
  }
  const std::scoped_lock lock(mutex_);
  char* const kept = static_cast<char*>(arena_.allocate(value.size(), 1));
  std::ranges::copy(value, kept);
  return added_.emplace(key, std::string_view(kept, value.size())).first->second;
}

std::string_view Memo::bytes_under(const Fingerprint& key, const std::function<std::string()>& compute) {
  const auto known = find(key);
  return known ? *known : put(key, compute());
}

std::string_view Memo::text_of(const Entry& entry, std::uint64_t limit) {
  return bytes_under(entry.fingerprint.with("text"), [&] {
    return read_all(*open(entry), limit, fmt::format("`{}`", entry.is_on_disk() ? entry.host_path() : entry.path));
  });
}

void Memo::spool_files() {
  const fs::path folder = temporary_folder();
  if (!spool_) {
    spool_ = std::make_unique<Spool>(folder, Spool::room_in(folder));
  }
}

/// The bytes of a file that has a new ctime are not spooled, since `open_hashing` must read them again to trust them.
std::unique_ptr<Reader> Memo::open_recording(const Entry& entry, const std::shared_ptr<bool>& is_touched) {
  auto reader = entry.open([is_touched] { *is_touched = true; });
  return spool_ ? spool_->record(entry.fingerprint, std::move(reader), [is_touched] { return !*is_touched; })
                : std::move(reader);
}

std::unique_ptr<Reader> Memo::open(const Entry& entry) {
  auto spooled = spool_ ? spool_->open(entry.fingerprint) : nullptr;
  return spooled ? std::move(spooled) : open_recording(entry, std::make_shared<bool>());
}

std::string_view Memo::sha256_of(const Entry& entry) {
  const std::string_view hash = bytes_under(sha256_key(entry), [&] { return sha256(*open(entry)); });
  check_hash(entry, hash);
  return hash;
}

void Memo::check_when_hashed(const Entry& entry, std::function<void(std::string_view)> check) {
  const std::scoped_lock lock(mutex_);
  hash_checks_[entry.fingerprint] = std::move(check);
}

void Memo::check_hash(const Entry& entry, std::string_view sha256) {
  std::unique_lock lock(mutex_);
  if (const auto found = hash_checks_.find(entry.fingerprint); found != hash_checks_.end()) {
    const auto check = found->second;
    lock.unlock();
    check(sha256);
  }
}

bool Memo::knows_sha256_of(const Entry& entry) { return find(sha256_key(entry)).has_value(); }

bool Memo::has_seen(const Entry& entry) const {
  return std::ranges::binary_search(saved_, sha256_key(entry), {}, &Saved::key);
}

std::unique_ptr<Reader> Memo::open_hashing(const Entry& entry) {
  if (auto spooled = spool_ ? spool_->open(entry.fingerprint) : nullptr) {
    sha256_of(entry);  // This runs the file's check.
    return spooled;
  }
  if (!entry.is_on_disk()) {
    return entry.open();
  }
  const auto hash = knows_sha256_of(entry) ? nullptr : std::make_shared<Sha256>();
  const auto is_touched = std::make_shared<bool>();
  return observed(hash ? open_recording(entry, is_touched) : entry.open([is_touched] { *is_touched = true; }),
                  [this, &entry, hash, is_touched](std::string_view piece) {
                    if (hash && piece.empty()) {
                      put(sha256_key(entry), hash->finish());
                    } else if (hash) {
                      hash->update(piece);
                    }
                    if (piece.empty()) {
                      const std::string_view known = sha256_of(entry);  // This also runs the file's check.
                      if (*is_touched && sha256(*entry.open()) != known) {
                        throw file_changed(entry.host_path());
                      }
                    }
                  });
}

bool Memo::save() {
  const std::scoped_lock lock(mutex_);
  if (cache_ == nullptr) {
    return false;
  }
  std::erase_if(added_, [](const auto& added) { return holds_credential(added.second); });
  if (added_.empty()) {
    return false;
  }
  release_freed_memory();
  std::vector<Saved> all;
  all.reserve(saved_.size() + added_.size());
  std::ranges::copy_if(saved_, std::back_inserter(all),
                       [&](const Saved& saved) { return saved.last_used_day + days_kept >= today_; });
  const auto kept = std::ssize(all);
  for (const auto& [key, value] : added_) {
    all.push_back({key, value, today_});
  }
  std::ranges::sort(all.begin() + kept, all.end(), {}, &Saved::key);
  std::ranges::inplace_merge(all, all.begin() + kept, {}, &Saved::key);

  std::string file;
  file.reserve(std::accumulate(all.begin(), all.end(), all.size() * sizeof(MemoHeader),
                               [](std::size_t size, const Saved& saved) { return size + saved.value.size(); }));
  for (const Saved& saved : all) {
    const MemoHeader header{saved.key, saved.last_used_day, static_cast<std::uint32_t>(saved.value.size())};
    file.append(reinterpret_cast<const char*>(&header), sizeof header).append(saved.value);
  }
  cache_->put(memo_section, name_, file);
  return true;
}

}  // namespace cswbuild::inline support
