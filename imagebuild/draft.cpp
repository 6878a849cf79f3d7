#include "imagebuild/draft.h"

namespace cswbuild::imagebuild {

scanner::Edits find_shipped_edits(const scanner::Environment& environment, const std::vector<std::string>& from_wheels,
                                  Workspace& workspace) {
  scanner::Edits edits = scanner::find_edits(environment, workspace.memo, workspace.jobs);
  for (const std::string& name : from_wheels) {
    edits.erase(name);
  }
  return edits;
}

}  // namespace cswbuild::imagebuild
