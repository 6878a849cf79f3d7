#include "history/history.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "registry/store.h"
#include "support/fs/temporary.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::history {
namespace {

constexpr int history_format = 1;
constexpr std::uint64_t largest_file = 64 * MiB;
constexpr std::chrono::days longest_claim(1);

std::string key_of(std::string_view text) { return to_hex(sha256(text)).substr(0, 32); }

std::string unique_name(std::string_view start) {
  std::random_device random;
  return fmt::format("{}-{}-{:08x}", start, now().time_since_epoch().count(), random());
}

Time time_of(const Json& milliseconds) { return Time(std::chrono::milliseconds(milliseconds.get<std::int64_t>())); }

void write_fields(const fs::path& file, Json fields) {
  fields["format"] = history_format;
  write_file(file, to_text(fields) + "\n", Durability::unsynced);
}

void read_fields(const std::string& name, const Json& fields, Record& record) {
  if (fields.at("format") != history_format) {
    record.is_claimed = true;
  } else if (name == "origin.json") {
    record.origin = {fields.at("image"), fields.at("place"), fields.at("digest"), std::nullopt,
                     fields.at("venv"),  fields.at("size"),  fields.at("changes")};
    record.origin.was_there = fields.value("was_there", false);
    if (fields.contains("built")) {
      record.origin.built = time_of(fields.at("built"));
    }
  } else if (name == "seen.json") {
    record.first_seen = time_of(fields.at("seen"));
  } else if (name.starts_with("job-")) {
    record.jobs.push_back({time_of(fields.at("time")), fields.at("folder"), fields.at("slurm_job")});
  }
  record.last_used = std::max(record.last_used, time_of(fields.value("time", Json(0))));
}

/// A file that a crash has cut short still tells, by its name and date, that the image was used then.
void read_entry(const fs::path& folder, const std::string& name, Record& record) {
  const auto stat = stat_file(folder / name);
  const Time written(std::chrono::milliseconds(stat ? stat->mtime_ns / 1'000'000 : 0));
  record.is_claimed = record.is_claimed || (name.starts_with("claim-") && now() - written < longest_claim);
  if (!stat || !name.ends_with(".json") || name == "told.json") {
    return;
  }
  try {
    read_json(read_file(folder / name, largest_file), name,
              [&](const Json& fields) { read_fields(name, fields, record); });
  } catch (const Error&) {
    record.last_used = std::max(record.last_used, written);
    if (name.starts_with("job-")) {
      record.jobs.push_back({written});
    }
  }
}

Record read_record(const fs::path& folder) {
  Record record;
  for (const std::string& name : names_in_if_readable(folder)) {
    read_entry(folder, name, record);
  }
  std::ranges::sort(record.jobs, {}, &Job::started);
  return record;
}

}  // namespace

Time now() { return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()); }

std::string short_name(const std::string& image) {
  const std::size_t at = image.rfind("@sha256:");
  const bool has_digest = at != std::string::npos && image.size() - at == std::string_view("@sha256:").size() + 64 &&
                          !image.starts_with("sif:") && !image.starts_with("dir:");
  return has_digest ? image.substr(0, at) + ":" + registry::derived_tag(registry::Digest::parse(image.substr(at + 1)))
                    : image;
}

Claim::~Claim() { ::unlink(file_.c_str()); }

fs::path History::folder_of(const std::string& image) const { return folder_ / "images" / key_of(short_name(image)); }

fs::path History::made_folder_of(const std::string& image) const {
  make_directories(folder_of(image), 0700);
  return folder_of(image);
}

FileLock History::lock(const std::string& image) const {
  make_directories(folder_ / "images", 0700);
  return FileLock(folder_ / "images" / fmt::format(".{}.lock", key_of(short_name(image))));
}

Claim History::claim(const std::string& image) const {
  const FileLock turn = lock(image);
  const fs::path file = made_folder_of(image) / unique_name("claim");
  write_file(file, "", Durability::unsynced);
  return Claim(file);
}

std::optional<Origin> History::origin_of(const std::string& image) const {
  Record record;
  read_entry(folder_of(image), "origin.json", record);
  return record.origin.venv.empty() ? std::nullopt : std::optional(record.origin);
}

void History::note_origin(const Origin& origin) const {
  Json fields{{"image", origin.image},        {"place", origin.place}, {"digest", origin.digest},
              {"venv", origin.venv},          {"size", origin.size},   {"changes", origin.changes},
              {"was_there", origin.was_there}};
  if (origin.built) {
    fields["built"] = origin.built->time_since_epoch().count();
  }
  write_fields(made_folder_of(origin.image) / "origin.json", std::move(fields));
}

void History::note_use(const std::string& image, Time time) const {
  write_fields(made_folder_of(image) / "used.json", {{"time", time.time_since_epoch().count()}});
}

void History::note_sighting(const std::string& image, Time made, Time seen) const {
  write_fields(made_folder_of(image) / "seen.json",
               {{"time", made.time_since_epoch().count()}, {"seen", seen.time_since_epoch().count()}});
}

void History::note_job(const std::string& image, const Job& job) const {
  write_fields(
      made_folder_of(image) / (unique_name("job") + ".json"),
      {{"time", job.started.time_since_epoch().count()}, {"folder", job.folder}, {"slurm_job", job.slurm_job}});
}

void History::forget(const std::string& image) const {
  std::error_code ignored;
  fs::remove_all(folder_of(image), ignored);
}

std::optional<std::string> History::exchange_latest(const std::string& venv, const std::string& text) const {
  const fs::path file = folder_ / "venvs" / (key_of(venv) + ".json");
  std::optional<std::string> before = read_file_if_present(file, largest_file);
  if (before != text) {
    make_directories(file.parent_path(), 0700);
    write_file(file, text, Durability::unsynced);
  }
  return before;
}

std::set<std::string> History::exchange_told(const std::string& image, const std::set<std::string>& told) const {
  const fs::path file = folder_of(image) / "told.json";
  const Json stored = Json::parse(read_file_if_present(file, largest_file).value_or(""), nullptr, false);
  std::set<std::string> before;
  for (const Json& key : stored.is_object() ? stored.value("told", Json::array()) : Json::array()) {
    before.insert(key.is_string() ? key.get<std::string>() : "");
  }
  if (!std::ranges::includes(before, told) && is_folder(folder_of(image))) {
    std::set<std::string> all = told;
    all.insert(before.begin(), before.end());
    write_fields(file, {{"told", all}});
  }
  return before;
}

void History::forget_told(const std::string& image) const {
  std::error_code ignored;
  fs::remove(folder_of(image) / "told.json", ignored);
}

Record History::record_of(const std::string& image) const { return read_record(folder_of(image)); }

std::vector<Record> History::records() const {
  std::vector<Record> all;
  for (const std::string& name : names_in_if_readable(folder_ / "images")) {
    if (Record record = read_record(folder_ / "images" / name); !record.origin.image.empty()) {
      all.push_back(std::move(record));
    }
  }
  return all;
}

}  // namespace cswbuild::history
