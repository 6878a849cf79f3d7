#include "cli/pipeline/verification.h"

#include <algorithm>

#include "resolver/verify.h"

namespace cswbuild::cli {

void verify_venv(const BuildRequest& request, const scanner::Environment& environment,
                 const scanner::Interpreter& interpreter, const resolver::Resolution& resolution, Pipeline& pipeline) {
  pipeline.status.begin("verifying");
  Cache& cache = pipeline.workspace.cache;
  Memo& memo = pipeline.workspace.memo;
  resolver::Downloader downloader(environment, interpreter, request.resolve, cache, memo);
  resolver::Verification verification =
      resolver::verify(environment, interpreter, resolution, downloader, cache, memo, request.venv.jobs);
  for (ReportedPackage& package : *pipeline.report.packages) {
    add_edits(verification.hidden_edits, package);
  }
  append(pipeline.report.findings, std::move(verification.findings));
}

void add_edits(const scanner::Edits& edits, ReportedPackage& package) {
  auto& modified = package.modified ? *package.modified : package.modified.emplace();
  if (const auto found = edits.find(package.name); found != edits.end()) {
    append(modified, found->second);
    std::ranges::sort(modified);
    modified.erase(std::ranges::unique(modified).begin(), modified.end());
  }
}

}  // namespace cswbuild::cli
