#include "pipeline/mirror.h"

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "support/fs/temporary.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

using resolver::MirrorAction;

Json mirrored_wheel_json(const resolver::MirroredWheel& wheel) {
  return {{"name", wheel.name},
          {"version", wheel.version},
          {"action", resolver::action_name(wheel.action)},
          {"file", wheel.file}};
}

void report_mirror(const resolver::Mirror& mirror, std::size_t unusable_lines, Report& report) {
  append(report.findings, mirror.findings);
  report.fields["wheel_cache"] = mirror.folder.native();
  report.fields["fetched_bytes"] = mirror.fetched_bytes;
  report.fields["wheels"] = json_array(mirror.wheels, mirrored_wheel_json);
  const auto count = [&](MirrorAction action) {
    return std::ranges::count(mirror.wheels, action, &resolver::MirroredWheel::action);
  };
  report.summary.push_back(fmt::format("wheels: {} fetched ({}), {} kept, {} repacked, {} lacking",
                                       count(MirrorAction::fetched), human_size(mirror.fetched_bytes),
                                       count(MirrorAction::kept), count(MirrorAction::repacked),
                                       count(MirrorAction::lacking) + unusable_lines));
  std::vector<std::string> failed;
  for (const resolver::MirroredWheel& wheel : mirror.wheels) {
    if (wheel.action == MirrorAction::failed) {
      failed.push_back(wheel.name);
    }
  }
  if (!failed.empty()) {
    throw Error(Failure::unfinished, fmt::format("could not mirror {}", quoted_list(failed)),
                "the warnings say why; the other wheels are in place, and another run goes on from here");
  }
  report.text = mirror.folder.native() + "\n";
}

}  // namespace

void mirror_command(const Call& call) {
  const std::vector<std::string>& files = call.settings.requirements.value;
  auto requirements = resolver::read_requirements({files.begin(), files.end()});
  const std::size_t unusable_lines =
      std::ranges::count(requirements.findings, Code::no_wheel_to_mirror, &Finding::code);
  std::optional<TemporaryDirectory> scratch;
  std::optional<fs::path> stand_in;
  if (!files.empty() && !call.settings.venv.value) {
    stand_in = pipeline::make_stand_in_venv(scratch.emplace().path() / "venv");
  }
  const BuildRequest request = mirror_request(call.settings, stand_in);
  Status status(call.console, call.report);
  const resolver::Mirror mirror =
      pipeline::mirror(request, std::move(requirements), call.settings.repack.value, status);
  report_mirror(mirror, unusable_lines, call.report);
}

}  // namespace cswbuild::cli
