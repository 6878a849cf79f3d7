#include "pipeline/selection.h"

#include <fmt/core.h>

#include "check/files.h"
#include "contents/scaffolding.h"
#include "support/text/spelling.h"

namespace cswbuild::pipeline {

Findings find_unknown_exclusions(const std::vector<std::string>& excluded, const Selection& venv) {
  std::vector<std::string_view> installed;
  std::ranges::transform(venv.environment.distributions, std::back_inserter(installed), &scanner::Distribution::name);
  Findings findings;
  for (const std::string& name : excluded) {
    if (std::ranges::count(venv.exclusions, name, &contents::Exclusion::name) == 0 &&
        name != contents::own_distribution) {
      const auto meant = nearest(name, installed);
      findings.push_back({.code = Code::unknown_exclusion,
                          .message = fmt::format("`{}` is excluded, but is not in the venv", name),
                          .hint = meant ? fmt::format("did you mean `{}`?", *meant) : "`cswbuild scan` lists what is"});
    }
  }
  return findings;
}

Selection scan_venv(const VenvRequest& request, const std::vector<std::string>& excluded, Workspace& workspace,
                    Observer& observer) {
  if (request.was_guessed) {
    observer.say(fmt::format("no venv is named or active, so `{}` is used", request.path.native()));
  }
  observer.begin("scanning the venv");
  Selection venv{
      attributed_to(request.source, [&] { return scanner::scan(request.path, workspace.memo, request.jobs); })};
  venv.exclusions = contents::exclude_distributions(venv.environment, excluded);
  return venv;
}

Selection select_venv(const VenvRequest& request, const std::vector<std::string>& excluded, Workspace& workspace,
                      Observer& observer) {
  Selection venv = scan_venv(request, excluded, workspace, observer);
  scanner::Environment& environment = venv.environment;
  contents::exclude_distributions(environment, {std::string(contents::own_distribution)});
  append(environment.findings, check::check_missing_modules(environment));
  append(environment.findings, check::set_aside_unreadable_files(environment, workspace.memo, workspace.jobs));
  return venv;
}

}  // namespace cswbuild::pipeline
