#include "pipeline/draft.h"

#include <fmt/core.h>

#include "additions/additions.h"
#include "base/host/layers.h"
#include "base/image/inspect.h"
#include "base/own_python.h"
#include "check/base_python.h"
#include "check/files.h"
#include "check/libraries.h"
#include "check/requirements.h"
#include "check/run_time.h"
#include "contents/select.h"
#include "contents/wheels/choice.h"
#include "export/dir/output.h"
#include "export/sif/base.h"
#include "export/sif/output.h"
#include "pipeline/inheritance.h"
#include "pipeline/rehearsal/rehearsal.h"
#include "registry/open.h"
#include "resolver/download.h"
#include "resolver/verify.h"
#include "support/finally.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

/// Starts what waits on a network, to run beside the scan. A path that is no venv must not wait for it to fail.
template <class Task>
auto beside_the_scan(const BuildRequest& request, Task task) {
  const bool is_venv = scanner::is_environment(request.venv.real_path);
  return std::async(is_venv ? std::launch::async | std::launch::deferred : std::launch::deferred, task,
                    std::cref(request));
}

/// Refuses an output that cannot be written, before any work is spent on it.
std::vector<imagebuild::Destination> connect_outputs(const BuildRequest& request) {
  if (request.exported) {
    attributed_to(request.exported->source, [&] {
      (request.exported->kind == Export::Kind::sif ? exports::check_sif
                                                   : exports::check_directory)(request.exported->path);
    });
  }
  std::vector<imagebuild::Destination> destinations;
  for (const Endpoint& target : request.targets) {
    imagebuild::Destination destination{.tags = request.tags,
                                        .is_registry = target.location.kind == registry::Location::Kind::registry};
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

/// Finds the edits that the installed RECORDs hide.
void verify(const BuildRequest& request, const DraftedVenv& drafted, Session& session) {
  session.observer.begin("verifying");
  Workspace& workspace = session.workspace;
  const scanner::Environment& environment = drafted.venv.environment;
  resolver::Downloader downloader(environment, drafted.interpreter, request.resolve, workspace.cache, workspace.memo);
  resolver::Verification verification = resolver::verify(environment, drafted.interpreter, held(session.survey.origins),
                                                         downloader, workspace.cache, workspace.memo, workspace.jobs);
  session.survey.hidden_edits = std::move(verification.hidden_edits);
  append(session.findings, std::move(verification.findings));
}

/// Waits for the indexes.
contents::WheelSupply supply_wheels(const BuildRequest& request, const DraftedVenv& drafted, Session& session) {
  session.insist_on_origins();
  session.observer.begin("fetching wheels");
  contents::WheelSupply supply{.resolution = held(session.survey.origins),
                               .require_wheels = request.resolve.require_published,
                               .verified_edits = session.survey.hidden_edits.value_or(scanner::Edits())};
  if (std::ranges::any_of(supply.resolution.packages, [](const auto& named) { return !named.second.files.empty(); })) {
    const auto downloader =
        std::make_shared<resolver::Downloader>(drafted.venv.environment, drafted.interpreter, request.resolve,
                                               session.workspace.cache, session.workspace.memo);
    supply.fetch = [downloader](const resolver::PublishedFile& file) { return downloader->fetch(file); };
  }
  return supply;
}

/// Contents that have been tried on the base.
struct TriedContents {
  contents::WheelChoice wheels;
  contents::Contents contents;
  std::vector<base::HostLayer> host_layers;
  additions::Request wanted;  ///< By the options, by the environment's activation and by inherited packages.
  additions::Added added;     ///< Its bundles are among the contents'.
  Findings faults;
};

/// Puts the additions that are `wanted` in the place of any that `bundles` has.
additions::Added add_from_outside(const additions::Request& wanted, const BuildRequest& request,
                                  const DraftedVenv& drafted, const std::vector<base::HostLayer>& host_layers,
                                  std::vector<contents::Bundle>& bundles, Workspace& workspace) {
  std::erase_if(bundles, [](const contents::Bundle& bundle) { return bundle.is_added(); });
  additions::Added added =
      additions::plan_additions(wanted,
                                {drafted.draft.base, host_layers, bundles, drafted.venv.environment,
                                 drafted.interpreter, request.allowed_secrets},
                                workspace.memo, workspace.jobs);
  append(bundles, std::move(added.bundles));
  return added;
}

check::LibraryVerdict try_libraries(const std::vector<contents::Bundle>& bundles, const DraftedVenv& drafted,
                                    const check::Exercised& exercised, Workspace& workspace) {
  return check::check_libraries(bundles, drafted.draft.base, drafted.venv.environment, drafted.venv.exclusions,
                                drafted.interpreter, exercised, workspace);
}

TriedContents try_contents(contents::WheelChoice wheels, const BuildRequest& request, const DraftedVenv& drafted,
                           Workspace& workspace) {
  const auto& [venv, interpreter, destinations, draft] = drafted;
  TriedContents tried{std::move(wheels)};
  tried.contents = contents::select_contents(
      venv.environment, base::python_or_placeholder(draft.base.facts, interpreter.target.python), workspace.memo,
      workspace.jobs, tried.wheels.installs, request.allowed_secrets);
  if (!draft.base.image) {
    tried.host_layers = base::host_base_layers(interpreter, base::probe_built_in_paths(interpreter, workspace.memo),
                                               tried.contents, workspace.memo, workspace.jobs);
  }
  tried.wanted = request.additions;
  const auto base_variables = draft.base.image ? draft.base.image->config.environment : std::vector<std::string>();
  tried.wanted.variables.merge(contents::read_activation(venv.environment, workspace.memo, base_variables).variables);
  const auto add_and_try = [&] {
    tried.added =
        add_from_outside(tried.wanted, request, drafted, tried.host_layers, tried.contents.bundles, workspace);
    return try_libraries(tried.contents.bundles, drafted, {}, workspace);
  };
  check::LibraryVerdict libraries = add_and_try();
  if (!libraries.wanted_by_inherited.empty()) {
    tried.wanted.libraries.merge(libraries.wanted_by_inherited);
    libraries = add_and_try();
  }
  tried.faults = std::move(libraries.findings);
  return tried;
}

/// The venv's files, with published wheels in the place of all that have one or of those that cannot run on the base.
TriedContents choose_contents(const BuildRequest& request, const DraftedVenv& drafted, Session& session) {
  const scanner::Environment& environment = drafted.venv.environment;
  const pyspec::Target& own = drafted.interpreter.target;
  const base::Base& base = drafted.draft.base;
  Workspace& workspace = session.workspace;
  const auto try_with = [&](contents::WheelChoice wheels) {
    return try_contents(std::move(wheels), request, drafted, workspace);
  };
  // With another Python or machine, the wheels would be another venv's, and the bytecode still this one's.
  const pyspec::Target& target = check::check_base_python(base, own).empty() ? base.facts.target : own;
  if (request.source == contents::Source::wheels) {
    return try_with(
        contents::choose_all_wheels(environment, target, supply_wheels(request, drafted, session), workspace));
  }
  TriedContents installed = try_with({});
  if (request.source == contents::Source::automatic &&
      std::ranges::count(installed.faults, Level::error, &Finding::level) > 0) {
    installed.wheels = contents::choose_swaps(installed.faults, environment, target,
                                              supply_wheels(request, drafted, session), workspace);
  }
  while (!installed.wheels.installs.empty()) {
    TriedContents swapped = try_with(std::move(installed.wheels));
    if (!contents::undo_failed_swaps(swapped.wheels, swapped.faults)) {
      append(swapped.wheels.findings, contents::describe_swaps(swapped.wheels.installs, installed.faults));
      return swapped;
    }
    installed.wheels = std::move(swapped.wheels);
  }
  return installed;
}

Finding describe_needed(const std::vector<contents::Addition>& before, const std::vector<contents::Addition>& after) {
  std::vector<std::string> names;
  for (const contents::Addition& addition : after) {
    if (std::ranges::count(before, addition.name, &contents::Addition::name) == 0) {
      names.push_back(addition.name);
    }
  }
  std::ranges::stable_partition(names, [](const std::string& name) { return !name.ends_with(".so"); });
  return {.code = Code::added,
          .message = fmt::format("`--add-needed` ships {}", names.empty() ? "nothing" : quoted_list(names, 12)),
          .hint = "`cswbuild inspect` lists an image's additions"};
}

/// Adds what the user's code needs if it is asked to, and judges the libraries again by what that loaded.
void heed(const Rehearsal& rehearsal, const BuildRequest& request, DraftedVenv& drafted, TriedContents& tried,
          Session& session) {
  imagebuild::Draft& draft = drafted.draft;
  check::LibraryVerdict libraries = try_libraries(draft.bundles, drafted, rehearsal.exercised(), session.workspace);
  if (held(request.rehearsal).add_needed) {
    additions::Request more = tried.wanted;
    more.libraries.merge(libraries.wanted);
    rehearsal.add_needed(more);
    tried.added = add_from_outside(more, request, drafted, draft.host_layers, draft.bundles, session.workspace);
    tried.added.findings.push_back(describe_needed(draft.additions, tried.added.additions));
    draft.additions = std::move(tried.added.additions);
    draft.base.facts.folders.merge(tried.added.folders);
    libraries = try_libraries(draft.bundles, drafted, rehearsal.exercised(), session.workspace);
  }
  tried.faults = std::move(libraries.findings);
  std::erase_if(tried.wheels.findings, [&](const Finding& finding) {
    const auto is_its_error = [&](const Finding& fault) {
      return fault.level == Level::error && fault.package == finding.package;
    };
    return finding.code == Code::not_swapped && std::ranges::none_of(tried.faults, is_its_error);
  });
}

void check_draft(const DraftedVenv& drafted, TriedContents& tried, Session& session) {
  const auto& [venv, interpreter, destinations, draft] = drafted;
  append(session.findings, std::move(tried.contents.findings));
  append(session.findings, check::check_left_out(tried.contents.left_out, draft.additions));
  append(session.findings, std::move(tried.added.findings));
  append(session.findings, check::check_base_python(draft.base, interpreter.target));
  append(session.findings, std::move(tried.faults));
  append(session.findings, std::move(tried.wheels.findings));
  append(session.findings, check::check_links(venv.environment, draft.bundles));
  append(session.findings,
         check::check_requirements(venv.environment, venv.exclusions, venv.outside, interpreter, draft.base.facts));
  base::ImageFiles image(draft.base, draft.host_layers, draft.bundles);
  append(session.findings, check::check_scripts(draft.bundles, image, session.workspace.memo));
  append(session.findings, check::check_venv_paths(venv.environment, draft.bundles, session.workspace));
  append(session.findings, check::check_activation(venv.environment, draft.additions, session.workspace.memo));
  append(session.findings, check::check_activation(contents::read_activation(venv.environment, session.workspace.memo),
                                                   venv.environment, draft.additions));
}

/// The venv, what it inherits, its interpreter, the base and the destinations.
DraftedVenv survey_ground(std::string_view verb, const BuildRequest& request, Session& session) {
  Observer& observer = session.observer;
  Workspace& workspace = session.workspace;
  auto destinations = beside_the_scan(request, connect_outputs);
  auto base_image = beside_the_scan(request, open_base);

  Selection& venv = session.survey.venv.emplace(select_venv(request.venv, request.excluded, workspace, observer));
  scanner::Environment& environment = venv.environment;
  DraftedVenv drafted{venv};
  if (!verb.empty()) {
    observer.say(fmt::format("{} `{}`: Python {}, {}", verb, environment.root.native(), environment.python.text(),
                             count_of(environment.distributions.size(), "package")));
  }
  finally(
      [&] {
        observer.begin("probing the interpreter");
        drafted.interpreter = scanner::probe_interpreter(environment, workspace.memo);
        observer.begin("connecting");
        drafted.destinations = destinations.get();
        observer.begin("reading the base");
        base::Base& base = drafted.draft.base =
            inspect_base(request.sif_base, base_image.get(), drafted.interpreter, workspace);
        base::adopt_own_python(environment, drafted.interpreter, base);
        inherit(request, drafted.interpreter, base.facts, venv, workspace);
        append(session.findings, find_unknown_exclusions(request.excluded, venv));
      },
      [&] { append(session.findings, environment.findings); });
  return drafted;
}

void start_checking_origins(const BuildRequest& request, const DraftedVenv& drafted, Session& session) {
  resolver::ResolveOptions asking = request.resolve;
  asking.answers_needed = request.verify || request.source == contents::Source::wheels;
  session.start_finding_origins(asking, drafted.interpreter, drafted.draft.base.facts.target);
  if (request.verify || request.resolve.require_published) {
    session.await_origins();
  }
  if (request.verify) {
    verify(request, drafted, session);
  }
}

void take_contents(TriedContents& tried, imagebuild::Draft& draft, Survey& survey) {
  for (const auto& [name, install] : tried.wheels.installs) {
    draft.from_wheels.push_back(name);
  }
  survey.from_wheels = draft.from_wheels;
  draft.withheld = std::move(tried.contents.withheld);
  draft.host_layers = std::move(tried.host_layers);
  draft.bundles = std::move(tried.contents.bundles);
  draft.additions = std::move(tried.added.additions);
  draft.base.facts.folders.merge(tried.added.folders);
}

/// Nothing if the rehearsal imports outside packages that `request` is then given to inherit.
std::optional<DraftedVenv> try_draft(std::string_view verb, BuildRequest& request, Session& session) {
  Workspace& workspace = session.workspace;
  DraftedVenv drafted = survey_ground(verb, request, session);
  imagebuild::Draft& draft = drafted.draft;
  scanner::Environment& environment = held(session.survey.venv).environment;
  const contents::GpuCompilers compilers = contents::find_gpu_compilers(environment);
  if (request.cpu_only) {
    environment = contents::without_gpu_compilers(std::move(environment), compilers);
  }
  start_checking_origins(request, drafted, session);

  session.observer.begin("planning the image");
  TriedContents tried = choose_contents(request, drafted, session);
  take_contents(tried, draft, session.survey);
  std::optional<Rehearsal> rehearsal;
  if (request.rehearsal) {
    rehearsal.emplace(request, drafted, session);
    if (request.inherited.contains("needed") && rehearsal->add_outside_packages(request.inherited)) {
      return std::nullopt;
    }
    heed(*rehearsal, request, drafted, tried, session);
  }
  const contents::Slimming slimming =
      contents::plan_slimming(environment, compilers, draft.bundles, workspace.memo, workspace.jobs);
  if (request.cpu_only) {
    draft.bundles = contents::slimmed(std::move(draft.bundles), slimming, environment, workspace.memo);
    draft.slimming = slimming;
  }
  append(session.findings, contents::describe_slimming(slimming, request.cpu_only));
  if (rehearsal) {
    append(tried.faults, rehearsal->conclude(check::check_base_python(draft.base, drafted.interpreter.target).empty()));
  }
  check_draft(drafted, tried, session);
  return drafted;
}

}  // namespace

DraftedVenv draft_venv(std::string_view verb, const BuildRequest& request, Session& session) {
  const Findings earlier = session.findings;
  for (BuildRequest growing = request;; verb = {}) {
    if (auto drafted = try_draft(verb, growing, session)) {
      return *std::move(drafted);
    }
    session.await_origins();
    session.survey = {};
    session.findings = earlier;
    growing.venv.was_guessed = false;
  }
}

void require_no_errors(const BuildRequest& request, Findings& findings) {
  if (const std::size_t errors = apply_allowances(request.allowed, findings); errors > 0) {
    throw Error(
        Failure::checks,
        fmt::format("the checks found {}{}", count_of(errors, "error"),
                    request.targets.empty() && !request.exported ? "" : ", so nothing was published"),
        "this venv would not work on the workers: follow the hint of each error, or accept it with `--allow CODE`");
  }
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

base::Base inspect_base(const std::optional<fs::path>& sif, std::optional<registry::Image> image,
                        const scanner::Interpreter& interpreter, Workspace& workspace) {
  if (sif) {
    return exports::read_sif_base(*sif, interpreter.target, workspace.cache);
  }
  if (image && !check::is_for_linux(image->config)) {
    return {std::move(image), {.target = interpreter.target}};
  }
  return image
             ? base::inspect_base(*image, interpreter.target.python, workspace.cache, interpreter.target.free_threaded)
             : base::Base{.facts = base::host_base_facts(interpreter, workspace.memo)};
}

}  // namespace cswbuild::pipeline
