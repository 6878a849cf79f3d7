#include "pipeline/worker_image.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>

#include "export/sif/base.h"
#include "history/shelf.h"
#include "registry/copy.h"
#include "registry/open.h"
#include "support/held.h"
#include "support/http/url.h"
#include "support/sha256.h"
#include "support/text/encoding.h"

namespace cswbuild::pipeline {
namespace {

using worker::Container;

void take_location(registry::Location location, Container& container) {
  using Kind = registry::Location::Kind;
  if (location.kind == Kind::registry) {
    container.image = (runs_on_podman(container) ? "" : "docker://") + location.text();
    container.verify_tls = container.verify_tls && !Url::parse("https://" + location.host).is_loopback();
    return;
  }
  container.verify_tls = true;
  location.path = fs::absolute(location.path);
  if (location.kind == Kind::layout && runs_on_podman(container)) {
    container.layout = location.path;
    container.image = location.tag;
  } else if (!runs_on_podman(container) && !location.tag.empty()) {
    throw Error(
        Failure::usage,
        fmt::format("Apptainer and Singularity would read the tag of `{}` as part of its path", location.text()),
        "name an image in a registry or a `sif:FILE`, or use `--runtime podman`");
  } else {
    container.image = location.text();
  }
}

Outputs build_for_command(const BuildRequest& request, Observer& observer) {
  Session session(request.venv, observer);
  DraftedVenv drafted = draft_venv("building", request, session);
  require_no_errors(request, session.findings);
  Outputs outputs = write_outputs(request, std::move(drafted), session);
  session.logbook.note_job(outputs.known_as, fs::current_path());
  return outputs;
}

}  // namespace

void use_named_image(const std::string& name, bool dry_run, Container& container) {
  constexpr std::string_view sif_prefix = "sif:";
  fs::path file;
  if (name.starts_with(sif_prefix)) {
    if (runs_on_podman(container)) {
      throw Error(Failure::usage, "podman does not run a SIF", "give `--runtime apptainer`, or name an OCI image");
    }
    file = name.substr(sif_prefix.size());
    container.image = fs::current_path() / file;
    container.overlay_mark = exports::overlay_mark_of(file);
  } else {
    const auto location = registry::Location::parse(name);
    file = location.path;
    take_location(location, container);
  }
  if ((name == sif_prefix || (!file.empty() && !stat_path(file))) && !dry_run) {
    throw Error(Failure::usage, fmt::format("there is no image `{}`", name), "check the path");
  }
}

std::string name_in_history(const Endpoint& image) {
  const registry::Location& location = image.location;
  if (location.digest) {
    return history::image_name(location, *location.digest);
  }
  try {
    registry::StoreOptions options = image.options;
    options.retries = 0;
    const auto source = registry::CopySource::read(registry::open_store(location, options), location);
    return history::image_name(location, source.tree.root.digest());
  } catch (const Error&) {
    return location.text();  // The runtime may reach what this machine cannot.
  }
}

void note_named_image(const std::string& known_as, const std::optional<fs::path>& history, Findings& findings) {
  Logbook logbook(history, findings);
  logbook.claim(known_as);
  logbook.note_job(known_as, fs::current_path());
}

std::string use_new_sif(const BuildRequest& request, Observer& observer, Container& container) {
  const Outputs outputs = build_for_command(request, observer);
  const exports::Sif& sif = held(outputs.sif);
  container.image = sif.path;
  container.overlay = sif.overlay;
  if (sif.needs_overlay) {
    container.overlay_mark = exports::overlay_mark;
  }
  return outputs.known_as;
}

/// A base that takes no more partitions is run itself, under an overlay.
void foresee_sif(const BuildRequest& request, const fs::path& output, Container& container) {
  container.image = fs::current_path() / output;
  if (!request.sif_base || request.flatten) {
    return;
  }
  container.overlay_mark = exports::overlay_mark;
  try {
    if (!exports::SifBase::open(*request.sif_base).takes_a_partition()) {
      container.overlay = std::exchange(container.image, *request.sif_base);
    }
  } catch (const Error&) {
    return;  // Judging the base is the build's job.
  }
}

std::string use_new_image(BuildRequest request, bool dry_run, Observer& observer, Container& container) {
  registry::Location& target = request.targets.front().location;
  target.tag = target.tag.empty() ? worker_name(request) : target.tag;
  registry::Location image = target;
  Outputs outputs;
  if (!dry_run) {
    outputs = build_for_command(request, observer);
    image.tag = held(outputs.published).tag;  // No later build moves this one.
  }
  take_location(image, container);
  return outputs.known_as;
}

std::string worker_name(const BuildRequest& request) {
  std::string choices = request.venv.real_path;
  if (request.sif_base) {
    choices += fmt::format("\n{} {}", request.flatten ? "flat" : "overlay", request.sif_base->native());
  } else if (request.base) {
    registry::Location base = request.base->location;
    base.path = base.path.empty() ? base.path : fs::absolute(base.path);
    choices += "\nbase " + base.text();
  }
  for (const std::string& name : std::set(request.excluded.begin(), request.excluded.end())) {
    choices += "\nexclude " + name;
  }
  if (request.source != contents::Source::automatic) {
    choices += request.source == contents::Source::wheels ? "\nwheels" : "\nvenv";
  }
  choices += request.cpu_only ? "\ncpu-only" : "";
  choices += request.inherited.empty() ? "" : fmt::format("\ninherit {}", request.inherited);
  const additions::Request& added = request.additions;
  if (const std::string listed =
          fmt::format("{}{}{}{}{}", added.programs, added.libraries, added.files, added.code, added.variables);
      listed != "{}{}{}{}{}" || request.rehearsal) {
    choices += "\nadditions " + listed;
  }
  return "venv-" + to_hex(sha256(choices)).substr(0, 16);
}

}  // namespace cswbuild::pipeline
