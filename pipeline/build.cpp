#include "pipeline/build.h"

#include <fmt/core.h>

#include <algorithm>

#include "contents/scaffolding.h"
#include "explain/null_store.h"
#include "export/dir/output.h"
#include "imagebuild/take_inventory.h"
#include "pipeline/cluster_memory.h"
#include "support/held.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

/// The site folders of the Python that the venv was made from. If that Python is gone, the rest is still listed.
std::vector<fs::path> parents_site_folders(const scanner::Environment& environment, Session& session) {
  try {
    return environment.system_site_packages
               ? scanner::probe_interpreter(environment, session.workspace.memo).system_site_folders
               : std::vector<fs::path>();
  } catch (const Error& error) {
    session.findings.push_back({.code = Code::system_site_packages,
                                .message = fmt::format("the system site packages are not listed: {}", error.what()),
                                .hint = error.hint()});
    return {};
  }
}

/// A job mounts a snapshot's added files at their places, but the options that a build prints cannot say that. What
/// comes from the home folder needs no mount, since a worker finds it under `~`.
Findings check_without_mounts(const imagebuild::Draft& draft) {
  std::vector<std::string> places;
  for (const contents::Addition& addition : draft.additions) {
    const auto needs_mount = [](const Entry& entry) {
      return contents::without_prefix(entry.path).empty() && entry.kind == FileKind::regular;
    };
    // The loader finds any other library by its name.
    const bool is_plug_in = addition.kind == contents::Addition::Kind::library && addition.value.ends_with(".so") &&
                            !addition.name.starts_with("lib");
    if (is_plug_in ||
        (addition.kind == contents::Addition::Kind::file && std::ranges::any_of(addition.entries, needs_mount))) {
      places.push_back(addition.value);
    }
  }
  if (places.empty()) {
    return {};
  }
  return {{.code = Code::not_in_snapshot,
           .message = fmt::format("the printed options cannot make the workers see {}", quoted_list(places)),
           .hint = "let a job build the snapshot, which then mounts such files; or give `--allow not-in-snapshot`, and "
                   "name the snapshot to a job in `CSWBUILD_IMAGE`"}};
}

/// The command that shows a hand edit against the published wheel. Empty if an index cannot have the package.
std::string command_to_show_edit(const scanner::Distribution& package, const std::string& edited,
                                 const scanner::Environment& environment) {
  if (package.conda || package.direct_url) {
    return {};
  }
  const std::string copy = "published-" + package.name;
  const std::string in_venv = join_path(parent_of(package.info_path), edited);
  return fmt::format("{} && {}",
                     shell_line({"pip", "install", "-q", "--no-deps", "--target", copy,
                                 package.name + "==" + package.metadata.version}),
                     shell_line({"diff", "-u", join_path(copy, edited.starts_with("../") ? in_venv : edited),
                                 environment.host_path(in_venv)}));
}

void say_how_to_see_edits(const scanner::Environment& environment, Session& session) {
  for (Finding& finding : session.findings) {
    const auto package = std::ranges::find(environment.distributions, finding.package, &scanner::Distribution::name);
    if (finding.code == Code::modified_files && package != environment.distributions.end()) {
      const std::vector<std::string>& edited = held(session.packages.edits).at(finding.package);
      if (const std::string command = command_to_show_edit(*package, edited.front(), environment); !command.empty()) {
        finding.hint = fmt::format("to see {} against the published wheel, run `{}`",
                                   edited.size() == 1 ? "the edit" : "the first edit", command);
      }
    }
  }
}

/// Where jobs get snapshots, and their workers have reported, a check that names nothing else is for those workers.
BuildRequest for_reported_workers(BuildRequest request) {
  if (const auto output = request.workers.is_left_to_jobs ? output_of_reported_snapshot(request) : std::nullopt) {
    try {
      exports::check_directory(*output);
      request.exported = Endpoint{registry::Location::of_snapshot(*output)};
    } catch (const Error&) {
      return request;  // The next job will find another folder.
    }
  }
  return request;
}

}  // namespace

Outputs build(const BuildRequest& request, Observer& observer) {
  Session session(request.venv, observer);
  check_output_early(request, session);
  Inputs inputs = read_inputs("building", request, session);
  Decision decision = decide(std::move(inputs), request, session);
  if (request.makes_only_a_snapshot()) {
    session.report(check_without_mounts(decision.drafted.draft));
  }
  require_no_errors(request, session.findings);
  return write_outputs(request, std::move(decision), session);
}

std::size_t check_venv(const BuildRequest& wanted, Observer& observer) {
  const BuildRequest request = for_reported_workers(wanted);
  Session session(request.venv, observer);
  Drafted drafted = decide(read_inputs("checking", request, session), request, session).drafted;
  report_shipped_edits(drafted.draft, drafted.environment(), session);
  const auto errors = std::ranges::count(session.findings, Level::error, &Finding::level);
  require_no_errors(request, session.findings);
  imagebuild::plan_image(drafted.draft, {}, request.build.max_layers);  // It fails if the base has too many layers.
  return errors;
}

imagebuild::PublishedImage dry_run_build(const BuildRequest& request, Observer& observer) {
  Session session(request.venv, observer);
  Drafted drafted = decide(read_inputs("reading", request, session), request, session).drafted;
  if (request.makes_only_a_snapshot()) {
    return {.inventory = imagebuild::take_inventory(drafted.draft, drafted.environment(), drafted.interpreter.target,
                                                    session.workspace)};
  }
  observer.begin("packing");
  return imagebuild::publish(std::move(drafted.draft), drafted.environment(), drafted.interpreter,
                             {.destinations = {{.store = explain::null_store()}}}, request.build, session.workspace);
}

VenvListing list_venv(const VenvRequest& request, const std::vector<std::string>& excluded, Observer& observer) {
  Session session(request, observer);
  const auto scan = std::make_shared<const scanner::Environment>(scan_whole_venv(request, session.workspace, observer));
  const Selection selection =
      select_for_listing(scan, excluded, parents_site_folders(*scan, session), session.workspace.memo);
  const scanner::Environment& environment = *selection.environment;
  session.packages.environment = selection.environment;
  session.report(find_unknown_exclusions(excluded, selection));
  session.report(selection.findings);
  report_shipped_edits({}, environment, session);
  say_how_to_see_edits(environment, session);
  VenvListing listing{.outside = selection.outside};
  for (const std::size_t index : environment.unowned) {
    const std::string& path = listing.unowned.all.emplace_back(environment.files[index].path);
    const auto is_its_source = [&](const scanner::Distribution& package) {
      return package.editable() && relative_to(path, contents::editable_folder(package.name));
    };
    if (!contents::is_host_scaffolding(environment, path) &&
        std::ranges::none_of(environment.distributions, is_its_source)) {
      listing.unowned.added.push_back(path);
    }
  }
  return listing;
}

}  // namespace cswbuild::pipeline
