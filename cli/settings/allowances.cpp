#include "cli/settings/allowances.h"

#include <fmt/core.h>

#include "cli/spelling.h"
#include "support/error.h"
#include "support/text.h"

namespace cswbuild::cli {

std::vector<std::string_view> allowable_codes() {
  // clang-format off
  return {
    "absolute-rpath",
    "base-libc",
    "base-no-python",
    "base-platform",
    "base-python-version",
    "dangling-path",
    "duplicate-distribution",
    "editable-unreadable",
    "edits-lost",
    "missing-library",
    "missing-link-target",
    "missing-module",
    "missing-python-path",
    "missing-sidecar-package",
    "no-wheel",
    "publication-unchecked",
    "symbol-version",
    "unmet-requirement",
    "unmounted-python-path",
    "unpublished",
    "unreadable-file",
    "unreadable-folder",
  };
  // clang-format on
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
    if (finding.level == Level::error && std::ranges::find(allowed, finding.code) != allowed.end()) {
      finding.level = Level::warning;
      ++count;
    }
  }
  return count;
}

}  // namespace cswbuild::cli
