#include "cli/report/grouping.h"

#include <fmt/core.h>

#include <map>

#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::size_t usual_list_length = 3;

/// Where the list is the very news, more of it is shown.
std::size_t list_length_for(Code code) {
  const bool is_about_its_list = code == Code::added || code == Code::inherited || code == Code::excluded ||
                                 code == Code::unverified || code == Code::activate_variables ||
                                 code == Code::editable_left_out || code == Code::not_in_snapshot;
  return is_about_its_list ? 20 : usual_list_length;
}

Finding as_one(const Findings& group, Lists lists) {
  Finding all = group.front();
  const std::size_t shown = lists == Lists::whole ? group.size() : std::min(group.size(), usual_list_length);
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

Findings grouped(Findings findings, Lists lists) {
  std::map<Code, std::size_t> first_of_code;
  std::map<std::tuple<std::size_t, Level, std::string, std::size_t>, Findings> groups;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    Finding& finding = findings[i];
    if (lists == Lists::shortened) {
      finding.message = with_short_lists(finding.message, list_length_for(finding.code));
    }
    const bool is_error = finding.level == Level::error;
    const std::size_t place = is_error ? i : first_of_code.try_emplace(finding.code, i).first->second;
    const bool stands_alone = is_error || finding.package.empty() || !finding.details.empty();
    groups[{place, finding.level, finding.package, stands_alone ? i + 1 : 0}].push_back(finding);
  }
  Findings all;
  std::ranges::transform(groups, std::back_inserter(all),
                         [&](const auto& keyed) { return as_one(keyed.second, lists); });
  return all;
}

}  // namespace cswbuild::cli
