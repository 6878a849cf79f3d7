#include "history/history.h"

#include <algorithm>
#include <tuple>

#include "history/entry_file.h"
#include "history/run_json.h"
#include "support/fs/folder.h"
#include "support/fs/temporary.h"
#include "support/sha256.h"
#include "support/text/encoding.h"

namespace cswbuild::history {
namespace {

std::string hashed_name(std::string_view text) { return to_hex(sha256(text)).substr(0, 32); }

Time time_of(const Json& milliseconds) { return Time(std::chrono::milliseconds(milliseconds.get<std::int64_t>())); }

ImageInfo info_in(const Json& fields) {
  const std::string place = fields.at("place");
  return {.image = Location::parse(fields.at("image").get<std::string>()),
          .place = place.empty() ? std::nullopt : std::optional(Location::parse(place)),
          .digest = fields.at("digest"),
          .built = fields.contains("built") ? std::optional(time_of(fields.at("built"))) : std::nullopt,
          .venv = fields.at("venv"),
          .size = fields.at("size"),
          .changes = fields.at("changes"),
          .was_there = fields.value("was_there", false)};
}

void add_fields(const std::string& name, const Json& fields, Record& record) {
  if (fields.at("format") != history_format) {
    record.is_held_by_another_version = true;
  } else if (name == "origin.json") {
    record.info = info_in(fields);
  } else if (name == "seen.json") {
    record.first_seen = time_of(fields.at("seen"));
  } else if (name.starts_with("job-")) {
    record.jobs.push_back({time_of(fields.at("time")), fields.at("folder"), fields.at("slurm_job"), run_in(fields)});
  }
  record.last_used = std::max(record.last_used, time_of(fields.value("time", Json(0))));
}

/// A file that a crash has cut short still tells, by its name and date, that the image was used then.
void add_entry(const fs::path& folder, const std::string& name, Record& record) {
  const auto stat = stat_file(folder / name);
  const Time written(std::chrono::milliseconds(stat ? stat->mtime_ns / 1'000'000 : 0));
  if (name.starts_with("claim-") && now() - written < std::chrono::days(1)) {
    record.is_held_by_another_version = true;
  }
  if (!stat || !name.ends_with(".json") || name == "told.json" ||
      read_entry_file(folder / name, [&](const Json& fields) { add_fields(name, fields, record); })) {
    return;
  }
  record.last_used = std::max(record.last_used, written);
  if (name.starts_with("job-")) {
    record.jobs.push_back({written});
  }
}

Record read_record(const fs::path& folder) {
  Record record;
  for (const std::string& name : names_in_if_readable(folder)) {
    add_entry(folder, name, record);
  }
  std::ranges::sort(record.jobs, {}, &Job::started);
  return record;
}

}  // namespace

Time now() { return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()); }

fs::path History::folder_of(const Location& image) const { return folder_ / "images" / hashed_name(short_name(image)); }

void History::make_folder() const { make_directories(folder_, 0700); }

void History::write(const fs::path& file, Json fields) const {
  make_folder();
  write_entry_file(file, std::move(fields));
}

void History::write_once(const fs::path& file, Json fields) const {
  if (!stat_path(file)) {
    write(file, std::move(fields));
  }
}

FileLock History::lock() const {
  make_folder();
  return FileLock(folder_ / ".lock");
}

std::optional<ImageInfo> History::info_of(const Location& image) const {
  Record record;
  add_entry(folder_of(image), "origin.json", record);
  return record.info;
}

void History::note_info(const ImageInfo& info) const {
  Json fields{{"image", info.image.text()}, {"place", info.place ? info.place->text() : ""},
              {"digest", info.digest},      {"venv", info.venv},
              {"size", info.size},          {"changes", info.changes},
              {"was_there", info.was_there}};
  if (info.built) {
    fields["built"] = info.built->time_since_epoch().count();
  }
  write(folder_of(info.image) / "origin.json", std::move(fields));
}

void History::note_use(const Location& image, Time time) const {
  write(folder_of(image) / "used.json", {{"time", time.time_since_epoch().count()}});
}

void History::note_sighting(const Location& image, Time made, Time seen) const {
  write(folder_of(image) / "seen.json",
        {{"time", made.time_since_epoch().count()}, {"seen", seen.time_since_epoch().count()}});
}

void History::note_job(const Location& image, const Job& job) const {
  Json fields = run_fields(job.run);
  fields.update(
      {{"time", job.started.time_since_epoch().count()}, {"folder", job.folder}, {"slurm_job", job.slurm_job}});
  write(folder_of(image) / new_entry_name("job"), std::move(fields));
}

void History::forget(const Location& image) const { std::ignore = remove_tree(folder_of(image)); }

void History::note_slurm() const { write_once(folder_ / "slurm.json", Json::object()); }

bool History::has_seen_slurm() const { return stat_path(folder_ / "slurm.json").has_value(); }

void History::note_settings_file(const fs::path& file) const {
  write_once(folder_ / "settings" / (hashed_name(file.native()) + ".json"), {{"file", file.native()}});
}

std::set<fs::path> History::settings_files() const {
  std::set<fs::path> files;
  for (const std::string& name : names_in_if_readable(folder_ / "settings")) {
    read_entry_file(folder_ / "settings" / name,
                    [&](const Json& fields) { files.emplace(fields.at("file").get<std::string>()); });
  }
  return files;
}

std::optional<std::string> History::exchange_latest(const std::string& venv, const std::string& text) const {
  const fs::path file = folder_ / "venvs" / (hashed_name(venv) + ".json");
  std::optional<std::string> before = read_file_if_present(file, 64 * MiB);
  if (before != text) {
    make_folder();
    make_directories(file.parent_path());
    write_file(file, text, Durability::unsynced);
  }
  return before;
}

std::set<std::string> History::exchange_told(const Location& image, const std::set<std::string>& told) const {
  const fs::path file = folder_of(image) / "told.json";
  std::set<std::string> before;
  read_entry_file(file, [&](const Json& fields) { before = fields.at("told").get<std::set<std::string>>(); });
  if (!std::ranges::includes(before, told) && is_folder(folder_of(image))) {
    std::set<std::string> all = told;
    all.insert(before.begin(), before.end());
    write(file, {{"told", all}});
  }
  return before;
}

std::set<std::string> History::exchange_told_of_venv(const ImageInfo& info, const std::set<std::string>& told) const {
  const fs::path file = folder_ / "told" / (hashed_name(info.venv) + ".json");
  // A file that the user named keeps its name whatever it holds, so the date is part of what identifies an image.
  const std::string image =
      info.image.text() + " " + std::to_string(info.built.value_or(Time()).time_since_epoch().count());
  std::set<std::string> of_earlier;
  std::set<std::string> of_this;
  bool is_same_image = false;
  read_entry_file(file, [&](const Json& fields) {
    is_same_image = fields.at("image") == image;
    fields.at(is_same_image ? "earlier" : "told").get_to(of_earlier);
    if (is_same_image) {
      fields.at("told").get_to(of_this);
    }
  });
  if (!is_same_image || !std::ranges::includes(of_this, told)) {
    of_this.insert(told.begin(), told.end());
    write(file, {{"image", image}, {"told", of_this}, {"earlier", of_earlier}});
  }
  return of_earlier;
}

void History::forget_told(const Location& image) const { std::ignore = remove_tree(folder_of(image) / "told.json"); }

Record History::record_of(const Location& image) const { return read_record(folder_of(image)); }

std::vector<Record> History::records() const {
  std::vector<Record> all;
  for (const std::string& name : names_in_if_readable(folder_ / "images")) {
    if (Record record = read_record(folder_ / "images" / name); record.info) {
      all.push_back(std::move(record));
    }
  }
  return all;
}

}  // namespace cswbuild::history
