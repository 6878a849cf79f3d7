#include "pipeline/images.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "cli/commands/commands.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/settings/merge.h"
#include "cli/settings/request.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using history::Record;

std::time_t in_seconds(history::Time time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

std::string local_time(history::Time time) {
  return fmt::format("{:%a %Y-%m-%d %H:%M}", fmt::localtime(in_seconds(time)));
}

Json job_json(const history::Job& job) {
  return {
      {"started", registry::rfc3339(in_seconds(job.started))}, {"folder", job.folder}, {"slurm_job", job.slurm_job}};
}

Json record_json(const Record& record) {
  const history::Origin& origin = record.origin;
  return {{"image", origin.image},
          {"digest", origin.digest},
          {"built", origin.built ? Json(registry::rfc3339(in_seconds(*origin.built))) : Json()},
          {"last_used",
           origin.built || !record.jobs.empty() ? Json(registry::rfc3339(in_seconds(record.last_used))) : Json()},
          {"venv", origin.venv},
          {"size", origin.size},
          {"changes", origin.changes},
          {"jobs", json_array(record.jobs, job_json)}};
}

std::string describe_record(const Record& record) {
  const history::Origin& origin = record.origin;
  std::vector<std::string> lines{history::short_name(origin.image) +
                                 (origin.size > 0 ? "  " + human_size(origin.size) : "")};
  lines.push_back(origin.built ? fmt::format("  built {}{}", local_time(*origin.built),
                                             origin.venv.empty() ? "" : " from " + origin.venv)
                               : "  built by an earlier release, or elsewhere");
  if (!origin.changes.empty()) {
    const std::size_t shown = std::min(origin.changes.size(), most_listed(3));
    lines.push_back(
        fmt::format("  since the one before: {}{}", fmt::join(std::span(origin.changes).first(shown), ", "),
                    shown < origin.changes.size() ? fmt::format(" and {} more", origin.changes.size() - shown) : ""));
  }
  const std::size_t hidden = record.jobs.size() - std::min(record.jobs.size(), most_listed(3));
  for (std::size_t i = record.jobs.size(); i > hidden; --i) {
    const auto& [started, folder, slurm_job] = record.jobs[i - 1];
    lines.push_back(fmt::format("  job {} in {}{}", local_time(started), folder,
                                slurm_job.empty() ? "" : ", Slurm job " + slurm_job));
  }
  if (hidden > 0) {
    lines.push_back(fmt::format("  and {}, which `-v` lists", count_of(hidden, "earlier job")));
  }
  std::string text;
  std::ranges::for_each(lines, [&](const std::string& line) { text += printable(line) + "\n"; });
  return text;
}

/// A setting that needs a venv's `{python}` names no place without one. A flag names the only place.
pipeline::ImagesRequest images_request(const Settings& settings) {
  const fs::path own = real_location(default_layout().path.parent_path());
  pipeline::ImagesRequest request{
      .history_folder = held(history_folder()),
      .looks_further = !settings.registry.is_flag() && !settings.output.is_flag(),
      .own_folder = own,
      .login_name = to_lower(login_name().value_or("")),
      .reach = [&settings](const std::string& place) { return image_endpoint(settings, place); }};
  if (request.looks_further) {
    request.places = {history::place_name(default_layout()), "sif:" + real_location(own / "sif").native()};
  }
  const auto is_whole = [&](const Text& setting) {
    return setting.value && !contains(*setting.value, "{python}") && (request.looks_further || setting.is_flag());
  };
  if (is_whole(settings.registry)) {
    request.places.push_back(history::place_name(registry_endpoint(settings).location));
  }
  if (is_whole(settings.output) && held(settings.output.value).starts_with("dir:")) {
    request.places.push_back("dir:" + pipeline::path_of(output_of(settings.output)).native());
  } else if (is_whole(settings.output) && held(settings.output.value).starts_with("oci:")) {
    request.places.push_back(history::place_name(std::get<registry::Location>(output_of(settings.output))));
  }
  return request;
}

void list_images(const Call& call) {
  const std::vector<Record> records = pipeline::list_images(images_request(call.settings), call.report.findings);
  call.report.fields["images"] = json_array(records, record_json);
  for (const Record& record : records) {
    call.report.text += describe_record(record);
  }
  call.report.summary.push_back(records.empty()
                                    ? "you have no images yet"
                                    : count_of(records.size(), "image") +
                                          "; to run one again, set `CSWBUILD_IMAGE` to its name in the job's script");
}

std::string describe_freed(const pipeline::PruneResult& result, bool dry_run) {
  const auto& [here, in_registries, failures] = result;
  return fmt::format("{} {}, which {} {} on this machine{}", dry_run ? "would remove" : "removed",
                     count_of(here.removed.size() + in_registries.removed.size(), "image"),
                     dry_run ? "would free" : "freed", human_size(here.freed_bytes),
                     in_registries.removed.empty()
                         ? ""
                         : fmt::format(", and {} in the registry once that collects its garbage",
                                       human_size(in_registries.freed_bytes)));
}

void prune_images(const Call& call) {
  const Settings& settings = call.settings;
  history::Rules rules{.keep = settings.keep.value};
  if (const auto days = settings.older_than.value) {
    rules.older_than = std::chrono::days(*days);
    rules.grace = settings.older_than.is_flag() ? std::min(rules.grace, *rules.older_than) : rules.grace;
  }
  if (const auto& image = settings.image.value) {
    rules.named_image = pipeline::image_of_run(*image).value_or(*image);
  }
  const bool has_rule = rules.keep || rules.older_than;
  const bool dry_run = settings.dry_run.value;
  const auto result =
      has_rule ? pipeline::prune_images(images_request(settings), rules, dry_run) : pipeline::PruneResult();
  Json& fields = call.report.fields;
  fields = {{"removed", Json::array()},
            {"kept", Json::array()},
            {"dry_run", dry_run},
            {"freed_bytes", result.here.freed_bytes + result.in_registries.freed_bytes}};
  for (const history::Pruned* pruned : {&result.in_registries, &result.here}) {
    for (const Record& record : pruned->removed) {
      fields["removed"].push_back(record_json(record));
      call.report.text += fmt::format("{} {}\n", dry_run ? "would remove" : "removed",
                                      printable(history::short_name(record.origin.image)));
    }
    for (const auto& [image, reason] : pruned->spared) {
      fields["kept"].push_back({{"image", image}, {"reason", reason}});
      call.report.text += printable(fmt::format("kept {}: {}", history::short_name(image), reason)) + "\n";
    }
  }
  call.report.summary.push_back(
      has_rule ? describe_freed(result, dry_run)
               : "nothing is removed without a rule: give `--older-than DAYS`, `--keep N` or both");
  if (!result.failures.empty()) {
    std::ranges::transform(std::span(result.failures).subspan(1), std::back_inserter(call.report.findings), as_finding);
    throw Error(result.failures.front());
  }
}

}  // namespace

void images_command(const Call& call) {
  const std::string action = call.operands.empty() ? "list" : call.operands.front();
  if (action != "list" && action != "prune") {
    throw Error(Failure::usage, fmt::format("`images` does not take `{}`", action),
                "write `cswbuild images`, or `cswbuild images prune`");
  }
  (action == "list" ? list_images : prune_images)(call);
}

}  // namespace cswbuild::cli
