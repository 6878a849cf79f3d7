#include "cli/report/status.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>

#include "cli/report/render.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::cli {
namespace {

/// A rate of the first seconds, or of the first tenth, says little about the rest. Nor does a total that still grows.
std::string describe_bytes(std::string_view verb, std::uint64_t done, std::uint64_t total, bool is_final,
                           double seconds) {
  std::string text = fmt::format("{} {} of {}", verb, human_size(done), human_size(total));
  if (done == 0 || seconds < 0.5) {
    return text;
  }
  const double rate = static_cast<double>(done) / seconds;
  text += fmt::format(", {}/s", human_size(static_cast<std::uint64_t>(rate)));
  if (is_final && seconds >= 3 && done >= total / 10) {
    const double left = std::ceil(static_cast<double>(total - done) / rate);
    text += fmt::format(", {} left", left < 60 ? fmt::format("{:.0f} s", left) : human_duration(left));
  }
  return text;
}

}  // namespace

std::string describe_progress(const Progress& progress, double seconds) {
  const std::uint64_t packed = progress.bytes_packed;
  const std::uint64_t sent = progress.bytes_sent;
  const std::uint64_t to_pack = progress.bytes_to_pack;
  const std::uint64_t to_send = progress.bytes_to_send;
  const std::uint64_t compiled = progress.sources_compiled;
  const std::uint64_t to_compile = progress.sources_to_compile;
  const std::uint64_t layers = progress.layers;
  const std::string layer_count = fmt::format("{}/{} layers", progress.layers_done.load(), layers);
  const std::string and_layers = layers > 0 ? ", " + layer_count : "";
  if (compiled < to_compile && packed == 0) {
    return fmt::format("compiled {} of {}", compiled, count_of(to_compile, "source file"));
  }
  if (packed < to_pack) {
    return describe_bytes("packed", packed, to_pack, true, seconds) + and_layers;
  }
  if (sent < to_send) {
    return describe_bytes("sent", sent, to_send, layers - progress.layers_done <= concurrent_transfers, seconds) +
           and_layers;
  }
  if (const std::uint64_t images = progress.images; progress.images_done < images) {
    return fmt::format("{} of {}", progress.images_done.load(), count_of(images, "image"));
  }
  return layers > 0 ? layer_count : "";
}

std::string describe_rehearsal(const pipeline::Rehearsed& rehearsal) {
  const auto& [imports, loader, runtime, is_remembered, is_snapshot, has_batch, is_jobs] = rehearsal;
  const std::string named = loader.empty() ? ""
                                           : fmt::format("{}{}`{}`", imports.empty() ? "" : " and ",
                                                         is_jobs ? "the job's loader " : "", loader);
  const std::string_view form = is_snapshot ? "snapshot" : "image";
  return fmt::format(
      "{} {}{} on this machine, {}{}{}", has_batch ? "rehearsed" : "tried",
      imports.empty() && !loader.empty() ? "" : count_of(imports.size(), "import"), named,
      runtime.empty() ? fmt::format("but not in the {}", form) : fmt::format("and in the {} with {}", form, runtime),
      has_batch ? "" : "; the loader gave no batch",
      is_remembered ? "; that was earlier, and nothing has changed" : "");
}

Status::Status(Console& console, Report& report, std::string prefix)
    : console_(console), report_(report), prefix_(std::move(prefix)) {
  if (console.verbosity() > Verbosity::quiet) {
    try {
      refresher_ = std::jthread([this](const std::stop_token& stop) { refresh_until_stopped(stop); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): under a low `ulimit -u`, no live line.
    }
  }
}

Status::~Status() {
  refresher_ = {};
  begin({});
  console_.set_live_line({});
}

void Status::begin(std::string_view stage) {
  const std::scoped_lock lock(mutex_);
  if (!stage_.empty()) {
    console_.say(fmt::format("{} took {}", stage_, human_duration(stage_time_.seconds())), Verbosity::verbose);
  }
  stage_ = stage;
  stage_time_ = {};
  activity_.clear();
}

void Status::doing(std::string_view activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = activity;
}

void Status::took(std::string_view work, double seconds) {
  console_.say(fmt::format("{} took {}, beside the other stages", work, human_duration(seconds)), Verbosity::verbose);
}

void Status::rehearsed(const pipeline::Rehearsed& rehearsal) { report_.rehearsal = rehearsal; }

void Status::learn(const pipeline::Account& account) {
  append(report_.findings, account.findings);
  if (account.packages) {
    report_.packages = account.packages;
  }
}

void Status::refresh_until_stopped(const std::stop_token& stop) {
  const std::chrono::milliseconds period(console_.on_terminal() ? 100 : 10'000);
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (!stopped.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) {
    const double seconds = stage_time_.seconds();
    const std::string figures =
        activity_.empty() ? describe_progress(progress, seconds) : fmt::format("{:.0f} s, {}", seconds, activity_);
    const std::string waited = seconds < 3 ? "..." : fmt::format(": {:.0f} s so far", seconds);
    const std::string line = prefix_ + stage_ + (figures.empty() ? waited : ": " + figures);
    if (stage_.empty()) {
      continue;
    }
    if (console_.on_terminal()) {
      console_.set_live_line(line);
    } else {
      console_.say(line);
    }
  }
}

}  // namespace cswbuild::cli
