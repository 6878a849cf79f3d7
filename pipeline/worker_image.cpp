#include "pipeline/worker_image.h"

#include <fmt/core.h>

#include <utility>

#include "export/sif/base.h"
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
  } else {
    const auto location = registry::Location::parse(name);
    file = location.path;
    take_location(location, container);
  }
  if ((name == sif_prefix || (!file.empty() && !stat_path(file))) && !dry_run) {
    throw Error(Failure::usage, fmt::format("there is no image `{}`", name), "check the path");
  }
}

void use_new_sif(const BuildRequest& request, Observer& observer, Container& container) {
  const Outputs outputs = build(request, observer);
  const exports::Sif& sif = held(outputs.sif);
  container.image = sif.path;
  container.overlay = sif.overlay;
}

/// A base that takes no more partitions is run itself, under an overlay.
void foresee_sif(const fs::path& output, const fs::path& base, Container& container) {
  container.image = fs::current_path() / output;
  try {
    if (const auto sif = exports::SifBase::open(base); sif.table.is_signed() || sif.table.is_full()) {
      container.overlay = std::exchange(container.image, fs::absolute(base));
    }
  } catch (const Error&) {
    return;  // Judging the base is the build's job.
  }
}

void use_new_image(BuildRequest request, bool dry_run, Observer& observer, Container& container) {
  registry::Location& target = request.targets.front().location;
  target.tag = target.tag.empty() ? worker_name(request.venv) : target.tag;
  registry::Location image = target;
  if (!dry_run) {
    image.tag = held(build(request, observer).published).tag;  // No later build moves this one.
  }
  take_location(image, container);
}

std::string worker_name(const VenvRequest& venv) {
  return "venv-" + to_hex(sha256(venv.real_path.native())).substr(0, 16);
}

}  // namespace cswbuild::pipeline
