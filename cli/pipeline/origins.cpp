#include "cli/pipeline/origins.h"

#include <fmt/core.h>

#include <future>
#include <mutex>

#include "cli/report/render.h"
#include "resolver/download.h"
#include "resolver/verify.h"
#include "support/finally.h"

namespace cswbuild::cli {
namespace {

/// What the indexes say, which may take a while yet.
using Origins = std::shared_future<resolver::Resolution>;

/// The image does not depend on the answer, so no failure here may stop the build.
resolver::Resolution resolve_or_warn(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                                     const pyspec::Target& target, const resolver::ResolveOptions& options,
                                     Pipeline& pipeline) {
  const Stopwatch time;
  try {
    auto resolution =
        resolver::resolve(environment, interpreter, target, options, pipeline.workspace.cache, pipeline.workspace.memo);
    pipeline.console.say(
        fmt::format("finding origins took {}, beside the other stages", human_duration(time.seconds())),
        Verbosity::verbose);
    return resolution;
  } catch (const Error& error) {
    if (options.require_published) {
      throw;
    }
    return {.findings = {{.code = Code::origins_unchecked,
                          .message = fmt::format("no package's origin was checked: {}", error.what()),
                          .hint = error.hint()}}};
  }
}

void report_origins(resolver::Resolution resolution, Report& report) {
  for (ReportedPackage& package : *report.packages) {
    if (const auto found = resolution.packages.find(package.name); found != resolution.packages.end()) {
      package.origin = found->second.origin;
      if (!found->second.files.empty()) {
        package.published = {.yanked = found->second.yanked, .wheel_fits = found->second.wheel_fits};
      }
    }
  }
  append(report.findings, std::move(resolution.findings));
}

/// The stage behind `--verify`. It gives the edits that the installed RECORDs hide.
scanner::Edits verify_venv(const BuildRequest& request, const scanner::Environment& environment,
                           const scanner::Interpreter& interpreter, const resolver::Resolution& resolution,
                           Pipeline& pipeline) {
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
  return std::move(verification.hidden_edits);
}

/// Reads pip's settings only once a file is wanted.
class DownloaderOnDemand {
 public:
  explicit DownloaderOnDemand(std::function<std::unique_ptr<resolver::Downloader>()> make) : make_(std::move(make)) {}

  resolver::Downloader& get() {
    const std::scoped_lock lock(mutex_);
    if (!downloader_) {
      downloader_ = make_();
    }
    return *downloader_;
  }

 private:
  std::function<std::unique_ptr<resolver::Downloader>()> make_;
  std::mutex mutex_;
  std::unique_ptr<resolver::Downloader> downloader_;
};

/// The result must not outlive the arguments.
contents::WheelSupply supply_wheels(const BuildRequest& request, const scanner::Environment& environment,
                                    const scanner::Interpreter& interpreter, const Origins& origins,
                                    Pipeline& pipeline) {
  const auto downloader = std::make_shared<DownloaderOnDemand>([&] {
    return std::make_unique<resolver::Downloader>(environment, interpreter, request.resolve, pipeline.workspace.cache,
                                                  pipeline.workspace.memo);
  });
  return {.source = request.source,
          .require_wheels = request.resolve.require_published,
          .resolution = [&]() -> const resolver::Resolution& {
            pipeline.status.begin("fetching wheels");
            return origins.get();
          },
          .fetch = [downloader](const resolver::PublishedFile& file) { return downloader->get().fetch(file); }};
}

}  // namespace

void while_finding_origins(const BuildRequest& request, const scanner::Environment& environment,
                           const scanner::Interpreter& interpreter, const pyspec::Target& target, Pipeline& pipeline,
                           const std::function<void(const contents::WheelSupply&)>& stages) {
  const Origins resolution = std::async(std::launch::async | std::launch::deferred, [&, target] {
    return resolve_or_warn(environment, interpreter, target, request.resolve, pipeline);
  });
  contents::WheelSupply supply = supply_wheels(request, environment, interpreter, resolution, pipeline);
  const auto wait = [&] {
    pipeline.status.begin("waiting for the index");
    const resolver::Resolution& found = resolution.get();
    report_origins(found, pipeline.report);
    if (request.verify) {
      supply.verified_edits = verify_venv(request, environment, interpreter, found, pipeline);
    }
  };
  if (request.verify || request.resolve.require_published) {
    wait();
    stages(supply);
  } else {
    finally([&] { stages(supply); }, wait);
  }
}

}  // namespace cswbuild::cli
