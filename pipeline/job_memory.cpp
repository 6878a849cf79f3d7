#include "pipeline/job_memory.h"

#include "history/history.h"
#include "support/fs/temporary.h"
#include "support/text/json.h"

namespace cswbuild::pipeline {
namespace {

constexpr int job_memory_schema = 1;

fs::path job_memory_file(const fs::path& history_folder) { return history_folder / "jobs.json"; }

}  // namespace

JobMemory JobMemory::read(const std::optional<fs::path>& history_folder) {
  try {
    const auto text = history_folder ? read_file_if_present(job_memory_file(*history_folder), MiB) : std::nullopt;
    return read_json(text.value_or("{}"), "`jobs.json`", [](const Json& json) {
      return json.value("schema", 0) == job_memory_schema ? JobMemory{json.at("snapshot_folder").get<std::string>(),
                                                                      json.at("told").get<std::set<std::string>>(),
                                                                      json.value("volumes", std::vector<std::string>())}
                                                          : JobMemory();
    });
  } catch (const Error&) {
    return {};
  }
}

void JobMemory::write(const std::optional<fs::path>& history_folder) const {
  try {
    if (history_folder) {
      history::History(*history_folder).make_folder();
      write_file(job_memory_file(*history_folder), to_text({{"schema", job_memory_schema},
                                                            {"snapshot_folder", snapshot_folder.native()},
                                                            {"told", told},
                                                            {"volumes", volumes}},
                                                           2) +
                                                       "\n");
    }
  } catch (const Error&) {
    return;  // The logbook warns of a home folder that cannot be written.
  }
}

}  // namespace cswbuild::pipeline
