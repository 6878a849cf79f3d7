#include "worker/rehearsal/steps.h"

#include <array>

#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

constexpr auto use_kinds =
    std::to_array<std::string_view>({"binary", "library", "program", "module", "file", "mapped", "refused"});
constexpr auto step_results = std::to_array<std::string_view>({"passed", "failed", "hung", "missing"});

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
        outcomes.emplace_back(Outcome{json.at("step"), named<Outcome::Result>(step_results, json.at("result")),
                                      json.value("summary", ""), json.value("details", "")});
    for (const Json& use : json.at("uses")) {
      outcome.uses.push_back(
          {named<Use::Kind>(use_kinds, use.at("kind")), use.at("name"), use.at("path"), use.at("by")});
    }
  }
  return outcomes;
}

std::vector<Outcome> perform(const Command& command, const Script& script, Json plan) {
  plan.update({{"steps", script.steps},
               {"loader", script.loader_plan},
               {"python_paths", script.python_paths},
               {"folder", script.folder},
               {"timeout", script.timeout}});
  // The program itself limits each step, and may try each twice.
  const std::chrono::seconds patience(300 + (2 * script.steps.size() * (script.timeout + 10)));
  const Process::Result result = run(command, to_text(plan) + "\n", patience);
  const auto report = split_once(result.output, "\ncswbuild-outcomes ");
  const bool is_pythons_fault =
      contains(result.errors, "python: error while loading") || contains(result.errors, "Fatal Python error");
  if (!report && is_pythons_fault && !plan.contains("watch")) {
    return {{script.steps.at(0), Outcome::Result::failed, "Python does not start", result.errors.substr(0, 2000)}};
  }
  if (!report) {
    const auto said = lines(trim(result.errors));
    throw Error(Failure::unfinished, fmt::format("exit status {}: {}", result.status, said.empty() ? "" : said.back()));
  }
  return read_json(report->second.substr(0, report->second.find('\n')), "the rehearsal's report", outcomes_of);
}

}  // namespace

std::map<std::string, std::string> performer_files() {
  return {{
              "loaders.py",
#include "embedded/loader/program/loaders.py.inc"
          },
          {
              "perform.py",
#include "embedded/rehearsal/perform.py.inc"
          },
          {
              "sitecustomize.py",
#include "embedded/rehearsal/watch.py.inc"
          }};
}

std::vector<Outcome> perform_watched(const Script& script, const Watch& watch) {
  Json refused = Json::array();
  for (const Use& use : watch.refused) {
    refused.push_back({{"kind", use_kinds.at(static_cast<std::size_t>(use.kind))}, {"name", use.name}});
  }
  const Json conditions{
      {"venv", watch.venv}, {"variables", watch.variables}, {"home", watch.home}, {"refused", refused}};
  try {
    return perform({watch.venv + "/bin/python", "-IBS", watch.scratch + "/perform.py"}, script,
                   {{"scratch", watch.scratch}, {"watch", conditions}});
  } catch (const Error& error) {
    throw Error(Failure::unfinished, fmt::format("cannot rehearse with the venv's Python: {}", error.what()),
                "see whether it starts, and whether `TMPDIR` has room");
  }
}

std::vector<Outcome> perform_in(const Command& wrapped, const Script& script, bool fresh_home) {
  return perform(wrapped, script, {{"scratch", ""}, {"fresh_home", fresh_home}});
}

}  // namespace cswbuild::worker
