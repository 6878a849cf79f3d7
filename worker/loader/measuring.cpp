#include "worker/loader/measuring.h"

#include <algorithm>

#include "support/text/json.h"
#include "support/text/text.h"
#include "worker/loader/plan.h"

namespace cswbuild::worker {
namespace {

constexpr const char* start_source =
#include "embedded/loader/program/__init__.py.inc"
    ;
constexpr const char* loaders_source =
#include "embedded/loader/program/loaders.py.inc"
    ;
constexpr const char* processes_source =
#include "embedded/loader/program/processes.py.inc"
    ;
constexpr const char* measure_source =
#include "embedded/loader/program/measure.py.inc"
    ;

constexpr std::string_view event_mark = "cswbuild-event ";

/// Slurm's queue and the user's command may take days. The measuring program itself limits the loader's time.
constexpr std::chrono::hours longest_silence{14 * 24};

/// What the measuring program reports, one to a line.
enum class EventKind { done, output, skipped, measured, failed };
NLOHMANN_JSON_SERIALIZE_ENUM(EventKind, {{EventKind::done, "done"},
                                         {EventKind::output, "output"},
                                         {EventKind::skipped, "skipped"},
                                         {EventKind::measured, "measured"},
                                         {EventKind::failed, "failed"}})

/// Why the measuring program gave up.
enum class LoaderFault { raised, died, hung, empty, missing, command };
NLOHMANN_JSON_SERIALIZE_ENUM(LoaderFault, {{LoaderFault::raised, "raised"},
                                           {LoaderFault::died, "died"},
                                           {LoaderFault::hung, "hung"},
                                           {LoaderFault::empty, "empty"},
                                           {LoaderFault::missing, "missing"},
                                           {LoaderFault::command, "command"}})

/// Returns the error for a fault. Details of many lines, such as a traceback, go to `listener` first.
Error measuring_failure(LoaderFault fault, std::string_view details, const MeasuringListener& listener) {
  if (fault == LoaderFault::missing) {
    return {Failure::usage, fmt::format("cannot find the loader: {}", details),
            fmt::format("{}; its module must be in the venv or the current folder", name_the_loader)};
  }
  if (fault == LoaderFault::command) {
    return {Failure::unfinished, fmt::format("the command failed, so nothing was measured: {}", details),
            "correct it, or leave it out and pass `--loader`", Code::command_failed};
  }
  // For a process that died, the first line says how. For an exception, the last line names it.
  const bool died = fault == LoaderFault::died;
  const auto all = lines(trim(details, "\n"));
  std::ranges::for_each(all.begin() + (died && !all.empty() ? 1 : 0), all.end(), listener.evidence);
  if (fault == LoaderFault::hung) {
    return {Failure::unfinished, "the loader gave no sample within the time limit",
            "see above where it waits; if it is only slow, raise `--loader-timeout`", Code::loader_timeout};
  }
  if (fault == LoaderFault::empty) {
    return {Failure::unfinished, "the loader yields nothing",
            "check that `--mount-dirs` has its data, and that each call makes a new loader", Code::loader_empty};
  }
  const std::string_view cause = all.empty() ? "" : (died ? all.front() : all.back());
  return {Failure::unfinished,
          fmt::format("{} {}", died ? "the loader's process ended with" : "the loader raised:", cause),
          "correct the loader; `cswbuild exec` runs Python in the same image", Code::loader_failed};
}

/// Passes over what else the container prints, such as a banner.
Json next_event(Process& process) {
  for (std::string line;; line.clear()) {
    while (!line.ends_with('\n')) {
      line += process.receive(1);
    }
    if (line.starts_with(event_mark)) {
      return parse_json(line.substr(event_mark.size()), "the measuring program's report");
    }
  }
}

Json next_event_or_explain(Process& process) {
  try {
    return next_event(process);
  } catch (const Error& error) {
    throw Error(Failure::unfinished, fmt::format("cannot measure in the worker image: {}", error.what()),
                "see whether `cswbuild exec -- python -V` works");
  }
}

Measurement measurement_in(const Json& event) {
  const Json& workers = event.at("num_workers");
  const Json& seconds = event.at("first_batch");
  return with_rates({.tasks = event.at("tasks"),
                     .cpus = event.at("cpus"),
                     .samples_per_batch = event.at("batch"),
                     .peak_memory = event.at("memory"),
                     .num_workers = workers.is_null() ? std::nullopt : std::optional(workers.get<std::uint64_t>()),
                     .first_batch = {seconds.at(0), seconds.at(1), seconds.at(2)},
                     .is_for_csx = event.at("is_for_csx")},
                    event.at("rates").get<std::vector<double>>());
}

}  // namespace

Command measuring_command() {
  return {"python",         "-c",      start_source,  "loaders", loaders_source, "processes",
          processes_source, "measure", measure_source};
}

std::vector<Measurement> measure_loader(const Command& wrapped, const std::string& encoded_plan,
                                        const MeasuringListener& listener) {
  Process process(wrapped, longest_silence);
  process.send(encoded_plan);
  std::vector<Measurement> measurements;
  while (true) {
    const Json event = next_event_or_explain(process);
    switch (event.at("event").get<EventKind>()) {
      case EventKind::output:
        listener.output(event.at("text").get<std::string>());
        break;
      case EventKind::skipped:
        listener.skipped({.tasks = event.at("tasks"), .cpus = event.at("cpus")});
        break;
      case EventKind::measured:
        measurements.push_back(measurement_in(event));
        listener.measured(measurements.back());
        break;
      case EventKind::failed:
        process.finish();
        throw measuring_failure(event.at("kind").get<LoaderFault>(), event.at("details").get<std::string>(), listener);
      case EventKind::done:
        process.finish();
        return measurements;
    }
  }
}

}  // namespace cswbuild::worker
