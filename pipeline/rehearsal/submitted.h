#pragma once

#include "imagebuild/draft.h"

namespace cswbuild::pipeline {

// A running job has imported its code already, and its workers must run that same code. Each of these fails with
// `file-changed` for a module that is newer than `submitted_ns`. Zero accepts any.

void require_code_as_submitted(const imagebuild::Draft& draft, std::int64_t submitted_ns);
void require_code_as_submitted(const std::vector<std::string>& paths, std::int64_t submitted_ns);

}  // namespace cswbuild::pipeline
