#include "check/assumptions.h"

#include <fmt/core.h>

#include "contents/contents_view.h"
#include "elf/symbol_versions.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::check {

Finding describe_assumptions(const std::vector<contents::Bundle>& bundles, const base::Base& base, bool has_own_python,
                             Workspace& workspace) {
  elf::LibraryView below(base.facts.libraries);
  const contents::ContentsView files(bundles, "/" + base.facts.real_prefix, below, workspace.memo, workspace.jobs);
  std::set<std::string_view> own_names;
  for (const auto& [path, binary] : files.binaries()) {
    own_names.insert(binary.facts.soname);
  }
  std::map<std::string_view, std::string> newest;
  for (const auto& [path, binary] : files.binaries()) {
    for (const auto& [library, versions] : binary.facts.versions_needed) {
      for (const std::string& version : versions) {
        const std::string_view family = elf::version_family(version);
        if ((family == "GLIBC" || family == "GLIBCXX") && !own_names.contains(library)) {
          std::string& known = newest[family];
          known = known.empty() || elf::is_older_version(known, version) ? version : known;
        }
      }
    }
  }
  std::string needs = has_own_python ? "a Python 3" : "Python " + base.facts.target.python.text();
  for (const auto& [family, version] : newest) {
    needs += fmt::format(", `{}`", version);
  }
  return {.code = Code::workers_unchecked,
          .message = fmt::format("the workers' system is not known, so it is not checked that they have {} and the "
                                 "libraries that manylinux wheels assume",
                                 needs),
          .hint = "if you know the workers' image, name it with `--base`"};
}

}  // namespace cswbuild::check
