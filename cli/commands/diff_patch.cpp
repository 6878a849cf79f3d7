#include <fmt/core.h>

#include "cli/commands/diff_sides.h"
#include "cli/commands/image_operand.h"
#include "cli/report/report.h"
#include "cli/settings/request.h"
#include "contents/prefix.h"
#include "contents/restored.h"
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
  const auto note = [&](const std::vector<std::string>& items, std::string_view what, std::string hint) {
    if (!items.empty()) {
      findings.push_back({.code = Code::not_patched,
                          .message = fmt::format("{}: {}", what, quoted_list(items)),
                          .hint = std::move(hint)});
    }
  };
  note(patch.others, "a patch cannot change binaries or links, or turn a file into a folder, so it leaves out",
       "`cswbuild restore` gives every file");
  note(patch.withheld, "the patch leaves out the files that may hold credentials",
       "`cswbuild restore` gives every file");
  note(patch.additions, "the patch does not cover these additions, which differ too",
       "`cswbuild diff` without `--patch` says how they differ");
  note(knows_root ? std::vector<std::string>() : patch.naming_root,
       fmt::format("the patch has `/{}` for the venv's own path in", contents::image_prefix),
       "to apply it to a restored venv, name that with `--venv`");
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
  const Findings gaps = describe_gaps(patch, request.root.has_value());
  append(report.findings, gaps);
  if (patch.text.empty() && gaps.empty()) {
    report.summary.emplace_back("no file differs");
  }
  append(patch.others, patch.withheld);
  report.fields.update({{"patch", patch.text}, {"patched", patch.patched}, {"not_patched", patch.others}});
  report.text = std::move(patch.text);
}

}  // namespace cswbuild::cli
