#pragma once

#include "imagebuild/base.h"

namespace cswbuild::imagebuild {

/// Only then are its layers worth reading. An image that names no system counts.
bool is_for_linux(const registry::ImageConfig& config);

/// Whether the base can run a venv that was made for `venv`: its system, its architecture and its Python. There is
/// at most one finding, since each of these faults hides the next.
Findings check_base_python(const Base& base, const pyspec::Target& venv);

/// The base's Python or, for a build that is allowed to go on without one, the place where it would be.
BasePython python_or_placeholder(const BaseFacts& base, pyspec::MinorVersion version);

}  // namespace cswbuild::imagebuild
