#include "cli/settings/paths.h"

#include <fmt/core.h>

#include "scanner/environment.h"
#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

const char* missing_path_hint(std::string_view path) {
  return path.starts_with('/') ? "check the path" : "check the path; a relative one starts at the current folder";
}

}  // namespace

void require_python_filled_in(const std::string& text) {
  if (contains(text, "{python}")) {
    throw Error(Failure::usage, "`{python}` stands for the venv's version of Python, and there is no venv",
                "give `--venv DIR`, or activate one");
  }
}

void keep_out_of_venv(const fs::path& folder, const fs::path& venv, std::string_view what, std::string_view remedy) {
  // A folder that is no venv has an error of its own to come.
  if (relative_to(real_location(folder).native(), venv.native()) && scanner::is_environment(venv)) {
    throw Error(Failure::usage, fmt::format("the {} `{}` is inside the venv", what, folder.native()),
                fmt::format("a build never writes in the venv: name another folder with `{}`", remedy));
  }
}

fs::path existing_file(const std::string& path) {
  if (const auto stat = stat_path(path); !stat || stat->kind == FileKind::directory) {
    throw Error(Failure::usage, fmt::format("there is no file `{}`", path), missing_path_hint(path));
  }
  return path;
}

fs::path existing_folder(const std::string& path) {
  if (!is_folder(path)) {
    throw Error(Failure::usage, fmt::format("there is no folder `{}`", path), missing_path_hint(path));
  }
  return path;
}

}  // namespace cswbuild::cli
