#pragma once

#include <string>
#include <string_view>

namespace cswbuild::contents {

// The Python that makes a worker report to its job. It does nothing, and is not even compiled, unless the job has put
// its entry on Python's path. So nothing of the job is in the image.

/// The variable by which an image knows itself. It cannot hold its own digest, and a file would change a layer.
constexpr std::string_view image_id_variable = "_CSWBUILD_IMAGE";

/// A line for a `.pth` file of an image.
std::string image_report_line();

/// A line for a snapshot's start-up, in which `ROOT` is the snapshot's path.
std::string snapshot_report_line(bool has_own_python);

}  // namespace cswbuild::contents
