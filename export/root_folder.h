#pragma once

#include <map>

#include "imagebuild/draft.h"

namespace cswbuild::exports {

struct RootFolderOptions {
  fs::path path;  ///< An empty folder.
  std::optional<fs::path> sif_base;
  bool is_snapshot = false;  ///< Whether the workers get the draft as a snapshot, and not as an image.
  Entries extra;
};

/// What a runtime must add to a root folder to make it a worker.
struct RootFolder {
  std::map<std::string, std::string> mounted;  ///< For each absolute path in it, what to mount there, read-only.
  std::vector<std::string> variables;          ///< As `NAME=VALUE`.
  std::vector<std::string> python_paths;       ///< Those that a job adds to its own. Only a snapshot has any.
  std::string python = "python";               ///< The program that starts a worker.
};

/// Lays out the files of a worker for a runtime to run in place, which is quicker than to pack and pull them.
RootFolder write_root_folder(const RootFolderOptions& options, const imagebuild::Draft& draft,
                             const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                             Workspace& workspace);

}  // namespace cswbuild::exports
