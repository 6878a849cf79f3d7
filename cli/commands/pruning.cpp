#include "cli/commands/pruning.h"

#include <fmt/core.h>

#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/settings/named_images.h"

namespace cswbuild::cli {

pipeline::PruneRequest prune_request(const Call& call) {
  return {.settings = settings_that_name_images(call.flags, call.settings),
          .ignores_queue = call.settings.ignore_queue.value,
          .is_dry_run = call.settings.dry_run.value};
}

void report_kept(const std::vector<history::KeptImage>& kept, Report& report) {
  Json& field = report.fields["kept"];
  field = field.is_null() ? Json::array() : field;
  for (const auto& [image, reason] : kept) {
    field.push_back({{"image", image.text()}, {"reason", reason}});
    report.text += printable(fmt::format("kept {}: {}", history::short_name(image), reason)) + "\n";
  }
}

}  // namespace cswbuild::cli
