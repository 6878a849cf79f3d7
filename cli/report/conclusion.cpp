#include "cli/report/conclusion.h"

#include <system_error>

#include "cli/report/grouping.h"
#include "cli/report/last_words.h"

namespace cswbuild::cli {

std::optional<Error> failure_of(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::system_error& error) {
    return Error(Failure::unfinished, error.what());
  } catch (const std::exception& error) {
    return Error(Failure::unfinished, error.what(), "this is a bug in cswbuild: please report it",
                 Code::internal_error);
  }
}

void show_report(const Report& report, const std::vector<pipeline::Allowance>& mutes, Console& console) {
  Findings findings = unmuted(report.findings, mutes);
  std::erase_if(findings, [&](const Finding& finding) { return std::ranges::count(report.repeats, finding) > 0; });
  for (const Finding& finding :
       grouped(findings, console.verbosity() == Verbosity::verbose ? Lists::whole : Lists::shortened)) {
    console.show(finding);
  }
  for (const std::string& line : report.summary) {
    console.say(line);
  }
}

}  // namespace cswbuild::cli
