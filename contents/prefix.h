#pragma once

#include <string>
#include <string_view>

#include "support/fs/path.h"

namespace cswbuild::contents {

/// Where the venv is in the image, as an entry spells it: without the leading slash.
constexpr std::string_view image_prefix = "opt/cswbuild";

/// In the site folder of the Python that runs the image: puts the prefix's packages first.
constexpr std::string_view base_hook_file_name = "00-cswbuild.pth";

/// In the prefix's site folder: keeps a venv on `PYTHONPATH` from hiding the packages.
constexpr std::string_view guard_file_name = "00-mounted-venvs.pth";

/// In the same folder: puts the folders of `--include` on Python's path.
constexpr std::string_view included_file_name = "00-included.pth";

/// What runtimes give an image that sets no `PATH`.
constexpr std::string_view default_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// "opt/cswbuild/lib/a" of "lib/a".
inline std::string under_prefix(std::string_view path) {
  std::string full;
  full.reserve(image_prefix.size() + 1 + path.size());
  full.append(image_prefix).append("/").append(path);
  return full;
}

/// "lib/a" of "opt/cswbuild/lib/a"; empty for a path outside the prefix.
inline std::string_view without_prefix(std::string_view path) { return relative_to(path, image_prefix).value_or(""); }

/// Where an editable's source is, under the prefix.
inline std::string editable_folder(const std::string& name) { return "src/" + name; }

/// What the `#!` lines of the image's scripts name.
inline std::string prefix_python() { return "/" + under_prefix("bin/python"); }

}  // namespace cswbuild::contents
