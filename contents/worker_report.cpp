#include "contents/worker_report.h"

#include <fmt/core.h>

#include "contents/prefix.h"
#include "support/text/json.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view variables_source =
#include "embedded/credentials/variables.py.inc"
    ;
constexpr std::string_view worker_report_source =
#include "embedded/worker_report.py.inc"
    ;

/// cluster/job/python/reports.py makes such an entry.
constexpr std::string_view report_entry = "/cswbuild-report-to/";

/// `names` are further items for the dictionary of globals. A JSON string is a Python string too.
std::string report_line(std::string_view call, std::string_view names) {
  return fmt::format(
      R"(import sys; any(path.startswith("{0}") for path in sys.path) and exec({1}, {{"ENTRY": "{0}"{2}}}))"
      "\n",
      report_entry, to_text(fmt::format("{}{}{}\n", variables_source, worker_report_source, call)), names);
}

}  // namespace

std::string image_report_line() {
  return report_line(fmt::format("report_image('/{}', '{}')", image_prefix, image_id_variable), "");
}

std::string snapshot_report_line(bool has_own_python) {
  return report_line(fmt::format("report_snapshot(ROOT, {})", has_own_python ? "True" : "False"), R"(, "ROOT": ROOT)");
}

}  // namespace cswbuild::contents
