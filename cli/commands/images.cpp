#include "pipeline/images.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "cli/commands/commands.h"
#include "cli/commands/pruning.h"
#include "cli/commands/run_text.h"
#include "cli/report/console.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "history/run_json.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using history::KnownImage;

std::time_t in_seconds(history::Time time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

std::string local_time(history::Time time) {
  return fmt::format("{:%a %Y-%m-%d %H:%M}", fmt::localtime(in_seconds(time)));
}

Json job_json(const history::Job& job) {
  Json fields = history::run_fields(job.run);
  fields.update(
      {{"started", registry::rfc3339(in_seconds(job.started))}, {"folder", job.folder}, {"slurm_job", job.slurm_job}});
  return fields;
}

/// The start of a command as its user typed it: `cszoo fit`, and not `VENV/bin/python VENV/bin/cszoo fit`.
std::string brief_command(Command command) {
  constexpr std::size_t most_bytes = 100;
  const auto is_installed = [](const std::string& word) {
    return word.starts_with('/') && name_of(parent_of(word)) == "bin";
  };
  if (command.size() > 1 && name_of(command[0]).starts_with("python") && is_installed(command[1])) {
    command.erase(command.begin());
  }
  if (is_installed(command.front())) {
    command.front() = std::string(name_of(command.front()));
  }
  const std::string line = shell_line(command);
  return line.size() > most_bytes ? line.substr(0, line.rfind(' ', most_bytes)) + " ..." : line;
}

/// `inspect` shows more of it.
std::vector<std::string> job_lines(const history::Job& job, bool is_brief) {
  constexpr std::size_t commit_digits = 12;
  std::vector<std::string> lines{fmt::format("  job {} in {}{}", local_time(job.started), job.folder,
                                             job.slurm_job.empty() ? "" : ", Slurm job " + job.slurm_job)};
  const history::Run run = job.run.value_or(history::Run());
  if (!run.command.empty()) {
    lines.push_back("    " + (is_brief ? brief_command(run.command) : shell_line(run.command)));
  }
  for (const history::EditableState& editable : run.editables.value_or(std::vector<history::EditableState>())) {
    if (!editable.commit.empty()) {
      lines.push_back("    " + describe_editable(editable, commit_digits));
    }
  }
  return lines;
}

Json known_image_json(const KnownImage& image) {
  const auto& [stored, info, record, is_own] = image;
  return {{"image", info.image.text()},
          {"digest", info.digest},
          {"built", info.built ? Json(registry::rfc3339(in_seconds(*info.built))) : Json()},
          {"last_used",
           info.built || !record.jobs.empty() ? Json(registry::rfc3339(in_seconds(record.last_used))) : Json()},
          {"venv", info.venv},
          {"size", info.size},
          {"changes", info.changes},
          {"jobs", json_array(record.jobs, job_json)}};
}

std::string describe_known_image(const KnownImage& image, std::size_t most_listed) {
  const auto& [stored, info, record, is_own] = image;
  std::vector<std::string> lines{history::short_name(info.image) + (info.size > 0 ? "  " + human_size(info.size) : "")};
  lines.push_back(
      info.built ? fmt::format("  built {}{}", local_time(*info.built), info.venv.empty() ? "" : " from " + info.venv)
                 : "  built by an earlier release, or elsewhere");
  if (!info.changes.empty()) {
    const std::size_t shown = std::min(info.changes.size(), most_listed);
    lines.push_back(
        fmt::format("  since the one before: {}{}", fmt::join(std::span(info.changes).first(shown), ", "),
                    shown < info.changes.size() ? fmt::format(" and {} more", info.changes.size() - shown) : ""));
  }
  const std::size_t hidden = record.jobs.size() - std::min(record.jobs.size(), most_listed);
  for (std::size_t i = record.jobs.size(); i > hidden; --i) {
    append(lines, job_lines(record.jobs[i - 1], most_listed != SIZE_MAX));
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
  pipeline::ImagesRequest request{.history_folder = held(history_folder()),
                                  .cache_folder = settings.no_cache.value ? std::nullopt : cache_folder_of(settings),
                                  .looks_further = !settings.registry.is_flag() && !settings.output.is_flag(),
                                  .options_for = [&settings](const registry::Location& place) {
                                    return place.is_store() ? image_endpoint(settings, place.text()).options
                                                            : registry::StoreOptions();
                                  }};
  if (request.looks_further) {
    request.places = {history::place_of(default_layout()),
                      history::place_of(registry::Location::of_sif(default_layout().path.parent_path() / "sif"))};
  }
  const auto is_whole = [&](const Text& setting) {
    return setting.value && !contains(*setting.value, "{python}") && (request.looks_further || setting.is_flag());
  };
  if (is_whole(settings.registry)) {
    request.places.push_back(history::place_of(registry_endpoint(settings).location));
  }
  if (is_whole(settings.output)) {
    if (const auto output = output_of(settings.output);
        output.kind == registry::Location::Kind::snapshot || output.kind == registry::Location::Kind::layout) {
      request.places.push_back(history::place_of(output));
    }
  }
  return request;
}

void list_images(const Call& call) {
  const pipeline::ImagesRequest request = images_request(call.settings);
  Status status(call.console, call.report);
  const std::vector<KnownImage> images = pipeline::list_images(request, status);
  call.report.fields["images"] = json_array(images, known_image_json);
  for (const KnownImage& image : images) {
    call.report.text += describe_known_image(image, call.console.verbosity() == Verbosity::verbose ? SIZE_MAX : 3);
  }
  call.report.summary.push_back(images.empty()
                                    ? "you have no images yet"
                                    : count_of(images.size(), "image") +
                                          "; to run one again, make a venv of it with `cswbuild restore IMAGE DIR`");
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

/// `images` takes a build's options, so that one command line serves both. A user who gives one that a prune does not
/// heed expects it to remove less than it would.
void refuse_unheeded_options(const Call& call) {
  const Settings& settings = call.settings;
  const auto refuse = [](const std::string& what) {
    throw Error(Failure::usage, fmt::format("{} would not narrow the prune, so nothing is removed", what),
                "leave it out; `--venv`, and `--registry` or `--output` with no tag, choose where to prune");
  };
  for (const Assignment& flag : call.flags) {
    const bool is_of_a_build = flag.option->group == Group::image || flag.option->group == Group::destination;
    if (is_of_a_build && !std::set<std::string_view>{"venv", "registry", "output"}.contains(flag.option->name)) {
      refuse(flag.source);
    }
  }
  for (const Text* place : {&settings.registry, &settings.output}) {
    if (place->is_flag() && !contains(held(place->value), "{python}") &&
        !registry::Location::parse(held(place->value)).tag.empty()) {
      refuse(fmt::format("the tag in {}", place->source));
    }
  }
}

history::Rules rules_of(const Settings& settings) {
  history::Rules rules{.keep = settings.keep.value};
  if (const auto days = settings.older_than.value) {
    rules.older_than = std::chrono::days(*days);
    rules.grace = settings.older_than.is_flag() ? std::min(rules.grace, *rules.older_than) : rules.grace;
  }
  if (settings.venv.is_flag() || settings.venv.is_variable()) {
    rules.venv = real_location(held(settings.venv.value));
  }
  return rules;
}

history::Rules rules_for_departure(const std::string& user, const Settings& settings) {
  if (!settings.registry.is_flag() && !settings.output.is_flag()) {
    throw Error(Failure::usage, "no place is named to release the claims in",
                "give `--registry HOST/REPO` or `--output DEST`");
  }
  if (settings.keep.is_flag() || settings.older_than.is_flag() || settings.venv.is_flag()) {
    throw Error(Failure::usage, "`release` gives up all of a user's claims, so nothing is removed",
                "leave out `--keep`, `--older-than` and `--venv`");
  }
  return {.departed_user = user};
}

void report_pruned(const pipeline::PruneResult& result, bool dry_run, Report& report) {
  report.fields = {{"removed", Json::array()},
                   {"dry_run", dry_run},
                   {"freed_bytes", result.here.freed_bytes + result.in_registries.freed_bytes}};
  for (const history::Pruned* pruned : {&result.in_registries, &result.here}) {
    for (const KnownImage& image : pruned->removed) {
      report.fields["removed"].push_back(known_image_json(image));
      report.text += fmt::format("{} {}\n", dry_run ? "would remove" : "removed",
                                 printable(history::short_name(image.info.image)));
    }
    report_kept(pruned->kept, report);
  }
  if (const std::string doubt = std::max(result.here.doubt, result.in_registries.doubt); !doubt.empty()) {
    report.findings.push_back(
        {.code = Code::prune_postponed,
         .message = fmt::format("{}, so images are kept that would have been removed", doubt),
         .hint = "prune again later with `squeue` on `PATH`, or give `--ignore-queue` if no job needs an old image"});
  }
}

void prune_images(const history::Rules& rules, const Call& call) {
  pipeline::ImagesRequest request = images_request(call.settings);
  refuse_unheeded_options(call);
  pipeline::PruneRequest pruning = prune_request(call);
  pruning.rules = rules;
  const bool has_rule = rules.keep || rules.older_than || rules.departed_user;
  Status status(call.console, call.report);
  const auto result = has_rule ? pipeline::prune_images(request, pruning, status) : pipeline::PruneResult();
  report_pruned(result, pruning.is_dry_run, call.report);
  call.report.summary.push_back(
      has_rule ? describe_freed(result, pruning.is_dry_run)
               : "nothing is removed without a rule: give `--older-than DAYS`, `--keep N` or both");
  if (!result.failures.empty()) {
    std::ranges::transform(std::span(result.failures).subspan(1), std::back_inserter(call.report.findings), as_finding);
    throw Error(result.failures.front());
  }
}

}  // namespace

void images_command(const Call& call) {
  const std::vector<std::string>& words = call.operands;
  if (words.empty() || words == std::vector<std::string>{"list"}) {
    list_images(call);
  } else if (words == std::vector<std::string>{"prune"}) {
    prune_images(rules_of(call.settings), call);
  } else if (words.size() == 2 && words[0] == "release") {
    prune_images(rules_for_departure(words[1], call.settings), call);
  } else {
    throw Error(Failure::usage, fmt::format("`images` does not take `{}`", fmt::join(words, " ")),
                "write `cswbuild images`, `cswbuild images prune` or `cswbuild images release USER`");
  }
}

}  // namespace cswbuild::cli
