#pragma once

#include "base/base.h"

namespace cswbuild::check {

/// Only then are its layers worth reading. An image that names no system counts.
bool is_for_linux(const registry::ImageConfig& config);

/// Whether the base can run a venv that was made for `venv`: its system, its architecture and its Python. There is
/// at most one finding, since each of these faults hides the next.
Findings check_base_python(const base::Base& base, const pyspec::Target& venv);

}  // namespace cswbuild::check
