#include <fmt/core.h>

#include "cli/commands/diff_sides.h"
#include "cli/commands/image_operand.h"
#include "cli/report/report.h"
#include "cli/settings/request.h"
#include "contents/prefix.h"
#include "pipeline/patch.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// A patch is likeliest to be applied to A itself, to the current folder, or to the venv that is named or active.
std::optional<fs::path> restored_venv_at_hand(const Call& call) {
  for (const fs::path folder : {call.operands.at(0), std::string("."), call.settings.venv.value.value_or(".")}) {
    if (stat_file(folder / contents::restored_marker_name)) {
      return real_location(folder);
    }
  }
  return std::nullopt;
}

Findings describe_gaps(const pipeline::VenvPatch& patch, bool knows_root) {
  Findings findings;
  if (!patch.others.empty()) {
    findings.push_back({.code = Code::not_patched,
                        .message = fmt::format("the patch leaves out the binaries and links that differ: {}",
                                               quoted_list(patch.others)),
                        .hint = "`cswbuild restore` gives every file"});
  }
  if (!patch.naming_root.empty() && !knows_root) {
    findings.push_back({.code = Code::not_patched,
                        .message = fmt::format("the patch has `/{}` for the venv's own path in {}",
                                               contents::image_prefix, quoted_list(patch.naming_root)),
                        .hint = "to apply it to a restored venv, name that with `--venv`"});
  }
  return findings;
}

}  // namespace

void print_patch(const Call& call) {
  const std::array<DiffSide, 2> sides = read_sides(call);
  pipeline::PatchRequest request{.root = restored_venv_at_hand(call), .jobs = jobs_of(call.settings)};
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (const auto& venv = sides[i].venv) {
      request.sides[i] = *venv;
    } else {
      request.sides[i] = operand_endpoint(call, call.operands.at(i));
    }
  }
  pipeline::VenvPatch patch;
  without_stopping(call, allowances_of(call.settings), "the venv",
                   [&](pipeline::Observer& status) { patch = pipeline::patch_between(request, status); });

  Report& report = call.report;
  // A patch compares the files themselves, so it does not matter what an older inventory lacks.
  std::erase_if(report.findings, [](const Finding& finding) { return finding.code == Code::older_image; });
  append(report.findings, describe_gaps(patch, request.root.has_value()));
  if (patch.text.empty() && patch.others.empty()) {
    report.summary.emplace_back("no file differs");
  }
  report.fields.update({{"patch", patch.text}, {"patched", patch.patched}, {"not_patched", patch.others}});
  report.text = std::move(patch.text);
}

}  // namespace cswbuild::cli
