#include "cli/pipeline/pipeline.h"

#include <fmt/core.h>

#include <forward_list>
#include <future>

#include "cli/pipeline/origins.h"
#include "cli/pipeline/outputs.h"
#include "cli/settings/allowances.h"
#include "cli/spelling.h"
#include "explain/rehearsal.h"
#include "export/sif/base.h"
#include "registry/open.h"
#include "support/cache/cache_size.h"
#include "support/finally.h"
#include "support/fs/fingerprint.h"
#include "support/fs/lock.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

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
  installed.reserve(environment.distributions.size());
  for (const scanner::Distribution& distribution : environment.distributions) {
    installed.push_back(distribution.name);
  }
  Findings findings;
  for (const std::string& name : excluded) {
    if (std::ranges::find(installed, name) == installed.end()) {
      const auto meant = nearest(name, installed);
      findings.push_back({.code = Code::unknown_exclusion,
                          .message = fmt::format("`{}` is excluded, but is not in the venv", name),
                          .hint = meant ? fmt::format("did you mean `{}`?", *meant) : "`cswbuild scan` lists what is"});
    }
  }
  return findings;
}

/// A venv's interpreter runs here, so its platform is this machine's.
std::optional<registry::Image> open_base(const BuildRequest& request) {
  if (!request.base) {
    return std::nullopt;
  }
  return attributed_to(request.base->source, [&] {
    return registry::read_image(request.base->location, request.base->options, this_platform());
  });
}

base::Base inspect_requested_base(const BuildRequest& request, std::optional<registry::Image> image,
                                  const scanner::Interpreter& interpreter, Workspace& workspace) {
  return request.sif_base ? exports::read_sif_base(*request.sif_base, interpreter.target, workspace.cache)
                          : imagebuild::read_base(std::move(image), interpreter, workspace);
}

/// Starts what waits on a network, to run beside the scan. A path that is no venv must not wait for it to fail.
template <class Task>
auto beside_the_scan(const BuildRequest& request, Task task) {
  const bool is_venv = stat_path(request.venv.real_path / "pyvenv.cfg").has_value();
  return std::async(is_venv ? std::launch::async | std::launch::deferred : std::launch::deferred, task,
                    std::cref(request));
}

/// Says what is being done to which venv, and asks its interpreter for the rest.
scanner::Interpreter introduce(std::string_view verb, const scanner::Environment& environment, Pipeline& pipeline) {
  pipeline.console.say(fmt::format("{} `{}`: Python {}, {}", verb, environment.root.native(), environment.python.text(),
                                   count_of(environment.distributions.size(), "package")));
  pipeline.status.begin("probing the interpreter");
  return scanner::probe_interpreter(environment, pipeline.workspace.memo);
}

/// Of many runs on one venv the first does the work. The others then find it done, and go on side by side.
FileLock wait_for_turn(const VenvRequest& request, const Cache& cache, Console& console, Status& status) {
  const auto announce = [&] {
    console.say(
        fmt::format("another cswbuild is at work on `{}`: waiting to reuse its work", request.real_path.native()));
    status.begin("waiting for another cswbuild");
  };
  return FileLock(cache.root() / fmt::format(".{}.lock", Fingerprint::of(request.real_path.native()).hex()),
                  std::chrono::minutes(10), FileLock::Wait::one_turn, announce);
}

void report_draft(const imagebuild::Draft& draft, Report& report) {
  for (ReportedPackage& package : *report.packages) {
    package.from_wheel = std::ranges::binary_search(draft.from_wheels, package.name);
  }
  append(report.findings, draft.findings);
}

/// The stages from the scan to the draft and its checks, and then `stages`, while the indexes are still being asked.
/// `verb` tells the user what they are for.
void with_draft(std::string_view verb, const BuildRequest& request, Pipeline& pipeline,
                const std::function<void(DraftedVenv)>& stages) {
  auto outputs = beside_the_scan(request, prepare_outputs);
  auto base_image = beside_the_scan(request, open_base);
  const Selection selection = select_venv(request, pipeline);
  const scanner::Environment& environment = selection.environment;
  const scanner::Interpreter interpreter = introduce(verb, environment, pipeline);
  pipeline.status.begin("connecting");
  std::vector<imagebuild::Destination> destinations = outputs.get();
  pipeline.status.begin("reading the base");
  base::Base base = inspect_requested_base(request, base_image.get(), interpreter, pipeline.workspace);
  while_finding_origins(
      request, environment, interpreter, base.facts.target, pipeline, [&](const contents::WheelSupply& wheels) {
        pipeline.status.begin("planning the image");
        imagebuild::Draft draft = imagebuild::draft_image(environment, selection.exclusions, interpreter,
                                                          std::move(base), pipeline.workspace, wheels);
        report_draft(draft, pipeline.report);
        stages({environment, selection.exclusions, interpreter, std::move(destinations), std::move(draft)});
      });
}

/// Fails if any finding so far is an error that is not allowed. Returns how many were allowed.
std::size_t require_no_errors(const BuildRequest& request, Findings& findings) {
  const std::size_t allowed = apply_allowances(request.allowed, findings);
  if (const auto errors = std::ranges::count(findings, Level::error, &Finding::level); errors > 0) {
    throw Error(
        Failure::checks,
        fmt::format("the checks found {}{}", count_of(errors, "error"),
                    request.targets.empty() && !request.exported ? "" : ", so nothing was published"),
        "this venv would not work on the workers: follow the hint of each error, or accept it with `--allow CODE`");
  }
  return allowed;
}

}  // namespace

void run_pipeline(const VenvRequest& request, Console& console, Report& report,
                  const std::function<void(Pipeline&)>& stages) {
  Progress progress;
  Status status(console, progress);
  status.begin("opening the cache");
  Cache cache(request.cache_folder);
  const FileLock turn = wait_for_turn(request, cache, console, status);
  Memo memo(cache, request.real_path.native());
  Workspace workspace{cache, memo, progress, request.jobs};
  Pipeline pipeline{workspace, status, console, report};
  finally([&] { stages(pipeline); },
          [&] {
            status.begin("saving the cache");
            if (request.cache_folder && (memo.save() || progress.bytes_packed > 0)) {
              shrink_cache(cache.root(), request.cache_limit);
            }
            append(report.findings, cache.take_findings());
          });
}

const scanner::Environment& scan_venv(const VenvRequest& request, const std::vector<std::string>& excluded,
                                      Pipeline& pipeline) {
  scanner::Environment& environment = scan_for_good(request, pipeline);
  append(pipeline.report.findings, find_unknown_exclusions(excluded, environment));
  contents::exclude_distributions(environment, excluded);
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

base::Base fetch_base(const BuildRequest& request, const scanner::Interpreter& interpreter, Pipeline& pipeline) {
  pipeline.status.begin("reading the base");
  return inspect_requested_base(request, open_base(request), interpreter, pipeline.workspace);
}

void report_edits(const scanner::Edits& edits, Report& report) {
  for (ReportedPackage& package : *report.packages) {
    if (package.from_wheel) {
      package.modified.reset();  // What `--verify` found in the venv's copy.
    }
    add_edits(edits, package);
  }
  append(report.findings, scanner::describe_edits(edits));
}

void look_for_edits(const scanner::Environment& environment, const std::vector<std::string>& from_wheels,
                    Pipeline& pipeline) {
  pipeline.status.begin("looking for edits");
  report_edits(imagebuild::find_shipped_edits(environment, from_wheels, pipeline.workspace), pipeline.report);
}

Outputs build_image(const BuildRequest& request, Pipeline& pipeline,
                    const std::function<void(const DraftedVenv&)>& gate) {
  Outputs outputs;
  with_draft("building", request, pipeline, [&](DraftedVenv venv) {
    if (gate) {
      gate(venv);
    }
    require_no_errors(request, pipeline.report.findings);
    outputs = write_outputs(request, std::move(venv), pipeline);
  });
  return outputs;
}

Outputs run_build(const BuildRequest& request, Console& console, Report& report) {
  Outputs outputs;
  run_pipeline(request.venv, console, report, [&](Pipeline& pipeline) { outputs = build_image(request, pipeline); });
  return outputs;
}

std::size_t run_check(const BuildRequest& request, Console& console, Report& report) {
  std::size_t allowed = 0;
  run_pipeline(request.venv, console, report, [&](Pipeline& pipeline) {
    with_draft("checking", request, pipeline, [&](DraftedVenv venv) {
      look_for_edits(venv.environment, venv.draft.from_wheels, pipeline);
      allowed = require_no_errors(request, report.findings);
      imagebuild::plan_image(venv.draft, request.build.max_layers);
    });
  });
  return allowed;
}

imagebuild::PublishedImage run_rehearsal(const BuildRequest& request, Console& console, Report& report) {
  imagebuild::PublishedImage image;
  run_pipeline(request.venv, console, report, [&](Pipeline& pipeline) {
    with_draft("reading", request, pipeline, [&](DraftedVenv venv) {
      pipeline.status.begin("packing");
      image = imagebuild::publish(std::move(venv.draft), venv.environment, venv.interpreter,
                                  {{.store = explain::rehearsal_store()}}, request.build, pipeline.workspace);
    });
  });
  return image;
}

}  // namespace cswbuild::cli
