#include "pipeline/worker_image.h"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <set>
#include <utility>

#include "export/sif/base.h"
#include "pipeline/existing_image.h"
#include "support/fs/folder.h"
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

Outputs build_for_command(const BuildRequest& request, const std::optional<fs::path>& sif_folder, Session& session) {
  Decision decision = decide(read_inputs("building", request, session), request, session);
  require_no_errors(request, session.findings);
  return write_outputs(request, std::move(decision), session, sif_folder);
}

/// A SIF that the user named is replaced by the next build to that name, so a job that waits gets a second name for it.
registry::Location hold_sif(const fs::path& file, const CommandRun& run, Logbook& logbook) {
  const fs::path real = real_location(file);
  const bool can_pin = run.may_wait && ::access(real.parent_path().c_str(), W_OK) == 0;
  return take_existing_sif((can_pin ? pin_sif(real) : std::nullopt).value_or(real), logbook);
}

}  // namespace

void use_named_image(const registry::Location& image, bool dry_run, Container& container) {
  if (image.kind != registry::Location::Kind::sif) {
    take_location(image, container);
  } else if (runs_on_podman(container)) {
    throw Error(Failure::usage, "podman does not run a SIF", "give `--runtime apptainer`, or name an OCI image");
  } else {
    container.image = fs::current_path() / image.path;
    container.overlay_mark = exports::overlay_mark_of(image.path);
  }
  if (!image.path.empty() && !stat_path(image.path) && !dry_run) {
    throw Error(Failure::usage, fmt::format("there is no image `{}`", image.text()), "check the path");
  }
}

registry::Location hold_named_image(const Endpoint& image, const CommandRun& run, Container& container,
                                    Findings& findings) {
  Logbook logbook(run.history_folder, findings);
  registry::Location name = image.location;
  if (name.kind == registry::Location::Kind::sif) {
    name = hold_sif(name.path, run, logbook);
  } else {
    try {
      Endpoint impatient = image;
      impatient.options.retries = 0;
      name = take_existing_image(impatient, logbook);
    } catch (const Error& error) {
      // The runtime may reach what this machine cannot, and have a login that cswbuild lacks.
      if (error.code() == Code::blob_missing) {
        throw;
      }
    }
  }
  if (run.may_wait && !name.is_archive() &&
      (name.kind != registry::Location::Kind::layout || runs_on_podman(container))) {
    use_named_image(name, false, container);
  }
  logbook.note_job(name, fs::current_path(), ::getpid());
  return name;
}

registry::Location use_new_sif(const BuildRequest& request, const std::optional<fs::path>& sif_folder,
                               const CommandRun& run, Observer& observer, Container& container) {
  Session session(request.venv, observer);
  const Outputs outputs = build_for_command(request, sif_folder, session);
  const exports::Sif& sif = held(outputs.sif);
  registry::Location name = outputs.known_as;
  if (sif_folder) {
    const fs::path link = latest_sif_link(request, *sif_folder);
    make_directories(link.parent_path());
    replace_symlink(link, name.path.lexically_relative(link.parent_path()));
  } else {
    name = hold_sif(name.path, run, session.logbook);
  }
  container.image = sif.overlay ? sif.path : name.path.native();
  container.overlay = sif.overlay ? std::optional(name.path) : std::nullopt;
  if (sif.needs_overlay) {
    container.overlay_mark = exports::overlay_mark;
  }
  session.logbook.note_job(name, fs::current_path(), ::getpid());
  return name;
}

fs::path latest_sif_link(const BuildRequest& request, const fs::path& sif_folder) {
  return sif_folder / "latest" / (worker_name(request) + ".sif");
}

/// A base that takes no more partitions is run itself, under an overlay.
void name_unbuilt_sif(const BuildRequest& request, const fs::path& output, Container& container) {
  container.image = fs::current_path() / output;
  const auto base = request.sif_base();
  if (!base || request.flatten) {
    return;
  }
  container.overlay_mark = exports::overlay_mark;
  try {
    if (!exports::SifBase::open(*base).takes_a_partition()) {
      container.overlay = std::exchange(container.image, *base);
    }
  } catch (const Error&) {
    return;  // Judging the base is the build's job.
  }
}

std::optional<registry::Location> use_new_image(BuildRequest request, bool dry_run, Observer& observer,
                                                Container& container) {
  registry::Location& target = request.targets.front().location;
  target.tag = target.tag.empty() ? worker_name(request) : target.tag;
  if (dry_run) {
    take_location(target, container);
    return std::nullopt;
  }
  Session session(request.venv, observer);
  const Outputs outputs = build_for_command(request, std::nullopt, session);
  registry::Location image = target;
  image.tag = held(outputs.published).tag;  // No later build moves this one.
  take_location(image, container);
  session.logbook.note_job(outputs.known_as, fs::current_path(), ::getpid());
  return outputs.known_as;
}

std::string worker_name(const BuildRequest& request) {
  std::string choices = request.venv.real_path;
  if (const auto sif = request.sif_base()) {
    choices += fmt::format("\n{} {}", request.flatten ? "flat" : "overlay", sif->native());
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
