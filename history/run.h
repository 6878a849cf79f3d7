#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cswbuild::history {

struct ParamsFile {
  std::string path;
  std::string sha256;  ///< In hex. Empty if the file could not be read as the job had it.
};

/// An editable install as a job took it. `commit` and `dirty` are empty if it is in no checkout, or if git did not
/// answer.
struct EditableState {
  std::string name;
  std::string path;  ///< Its project's folder.
  std::string commit;
  std::optional<bool> dirty;  ///< Whether it had changes that the commit lacks.
};

/// How a job was submitted. It is in the job's `image.json` and in the history, and never in an image.
struct Run {
  std::vector<std::string> command;  ///< Its credentials are hidden. Empty if the job's hook is too old to tell it.
  std::string directory;
  std::optional<ParamsFile> params;
  std::optional<std::vector<EditableState>> editables;  ///< Unset for a job that was given an old image.
};

}  // namespace cswbuild::history
