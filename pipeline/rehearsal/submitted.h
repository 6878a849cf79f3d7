#pragma once

#include "cluster/job/request.h"
#include "imagebuild/draft.h"

namespace cswbuild::pipeline {

// A running job has imported its code already, and its workers must run that same code. Each check here fails with
// `file-changed`.

/// What the draft's files are now. The job's own logs and its model folder do not count.
cluster::FileStamp stamp_of(const imagebuild::Draft& draft, const std::string& model_dir);

/// Refuses a draft in which a file that `stamp` covers has been changed or removed. New files do not count.
void require_files_as_stamped(const imagebuild::Draft& draft, const std::string& model_dir,
                              const cluster::FileStamp& stamp);

/// These two refuse a module that is newer than `submitted_ns`. Zero accepts any.
void require_code_as_submitted(const imagebuild::Draft& draft, std::int64_t submitted_ns);
void require_code_as_submitted(const std::vector<std::string>& paths, std::int64_t submitted_ns);

}  // namespace cswbuild::pipeline
