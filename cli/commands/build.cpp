#include "pipeline/build.h"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/commands/repeats.h"
#include "cli/report/render.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "pipeline/logbook.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

std::string describe_layers(const imagebuild::PublishedImage& image, bool is_push) {
  std::uint64_t size = 0;
  std::size_t packed = 0;
  std::size_t sent = 0;
  for (const imagebuild::PublishedLayer& layer : image.layers) {
    size += layer.descriptor.size;
    packed += layer.rebuilt_because.empty() ? 0 : 1;
    sent += layer.transfer == registry::Transfer::uploaded ? 1 : 0;
  }
  const std::string_view verb = is_push ? "sent" : "written";
  const std::string work =
      packed + sent == 0 ? fmt::format("none rebuilt or {}", verb)
                         : fmt::format("{} rebuilt, {} {} ({})", packed, sent, verb, human_size(image.uploaded_bytes));
  return fmt::format("{} in {}; {}{}", human_size(size), count_of(image.layers.size(), "layer"), work,
                     image.referrers.empty() ? "" : "; SBOM attached");
}

std::string_view origin_in_words(resolver::Origin origin) {
  switch (origin) {
    case resolver::Origin::index:
      return "found in an index";
    case resolver::Origin::wheel_cache:
      return "found in the wheel cache";
    case resolver::Origin::url:
      return "installed from a URL or a path";
    case resolver::Origin::editable:
      return "editable";
    case resolver::Origin::conda:
      return "from conda";
    case resolver::Origin::local:
      return "in no index";
    case resolver::Origin::unchecked:
      break;
  }
  return "not checked against an index";
}

/// "packages: 60 found in an index, 2 editable".
std::string describe_origins(const std::vector<pipeline::Package>& packages) {
  std::map<resolver::Origin, std::size_t> counts;
  for (const pipeline::Package& package : packages) {
    ++counts[package.origin];
  }
  std::string text;
  for (const auto& [origin, count] : counts) {
    text += fmt::format("{} {} {}", text.empty() ? "packages:" : ",", count, origin_in_words(origin));
  }
  return text;
}

void explain_rebuilds(const imagebuild::PublishedImage& image, Console& console) {
  for (const imagebuild::PublishedLayer& layer : image.layers) {
    if (!layer.rebuilt_because.empty()) {
      console.say(
          fmt::format("rebuilt `{}` ({}): {}", layer.name, human_size(layer.descriptor.size), layer.rebuilt_because),
          Verbosity::verbose);
    }
  }
}

std::string describe_snapshot(const exports::Snapshot& snapshot) {
  if (!snapshot.is_new) {
    return fmt::format("`{}` is up to date", snapshot.path);
  }
  return fmt::format("{} written ({}) and {} linked in `{}`; `cswbuild images prune` removes older snapshots",
                     count_of(snapshot.tally.written_files, "file"), human_size(snapshot.tally.written_bytes),
                     snapshot.tally.linked_files, snapshot.path);
}

/// An option and its paths, as a shell reads them.
std::string option_with_paths(std::string option, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    option += " " + shell_word(path);
  }
  return option;
}

/// A script that takes the printed options starts a job with them, which cswbuild never sees. In a Slurm job the
/// build's hold covers that.
void note_job_given_options(const registry::Location& snapshot, const Call& call) {
  if (!call.settings.json.value && ::isatty(STDOUT_FILENO) == 0 && !environment_variable("SLURM_JOB_ID")) {
    pipeline::Logbook(history_folder(), call.report.findings).note_job(snapshot, fs::current_path(), ::getpid());
  }
}

void summarise_sif(const exports::Sif& sif, const std::string& done, Report& report) {
  report.summary.push_back(fmt::format("{}`{}` {} ({})", done, sif.overlay.value_or(sif.path),
                                       sif.is_new ? "written" : "is up to date", human_size(sif.size)));
  report.text = sif.path + "\n";
  if (sif.overlay) {
    const std::string words = option_with_paths("--overlay", {*sif.overlay + ":ro", sif.path});
    report.summary.push_back(fmt::format(
        "the base is signed or full, so the packages are an overlay of their own: run `apptainer exec {} COMMAND`",
        words));
    report.text = words + "\n";
  }
  if (sif.needs_overlay) {
    report.summary.emplace_back(
        "a runtime that mounts no overlay runs the base without the packages: build with `--flatten` for `--unsquash`, "
        "for nodes without squashfuse, and for SingularityCE without setuid");
  }
}

}  // namespace

void build_command(const Call& call) {
  const Stopwatch time;
  const BuildRequest request = build_request(call.settings);
  Report& report = call.report;
  Status status(call.console, report);
  const pipeline::Outputs outputs = pipeline::build(request, status);

  note_what_is_printed(outputs.known_as, call);
  if (report.packages && !report.packages->empty()) {
    report.summary.push_back(describe_origins(*report.packages));
  }
  if (report.rehearsal) {
    report.summary.push_back(describe_rehearsal(*report.rehearsal));
  }
  const std::string done = fmt::format("done in {}: ", human_duration(time.seconds()));
  if (const auto& snapshot = outputs.snapshot) {
    note_job_given_options(outputs.known_as, call);
    report.summary.push_back(done + describe_snapshot(*snapshot));
    report.text = fmt::format("{} {}\n", option_with_paths("--mount_dirs", snapshot->mount_dirs),
                              option_with_paths("--python_paths", snapshot->python_paths));
  }
  if (outputs.sif) {
    summarise_sif(*outputs.sif, done, report);
  }
  if (outputs.published) {
    explain_rebuilds(*outputs.published, call.console);
    const bool is_push = !request.targets.empty() && !request.targets.front().location.host.empty();
    report.summary.push_back(done + describe_layers(*outputs.published, is_push));
    if (!call.settings.registry.value && !call.settings.output.value) {
      report.summary.emplace_back("the image is only on this machine; for a job, push it with `--registry HOST/REPO`");
    }
    report.text = outputs.image_name + "\n";
  }
}

}  // namespace cswbuild::cli
