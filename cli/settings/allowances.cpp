#include "cli/settings/allowances.h"

#include <fmt/core.h>

#include "cli/spelling.h"
#include "support/error.h"
#include "support/text/text.h"

namespace cswbuild::cli {

std::vector<std::string_view> allowable_codes() {
  std::vector<std::string_view> names;
  for (const CodeFacts& code : all_codes()) {
    if (code.use == CodeFacts::Use::allowable) {
      names.push_back(code.name);
    }
  }
  return names;
}

std::string allowable_code(const std::string& code) {
  const std::vector<std::string_view> codes = allowable_codes();
  if (std::ranges::find(codes, code) != codes.end()) {
    return code;
  }
  const auto meant = nearest(code, codes);
  throw Error(Failure::usage, fmt::format("`{}` is not the code of an error that can be allowed", code),
              meant ? fmt::format("did you mean `{}`?", *meant)
                    : "choose from " + quoted_list({codes.begin(), codes.end()}, codes.size()));
}

std::size_t apply_allowances(const std::vector<std::string>& allowed, Findings& findings) {
  std::size_t count = 0;
  for (Finding& finding : findings) {
    if (finding.level == Level::error && std::ranges::find(allowed, facts_of(finding.code).name) != allowed.end()) {
      finding.level = Level::warning;
      ++count;
    }
  }
  return count;
}

}  // namespace cswbuild::cli
