#include "cli/commands/worker_image.h"

#include <fmt/core.h>

#include <utility>

#include "cli/pipeline/pipeline.h"
#include "export/sif/base.h"
#include "support/http/url.h"
#include "support/sha256.h"
#include "support/text/encoding.h"

namespace cswbuild::cli {
namespace {

using worker::Container;

constexpr std::string_view sif_prefix = "sif:";

bool runs_on_podman(const Container& container) { return container.runtime.kind == worker::Runtime::Kind::podman; }

void take_location(registry::Location location, const Settings& settings, Container& container) {
  using Kind = registry::Location::Kind;
  if (location.kind == Kind::registry) {
    container.image = (runs_on_podman(container) ? "" : "docker://") + location.text();
    container.verify_tls = !settings.enabled("no-tls-verify") && !settings.enabled("plain-http") &&
                           !Url::parse("https://" + location.host).is_loopback();
    return;
  }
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

void take_named_image(const std::string& name, const Settings& settings, Container& container) {
  fs::path file;
  if (name.starts_with(sif_prefix)) {
    if (runs_on_podman(container)) {
      throw Error(Failure::usage, "podman does not run a SIF", "give `--runtime apptainer`, or name an OCI image");
    }
    file = name.substr(sif_prefix.size());
    container.image = fs::current_path() / file;
  } else {
    const auto location = registry::Location::parse(name);
    file = location.path;
    take_location(location, settings, container);
  }
  if ((name == sif_prefix || (!file.empty() && !stat_path(file))) && !settings.enabled("dry-run")) {
    throw Error(Failure::usage, fmt::format("there is no image `{}`", name), "check the path");
  }
}

/// The same for every build of one venv.
std::string worker_name(const Settings& settings) {
  return "venv-" + to_hex(sha256(venv_request(settings).real_path.native())).substr(0, 16);
}

/// A site's `registry` and `output` are meant for its jobs, so they give way to what the runtime needs.
Settings with_output_for(const Container& container, Settings settings) {
  const std::string output = settings.text("output").value_or("");
  if (!output.starts_with(runs_on_podman(container) ? "oci:" : sif_prefix)) {
    if (settings.is_flag("output")) {
      throw Error(Failure::usage, fmt::format("`{}` does not run `{}`", container.runtime.program, output),
                  "write `--output sif:FILE` for Apptainer and Singularity, and `--output oci:DIR` for Podman");
    }
    settings = settings.without("output");
  }
  if (settings.is_flag("registry") && !runs_on_podman(container)) {
    throw Error(Failure::usage, fmt::format("`{}` runs a SIF, which goes to no registry", container.runtime.program),
                "leave out `--registry`, or name a pushed image with `--image`");
  }
  return settings.is_flag("registry") ? settings : settings.as_if_flag("output");
}

/// Names what a build would write. A base that takes no more partitions is run itself, under an overlay.
void foresee_sif(const Settings& settings, Container& container) {
  container.image = fs::current_path() / settings.text("output")->substr(sif_prefix.size());
  const std::string base = settings.text("base").value_or("");
  if (base.starts_with(sif_prefix) && stat_path(base.substr(sif_prefix.size()))) {
    const fs::path file = fs::absolute(base.substr(sif_prefix.size()));
    try {
      if (const auto sif = exports::SifBase::open(file); sif.table.is_signed() || sif.table.is_full()) {
        container.overlay = std::exchange(container.image, file);
      }
    } catch (const Error&) {
      return;  // Judging the base is the build's job.
    }
  }
}

void ready_sif(Settings settings, const cluster::AdminDefaults& site, const Call& call, Container& container) {
  if (const auto image = site.text("SINGULARITY_IMAGE"); image && settings.is_default("base")) {
    settings = settings.with("base", fmt::format("{}{}", sif_prefix, *image), "the site's `SINGULARITY_IMAGE`");
  }
  if (!settings.text("output")) {
    const fs::path folder = default_layout().path.parent_path() / "sif";
    const fs::path file = folder / (worker_name(settings) + ".sif");
    if (!settings.enabled("dry-run")) {
      make_directories(folder);
    }
    settings = settings.with("output", fmt::format("{}{}", sif_prefix, file.native()), "");
  }
  if (settings.enabled("dry-run")) {
    foresee_sif(settings, container);
    return;
  }
  const Outputs outputs = run_build(build_request(settings), call.console, call.report);
  container.image = outputs.sif->path;
  container.overlay = outputs.sif->overlay;
}

void ready_oci_image(const Settings& settings, const Call& call, Container& container) {
  BuildRequest request = build_request(settings);
  registry::Location& target = request.targets.front().location;
  target.tag = target.tag.empty() ? worker_name(settings) : target.tag;
  registry::Location image = target;
  if (!settings.enabled("dry-run")) {
    image.tag = run_build(request, call.console, call.report).published->tag;  // No later build moves this one.
  }
  take_location(image, settings, container);
}

}  // namespace

void ready_worker_image(const Call& call, const cluster::AdminDefaults& site, Container& container) {
  const Settings& settings = call.settings;
  if (const auto image = settings.text("image")) {
    attributed_to(settings.source("image"), [&] { take_named_image(*image, settings, container); });
  } else if (runs_on_podman(container)) {
    ready_oci_image(with_output_for(container, settings), call, container);
  } else {
    ready_sif(with_output_for(container, settings), site, call, container);
  }
}

}  // namespace cswbuild::cli
