#include "worker/rehearsal/steps.h"

#include <array>

#include "support/credentials/credentials.h"
#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "worker/rehearsal/network.h"

namespace cswbuild::worker {
namespace {

constexpr auto use_kinds = std::to_array<std::string_view>(
    {"binary", "library", "program", "module", "file", "native", "refused", "sought", "written", "host", "variable"});
constexpr auto step_results = std::to_array<std::string_view>({"passed", "failed", "hung", "missing"});
constexpr auto failure_causes =
    std::to_array<std::string_view>({"other", "resources", "write", "network", "unpickling"});

template <class Enum>
Enum named(const auto& names, const Json& name) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end()) {
    throw Error::malformed("the rehearsal's report has an unknown word");
  }
  return static_cast<Enum>(found - names.begin());
}

std::vector<Outcome> outcomes_of(const Json& all) {
  std::vector<Outcome> outcomes;
  for (const Json& json : all) {
    Outcome& outcome =
        outcomes.emplace_back(Outcome{.step = json.at("step"),
                                      .result = named<Outcome::Result>(step_results, json.at("result")),
                                      .summary = without_credentials(json.value("summary", ""), Suspicion::usual),
                                      .details = without_credentials(json.value("details", ""), Suspicion::usual),
                                      .cause = named<Outcome::Cause>(failure_causes, json.value("cause", "other")),
                                      .written = json.value("written", ""),
                                      .batch = {json.value("structure", ""), json.value("values", "")},
                                      .touched = json.value("touched", "")});
    for (const Json& use : json.at("uses")) {
      outcome.uses.push_back(
          {named<Use::Kind>(use_kinds, use.at("kind")), use.at("name"), use.at("path"), use.at("by")});
    }
  }
  return outcomes;
}

/// Passes on what the program says it is doing. True once its outcomes are next, and false if it ends before that.
bool follow_to_outcomes(Process& process, const ActivityListener& listener) {
  constexpr std::string_view activity_mark = "cswbuild-activity ";
  try {
    for (std::string line; line != "cswbuild-outcomes ";) {
      line += process.receive(1);
      if (line.ends_with('\n')) {
        if (line.starts_with(activity_mark) && listener) {
          listener(without_credentials(trim(std::string_view(line).substr(activity_mark.size()))));
        }
        line.clear();
      }
    }
    return true;
  } catch (const Error& error) {
    if (error.code() == Code::timeout) {
      throw;
    }
    return false;
  }
}

std::vector<Outcome> perform(const Command& command, const Script& script, Json plan,
                             const ActivityListener& listener) {
  plan.update({{"steps", script.steps},
               {"loader", script.loader_plan},
               {"python_paths", script.python_paths},
               {"folder", script.folder},
               {"as_worker", script.as_worker},
               {"timeout", script.timeout}});
  // The program itself limits each step, and may try each twice.
  const std::chrono::seconds patience(300 + (2 * script.steps.size() * (script.timeout + 10)));
  Process process(command, patience);
  process.send(to_text(plan) + "\n");
  const bool has_report = follow_to_outcomes(process, listener);
  const Process::Result result = process.finish();
  const bool is_pythons_fault =
      contains(result.errors, "python: error while loading") || contains(result.errors, "Fatal Python error");
  if (!has_report && is_pythons_fault && !plan.contains("watch")) {
    return {{script.steps.at(0), Outcome::Result::failed, "Python does not start", result.errors.substr(0, 2000)}};
  }
  if (!has_report) {
    const auto said = lines(trim(result.errors));
    throw Error(Failure::unfinished, fmt::format("exit status {}: {}", result.status, said.empty() ? "" : said.back()));
  }
  return read_json(result.output.substr(0, result.output.find('\n')), "the rehearsal's report", outcomes_of);
}

}  // namespace

void Outcome::hold_to(const Batch& reference) {
  if (passed() && !reference.structure.empty() && !batch.structure.empty() && batch.structure != reference.structure) {
    result = Result::failed;
    cause = Cause::structure;
    summary = fmt::format("its batch is `{}`, and on the user node `{}`", batch.structure, reference.structure);
  }
}

bool is_loader(std::string_view step) { return contains(step, ":"); }

Entries performer_files(std::string_view folder, const std::string& job_file) {
  Entries files{Entry::bytes(join_path(folder, "batch.py"),
#include "embedded/job/python/batch.py.inc"
                             ),
                Entry::bytes(join_path(folder, "loaders.py"),
#include "embedded/loader/program/loaders.py.inc"
                             ),
                Entry::bytes(join_path(folder, "perform.py"),
#include "embedded/rehearsal/perform.py.inc"
                             ),
                Entry::bytes(join_path(folder, "sitecustomize.py"),
#include "embedded/rehearsal/watch.py.inc"
                             ),
                Entry::bytes(join_path(folder, "touched.py"),
#include "embedded/rehearsal/touched.py.inc"
                             ),
                Entry::bytes(join_path(folder, "variables.py"),
#include "embedded/credentials/variables.py.inc"
                             )};
  if (auto job = job_file.empty() ? std::nullopt : Entry::on_disk(job_file)) {
    job->path = join_path(folder, "job.json");
    files.push_back(*std::move(job));
  }
  return files;
}

std::vector<Outcome> perform_watched(const Script& script, const Watch& watch, const ActivityListener& listener) {
  Json refused = Json::array();
  for (const Use& use : watch.refused) {
    refused.push_back(
        {{"kind", use_kinds.at(static_cast<std::size_t>(use.kind))}, {"name", use.name}, {"path", use.path}});
  }
  const Json conditions{{"venv", watch.venv}, {"variables", watch.variables}, {"inherited", watch.inherited},
                        {"refused", refused}, {"writes", watch.writes},       {"taken_ports", listening_ports()}};
  Command command = watch.wrapper;
  command.insert(command.end(), {watch.venv + "/bin/python", "-IBS", watch.scratch + "/perform.py"});
  try {
    return perform(command, script, {{"scratch", watch.scratch}, {"watch", conditions}}, listener);
  } catch (const Error& error) {
    throw Error(Failure::unfinished, fmt::format("cannot rehearse with the venv's Python: {}", error.what()),
                "see whether it starts, and whether `TMPDIR` has room");
  }
}

std::vector<Outcome> perform_in(const Command& wrapped, const Script& script, bool fresh_home,
                                const ActivityListener& listener) {
  return perform(wrapped, script, {{"scratch", ""}, {"fresh_home", fresh_home}}, listener);
}

}  // namespace cswbuild::worker
