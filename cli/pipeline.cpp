#include "cli/pipeline.h"

#include <fmt/core.h>

#include <forward_list>
#include <future>
#include <mutex>

#include "cli/allowances.h"
#include "cli/render.h"
#include "cli/spelling.h"
#include "cli/verification.h"
#include "resolver/download.h"
#include "support/text.h"

namespace cswbuild::cli {
namespace {

/// Calls `action` and then `finish`, whether or not `action` throws.
void finally(const std::function<void()>& action, const std::function<void()>& finish) {
  try {
    action();
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

ReportedPackage as_scanned(const scanner::Distribution& distribution, const scanner::Environment& environment) {
  ReportedPackage package{
      .name = distribution.name, .version = distribution.metadata.version, .files = distribution.files.size()};
  if (distribution.direct_url) {
    package.origin = distribution.editable() ? resolver::Origin::editable : resolver::Origin::url;
  }
  for (const scanner::OwnedFile& file : distribution.files) {
    package.size += environment.files[file.index].stat.size;
  }
  return package;
}

scanner::Environment& scan_for_good(const VenvRequest& request, Pipeline& pipeline) {
  static auto* const never_freed = new std::forward_list<scanner::Environment>;
  pipeline.status.begin("scanning the venv");
  return never_freed->emplace_front(attributed_to(
      request.source, [&] { return scanner::scan(request.path, pipeline.workspace.memo, request.jobs); }));
}

void report_scan(const scanner::Environment& environment, Report& report) {
  auto& packages = report.packages.emplace();
  for (const scanner::Distribution& distribution : environment.distributions) {
    packages.push_back(as_scanned(distribution, environment));
  }
  append(report.findings, environment.findings);
}

Findings find_unknown_exclusions(const std::vector<std::string>& excluded, const scanner::Environment& environment) {
  std::vector<std::string_view> installed;
  for (const scanner::Distribution& distribution : environment.distributions) {
    installed.push_back(distribution.name);
  }
  Findings findings;
  for (const std::string& name : excluded) {
    if (std::ranges::find(installed, name) == installed.end()) {
      const auto meant = nearest(name, installed);
      findings.push_back({.code = "unknown-exclusion",
                          .message = fmt::format("`{}` is excluded, but is not in the venv", name),
                          .hint = meant ? fmt::format("did you mean `{}`?", *meant) : "`cswbuild scan` lists what is"});
    }
  }
  return findings;
}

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
    return {.findings = {{.code = "origins-unchecked",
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

void report_image(imagebuild::PublishedImage image, const Endpoint& target, const registry::Store& store,
                  Report& report) {
  report_edits(image.edits, report);
  append(report.findings, store.findings());
  report.image = store.image_name(image.digest, target.location.tag.empty() ? image.tag : target.location.tag);
  report.published = std::move(image);
}

/// Says what is being done to which venv, and asks its interpreter for the rest.
scanner::Interpreter introduce(std::string_view verb, const scanner::Environment& environment, Pipeline& pipeline) {
  pipeline.console.say(fmt::format("{} `{}`: Python {}, {}", verb, environment.root.native(), environment.python.text(),
                                   count_of(environment.distributions.size(), "package")));
  pipeline.status.begin("probing the interpreter");
  return scanner::probe_interpreter(environment, pipeline.workspace.memo);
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

imagebuild::WheelSupply supply_wheels(const BuildRequest& request, const scanner::Environment& environment,
                                      const scanner::Interpreter& interpreter, const Origins& origins,
                                      Pipeline& pipeline) {
  const auto downloader = std::make_shared<DownloaderOnDemand>([&] {
    return std::make_unique<resolver::Downloader>(environment, interpreter, request.resolve, pipeline.workspace.cache,
                                                  pipeline.workspace.memo);
  });
  scanner::Edits verified_edits;
  for (const ReportedPackage& package : *pipeline.report.packages) {
    if (package.modified) {
      verified_edits[package.name] = *package.modified;
    }
  }
  return {.source = request.source,
          .require_wheels = request.resolve.require_published,
          .verified_edits = std::move(verified_edits),
          .resolution = [&]() -> const resolver::Resolution& {
            pipeline.status.begin("fetching wheels");
            return origins.get();
          },
          .fetch = [downloader](const resolver::PublishedFile& file) { return downloader->get().fetch(file); }};
}

/// Asks the indexes beside `stages`, and reports the answers whether or not those fail.
void while_finding_origins(const BuildRequest& request, const scanner::Environment& environment,
                           const scanner::Interpreter& interpreter, const pyspec::Target& target, Pipeline& pipeline,
                           const std::function<void(const Origins&)>& stages) {
  const Origins resolution = std::async(std::launch::async, [&, target] {
    return resolve_or_warn(environment, interpreter, target, request.resolve, pipeline);
  });
  const auto wait = [&] {
    pipeline.status.begin("waiting for the index");
    const resolver::Resolution& found = resolution.get();
    report_origins(found, pipeline.report);
    if (request.verify) {
      verify_venv(request, environment, interpreter, found, pipeline);
    }
  };
  if (request.verify || request.resolve.require_published) {
    wait();
    stages(resolution);
  } else {
    finally([&] { stages(resolution); }, wait);
  }
}

}  // namespace

void run_pipeline(const VenvRequest& request, Console& console, Report& report,
                  const std::function<void(Pipeline&)>& stages) {
  imagebuild::Progress progress;
  Status status(console, progress);
  status.begin("opening the cache");
  Cache cache(request.cache_folder);
  Memo memo(cache, request.real_path.native());
  imagebuild::Workspace workspace{cache, memo, progress, request.jobs};
  Pipeline pipeline{workspace, status, console, report};
  finally([&] { stages(pipeline); },
          [&] {
            status.begin("saving the cache");
            if (request.cache_folder) {
              memo.save();
            }
            append(report.findings, cache.take_findings());
          });
}

const scanner::Environment& scan_venv(const VenvRequest& request, Pipeline& pipeline) {
  const scanner::Environment& environment = scan_for_good(request, pipeline);
  report_scan(environment, pipeline.report);
  return environment;
}

Selection select_venv(const BuildRequest& request, Pipeline& pipeline) {
  scanner::Environment& environment = scan_for_good(request.venv, pipeline);
  append(pipeline.report.findings, find_unknown_exclusions(request.excluded, environment));
  Selection selection{environment, imagebuild::narrow_to_shipped(environment, request.excluded, pipeline.workspace)};
  report_scan(environment, pipeline.report);
  return selection;
}

std::vector<imagebuild::Destination> connect_targets(const BuildRequest& request, Pipeline& pipeline) {
  pipeline.status.begin("connecting");
  std::vector<imagebuild::Destination> destinations;
  for (const Endpoint& target : request.targets) {
    imagebuild::Destination destination{.tags = request.tags};
    if (!target.location.tag.empty()) {
      destination.tags.push_back(target.location.tag);
    }
    attributed_to(target.source, [&] {
      destination.store = registry::open_store(target.location, target.options);
      destination.store->connect();
    });
    destinations.push_back(std::move(destination));
  }
  return destinations;
}

imagebuild::Base fetch_base(const BuildRequest& request, const scanner::Interpreter& interpreter, Pipeline& pipeline) {
  pipeline.status.begin("reading the base");
  std::optional<registry::Image> image;
  if (const auto& base = request.base) {
    const auto platform = registry::Platform::of_machine(interpreter.target.machine);
    image = attributed_to(base->source, [&] { return registry::read_image(base->location, base->options, platform); });
  }
  return imagebuild::read_base(std::move(image), interpreter, pipeline.workspace);
}

imagebuild::Draft draft_and_check(const BuildRequest& request, const Selection& selection,
                                  const scanner::Interpreter& interpreter, imagebuild::Base base,
                                  const Origins& origins, Pipeline& pipeline) {
  pipeline.status.begin("planning the image");
  imagebuild::Draft draft = imagebuild::draft_image(
      selection.environment, selection.exclusions, interpreter, std::move(base), pipeline.workspace,
      supply_wheels(request, selection.environment, interpreter, origins, pipeline));
  for (ReportedPackage& package : *pipeline.report.packages) {
    package.from_wheel = std::ranges::binary_search(draft.from_wheels, package.name);
  }
  Findings& findings = pipeline.report.findings;
  append(findings, draft.findings);
  pipeline.report.allowed_errors = apply_allowances(request.allowed, findings);
  if (const auto errors = std::ranges::count(findings, Level::error, &Finding::level); errors > 0) {
    throw Error(
        Failure::checks,
        fmt::format("the checks found {}{}", count_of(errors, "error"),
                    request.targets.empty() ? "" : ", so nothing was published"),
        "this venv would not work on the workers: follow the hint of each error, or accept it with `--allow CODE`");
  }
  return draft;
}

void report_edits(scanner::Edits edits, Report& report) {
  for (ReportedPackage& package : *report.packages) {
    if (package.from_wheel) {
      edits.erase(package.name);
      package.modified.reset();
    }
    add_edits(edits, package);
  }
  append(report.findings, scanner::describe_edits(edits));
}

void check_venv(const BuildRequest& request, Pipeline& pipeline) {
  const Selection selection = select_venv(request, pipeline);
  const scanner::Environment& environment = selection.environment;
  const scanner::Interpreter interpreter = introduce("checking", environment, pipeline);
  imagebuild::Base base = fetch_base(request, interpreter, pipeline);
  while_finding_origins(request, environment, interpreter, base.facts.target, pipeline, [&](const Origins& origins) {
    pipeline.status.begin("looking for edits");
    const scanner::Edits edits = scanner::find_edits(environment, pipeline.workspace.memo, request.venv.jobs);
    finally(
        [&] {
          imagebuild::Draft draft =
              draft_and_check(request, selection, interpreter, std::move(base), origins, pipeline);
          imagebuild::plan_image(draft, request.build.max_layers);
        },
        [&] { report_edits(edits, pipeline.report); });
  });
}

void build_image(const BuildRequest& request, Pipeline& pipeline) {
  const Selection selection = select_venv(request, pipeline);
  const scanner::Environment& environment = selection.environment;
  const scanner::Interpreter interpreter = introduce("building", environment, pipeline);
  const auto destinations = connect_targets(request, pipeline);
  imagebuild::Base base = fetch_base(request, interpreter, pipeline);
  while_finding_origins(request, environment, interpreter, base.facts.target, pipeline, [&](const Origins& origins) {
    imagebuild::Draft draft = draft_and_check(request, selection, interpreter, std::move(base), origins, pipeline);
    pipeline.status.begin("publishing");
    report_image(imagebuild::publish(std::move(draft), environment, interpreter, destinations, request.build,
                                     pipeline.workspace),
                 request.targets.front(), *destinations.front().store, pipeline.report);
  });
}

}  // namespace cswbuild::cli
