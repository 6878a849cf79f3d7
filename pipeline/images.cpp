#include "pipeline/images.h"

#include <fmt/core.h>
#include <unistd.h>

#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "worker/queue.h"

namespace cswbuild::pipeline {
namespace {

using history::Record;

bool is_local_place(std::string_view place) {
  return place.starts_with("oci:") || place.starts_with("sif:") || place.starts_with("dir:");
}

std::set<std::string> all_places(const ImagesRequest& request, const std::vector<Record>& records) {
  std::set<std::string> places(request.places.begin(), request.places.end());
  for (const Record& record : request.looks_further ? std::span(records) : std::span<const Record>()) {
    places.insert(record.origin.place);
  }
  places.erase("");
  return places;
}

std::unique_ptr<history::Shelf> open_shelf(const std::string& place, const ImagesRequest& request) {
  if (place.starts_with("sif:") || place.starts_with("dir:")) {
    return (place.starts_with("sif:") ? history::open_sif_shelf : history::open_snapshot_shelf)(place.substr(4));
  }
  const auto [location, options, source] = request.reach(place);
  const bool is_users = is_local_place(place)
                            ? relative_to(location.path.native(), request.own_folder.native()).has_value()
                            : name_of(location.repository) == request.login_name;
  return history::open_store_shelf(location, options, is_users);
}

/// An archive, or a SIF that the user named.
bool is_loose_file(const Record& record) {
  const std::string& image = record.origin.image;
  return record.origin.place.empty() &&
         stat_file(image.starts_with("sif:") ? fs::path(image.substr(4)) : registry::Location::parse(image).path);
}

std::optional<fs::path> record_of_run(const fs::path& path) {
  if (path.filename() == "image.json" && stat_file(path)) {
    return path;
  }
  if (stat_file(path / "image.json")) {
    return path / "image.json";
  }
  std::optional<std::pair<std::pair<std::string, std::int64_t>, fs::path>> latest;
  for (const std::string& name : names_in_if_readable(path / "cswbuild")) {
    const fs::path file = path / "cswbuild" / name / "image.json";
    if (const auto stat = stat_file(file)) {  // Its name starts with the second in which the job did.
      latest =
          std::max(latest, std::optional(std::pair(std::pair(name.substr(0, name.find('-')), stat->mtime_ns), file)));
    }
  }
  return latest ? std::optional(latest->second) : std::nullopt;
}

/// A script may name an image by the model folder of an earlier run.
std::vector<history::QueuedJob> list_queue() {
  std::vector<history::QueuedJob> queue;
  for (const auto& [id, array_id, folder, text] : worker::list_own_jobs()) {
    history::QueuedJob& job = queue.emplace_back(history::QueuedJob{id, {array_id}, text});
    const auto words = split(text, " \t\r\n=\"';");
    for (const std::string_view word : std::set(words.begin(), words.end())) {
      const auto home = word.starts_with("~/") || word.starts_with("$HOME/") ? home_directory() : std::nullopt;
      const auto record = record_of_run(home ? *home / word.substr(word.find('/') + 1) : fs::path(folder) / word);
      if (record && stat_path(*record).value_or(FileStat()).size <= MiB && ::access(record->c_str(), R_OK) == 0) {
        job.text += read_file(*record, MiB);
      }
    }
  }
  return queue;
}

}  // namespace

std::vector<Record> list_images(const ImagesRequest& request, Findings& findings) {
  const history::History history(request.history_folder);
  const std::vector<Record> recorded = history.records();
  std::map<std::string, Record> by_name;
  const auto add = [&](const Record& record) { by_name.insert_or_assign(record.origin.image, record); };
  for (const Record& record : recorded) {
    if (request.looks_further && is_loose_file(record)) {
      add(record);
    }
  }
  for (const std::string& place : all_places(request, recorded)) {
    try {
      for (const history::Holding& holding : history::take_stock(*open_shelf(place, request), history)) {
        add(holding.record);
      }
    } catch (const Error& error) {
      findings.push_back(
          {.code = Code::images_unlisted,
           .message = fmt::format("the images in `{}` are listed as they were recorded: {}", place, error.what()),
           .hint = error.hint()});
      for (const Record& record : recorded) {
        if (record.origin.place == place) {
          add(record);
        }
      }
    }
  }
  std::vector<Record> records;
  std::ranges::transform(by_name, std::back_inserter(records), [](const auto& named) { return named.second; });
  std::ranges::stable_sort(records, std::greater(), &Record::last_used);
  return records;
}

PruneResult prune_images(const ImagesRequest& request, const history::Rules& rules, bool dry_run) {
  const history::History history(request.history_folder);
  const std::vector<history::QueuedJob> queue = list_queue();
  PruneResult result;
  for (const std::string& place : all_places(request, history.records())) {
    try {
      history::prune(*open_shelf(place, request), history, rules, queue, dry_run,
                     is_local_place(place) ? result.here : result.in_registries);
    } catch (const Error& error) {
      result.failures.push_back(error);
    }
  }
  return result;
}

bool is_run(const fs::path& path) { return record_of_run(path).has_value(); }

std::optional<std::string> image_of_run(const fs::path& path) {
  const auto file = record_of_run(path);
  if (!file) {
    return std::nullopt;
  }
  const std::string what = fmt::format("`{}`", file->native());
  std::string image =
      read_json(read_text(*file, MiB), what, [](const Json& record) { return record.value("image", ""); });
  if (image.empty()) {
    throw Error(Failure::usage, what + " names no image: that job was given a `dir:` snapshot",
                "to run its packages again, give a job the `mount_dirs` and `python_paths` in that file");
  }
  return image;
}

}  // namespace cswbuild::pipeline
