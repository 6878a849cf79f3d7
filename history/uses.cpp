#include "history/uses.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "support/lookup.h"
#include "support/text/text.h"

namespace cswbuild::history {
namespace {

constexpr std::string_view comment_start = "cswbuild:";

bool is_named_by(const NamingSetting& setting, const StoredImage& stored) {
  const Location& image = stored.info.image;
  return mentions(setting.value, image) ||
         std::ranges::any_of(stored.aliases, [&](const std::string& alias) { return contains(setting.value, alias); });
}

/// A job that was given a build's printed options, and `podman run`, take no hold, but their words name the image.
bool is_named_by(const RunningProcess& process, const Location& image) {
  return mentions(process.words, image) &&
         contains(process.words, image.is_registry() ? image.repository : image.path.native());
}

/// The jobs that may still ask for any image. One that is running has told once it holds an image.
std::vector<std::string> silent_jobs(const Queue& queue, const std::vector<Hold>& holds) {
  std::set<std::string> holding;
  std::ranges::transform(holds, std::inserter(holding, holding.end()), &Hold::slurm_job);
  holding.insert(environment_variable("SLURM_JOB_ID").value_or(""));  // The job that asks for this prune.
  std::vector<std::string> ids;
  for (const QueuedJob& job : queue.jobs) {
    if (!job.comment.starts_with(comment_start) && !(job.has_started && holding.contains(job.id))) {
      ids.push_back(job.id);
    }
  }
  return ids;
}

std::string describe_doubt(const Queue& queue, const std::vector<std::string>& silent) {
  if (!queue.failure.empty()) {
    return fmt::format("Slurm cannot be asked which jobs wait ({})", queue.failure);
  }
  if (silent.empty()) {
    return {};
  }
  const std::size_t shown = std::min<std::size_t>(silent.size(), 10);
  return fmt::format("Slurm job{} {}{} may yet ask for any image", silent.size() > 1 ? "s" : "",
                     fmt::join(std::span(silent).first(shown), ", "),
                     shown < silent.size() ? fmt::format(" and {} more", silent.size() - shown) : "");
}

}  // namespace

std::string job_comment(const Location& image) { return std::string(comment_start) + key_of(image); }

Uses::Uses(const History& history, const UseSources& sources) : settings_(sources.settings) {
  // `exec` holds its image until Slurm has its job. So Slurm is asked last, and no job falls between the two.
  std::vector<Hold> holds;
  std::set<std::string> clusters;
  for (Hold& hold : list_holds(history)) {
    const Liveness liveness = liveness_of(hold.process);
    if (liveness == Liveness::running) {
      holders_[hold.key] = fmt::format("a build or a job is using it now (process {})", hold.process.id);
    } else if (hold.slurm_job.empty() && liveness == Liveness::ended) {
      end_hold(hold);
    } else if (hold.slurm_job.empty()) {
      holders_[hold.key] = fmt::format(
          "a job on `{}`, which cannot be seen from here, may be using it; if not, prune there or delete `{}`",
          hold.process.host, hold.file.native());
    }
    if (!hold.slurm_job.empty()) {
      clusters.insert(hold.slurm_cluster);
      holds.push_back(std::move(hold));
    }
  }
  clusters.erase("");
  processes_ = list_other_processes();
  const Queue queue = sources.ask_slurm(clusters);
  add_slurm_holders(holds, queue);
  doubt_ = sources.ignores_queue ? "" : describe_doubt(queue, silent_jobs(queue, holds));
}

void Uses::add_slurm_holders(const std::vector<Hold>& holds, const Queue& queue) {
  std::set<std::string> queued;
  for (const QueuedJob& job : queue.jobs) {
    queued.insert(job.id);
    if (job.comment.starts_with(comment_start)) {
      holders_[job.comment.substr(comment_start.size())] = fmt::format("Slurm job {} uses it", job.id);
    }
  }
  for (const Hold& hold : holds) {
    if (queued.contains(hold.slurm_job)) {
      holders_[hold.key] = fmt::format("Slurm job {} uses it", hold.slurm_job);
    } else if (!queue.failure.empty()) {
      unconfirmed_holders_[hold.key] = hold.slurm_job;
    } else if (liveness_of(hold.process) != Liveness::running) {
      end_hold(hold);
    }
  }
}

const std::string* Uses::unconfirmed_holder(const Location& image) const {
  return value_at(unconfirmed_holders_, key_of(image));
}

std::string Uses::reason_to_keep(const StoredImage& stored) const {
  const Location& image = stored.info.image;
  if (const std::string* holder = value_at(holders_, key_of(image))) {
    return *holder;
  }
  const auto setting = std::ranges::find_if(settings_, [&](const auto& each) { return is_named_by(each, stored); });
  if (setting != settings_.end()) {
    return setting->source + " names it";
  }
  const auto process = std::ranges::find_if(processes_, [&](const auto& each) { return is_named_by(each, image); });
  return process != processes_.end() ? fmt::format("process {} names it", process->id) : "";
}

}  // namespace cswbuild::history
