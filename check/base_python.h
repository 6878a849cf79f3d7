#pragma once

#include "base/base.h"

namespace cswbuild::check {

/// Only then are its layers worth reading. An image that names no system counts.
bool is_for_linux(const registry::ImageConfig& config);

/// Whether the base can run a venv that was made for `venv`: its system, its architecture and its Python. There is
/// at most one finding, since each of these faults hides the next.
Findings check_base_python(const base::Base& base, const pyspec::Target& venv);

/// The same for the Python that workers have reported, even if that report is in doubt.
Findings check_reported_python(const base::ReportedSystem& system, const pyspec::Target& venv);

}  // namespace cswbuild::check
