#pragma once

#include "contents/activation.h"
#include "contents/wheels/install.h"
#include "imagebuild/draft.h"
#include "pipeline/inputs.h"

namespace cswbuild::pipeline {

/// What is to ship, as plain data.
struct Choices {
  std::shared_ptr<const Selection> packages;
  contents::WheelInstalls wheels;  ///< The published wheels that ship in place of installed packages.
  additions::Request additions;    ///< What ships from outside the venv.
  contents::AllowedSecrets allowed_secrets;
};

/// A draft, with what the checks need to know about how it came to be.
struct Drafted {
  std::shared_ptr<const Selection> packages;  ///< Keeps alive the environment that the draft's entries refer to.
  scanner::Interpreter interpreter;
  imagebuild::Draft draft;
  contents::Activation activation;
  std::vector<contents::LeftOut> left_out;  ///< Files of editables' projects that do not ship.
  Findings findings;                        ///< What listing the files, the additions and the GPU code found.

  [[nodiscard]] const scanner::Environment& environment() const { return *packages->environment; }
};

/// Lists every file that ships. The same inputs and choices give the same draft.
Drafted make_draft(const Inputs& inputs, const Choices& choices, Workspace& workspace);

/// Replaces the code that only a GPU can run if `cpu_only` is set, and otherwise only says what that would save. A
/// library must stay whole if anything else that ships needs it, so this is for a draft that will gain no more files.
Drafted replace_gpu_code(Drafted drafted, bool cpu_only, Workspace& workspace);

}  // namespace cswbuild::pipeline
