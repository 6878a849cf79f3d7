#pragma once

#include "contents/editable/source_walk.h"
#include "imagebuild/delivery.h"
#include "pipeline/session.h"

namespace cswbuild::pipeline {

/// What a build starts from. No later step changes it.
struct Inputs {
  SharedEnvironment scan;
  scanner::Interpreter interpreter;
  base::Base base;
  std::vector<imagebuild::Destination> destinations;  ///< One for each of the request's targets, connected.
  std::optional<std::string> workers_home;            ///< What `~` is on the workers, once one has reported it.
  contents::SourceLister list_source = contents::list_source;
};

/// Scans the venv, unless the request's job has done so. Meanwhile it fetches the base's manifest and connects to the
/// outputs, so that one which cannot be written fails before any work is spent on it. `verb`, such as "building", tells
/// the user what this is for. A job gives none, since it prints as little as it can.
Inputs read_inputs(std::string_view verb, const BuildRequest& request, Session& session);

/// For a build that fails before it has chosen its packages. What is wrong with the venv may well be the cause.
void report_own_packages(const SharedEnvironment& scan, const BuildRequest& request, Session& session);

/// The request's base, whether that is an image, a SIF or `host`.
base::Base read_base(const BuildRequest& request, const scanner::Interpreter& interpreter, Workspace& workspace);

/// What an image has that matters to a venv on top of it.
base::Base inspect_image(registry::Image image, const scanner::Interpreter& interpreter, Workspace& workspace);

}  // namespace cswbuild::pipeline
