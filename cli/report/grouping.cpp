#include "cli/report/grouping.h"

#include <fmt/core.h>

#include <map>

#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::size_t usual_group_size = 3;

Finding as_one(const Findings& group) {
  Finding all = group.front();
  const std::size_t shown = std::min(group.size(), most_listed(usual_group_size));
  for (const Finding& finding : std::span(group).subspan(1, shown - 1)) {
    all.details += replace_all(finding.message, "\n", " ") + "\n";
    all.hint += contains(all.hint, finding.hint) ? "" : (all.hint.empty() ? "" : "; ") + finding.hint;
  }
  if (shown < group.size()) {
    all.details += fmt::format("and {} more, which `-v` lists\n", group.size() - shown);
  }
  return all;
}

}  // namespace

Findings unmuted(Findings findings, const std::vector<pipeline::Allowance>& mutes) {
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.level != Level::error && std::ranges::any_of(mutes, [&](const pipeline::Allowance& mute) {
             return mute.code == finding.code && (mute.package.empty() || mute.package == finding.package);
           });
  });
  return findings;
}

Findings grouped(const Findings& findings) {
  std::map<Code, std::size_t> first_of_code;
  std::map<std::tuple<std::size_t, Level, std::string, std::size_t>, Findings> groups;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    const bool is_error = finding.level == Level::error;
    const std::size_t place = is_error ? i : first_of_code.try_emplace(finding.code, i).first->second;
    const bool stands_alone = is_error || finding.package.empty() || !finding.details.empty();
    groups[{place, finding.level, finding.package, stands_alone ? i + 1 : 0}].push_back(finding);
  }
  Findings all;
  std::ranges::transform(groups, std::back_inserter(all), [](const auto& keyed) { return as_one(keyed.second); });
  return all;
}

}  // namespace cswbuild::cli
