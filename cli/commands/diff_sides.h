#pragma once

#include <array>
#include <functional>

#include "cli/commands/commands.h"
#include "imagebuild/publish.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace cswbuild::cli {

/// One operand of `diff`.
struct DiffSide {
  imagebuild::PublishedImage summary;          ///< Of an image or a snapshot.
  std::optional<pipeline::BuildRequest> venv;  ///< Of a venv: the build that it stands for.
};

inline bool is_snapshot(const imagebuild::PublishedImage& side) { return side.layers.empty(); }

/// Reads no venv, so that a mistyped name is found at once.
std::array<DiffSide, 2> read_sides(const Call& call);

/// Runs work on a venv. What would stop its build is only a warning here, since a venv that has stopped working is the
/// one to compare. Lesser findings are not shown.
void without_stopping(const Call& call, const std::vector<pipeline::Allowance>& allowed, std::string_view venv,
                      const std::function<void(pipeline::Observer&)>& work);

/// `diff --patch`.
void print_patch(const Call& call);

}  // namespace cswbuild::cli
