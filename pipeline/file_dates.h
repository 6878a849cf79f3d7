#pragma once

#include "imagebuild/draft.h"

namespace cswbuild::pipeline {

// A running job may have imported its code already, and its workers must run that same code. Each check here fails
// with `file-changed`. `submitted_ns` is when the job started, and zero accepts any file.

inline constexpr const char* hint_to_submit_again =
    "submit the job again, and edit nothing until it says that edits no longer reach it; if the job itself writes the "
    "file, have git ignore that";

/// Whether Python may have loaded it.
bool is_code_file(std::string_view path);

/// A hard link or a `chmod` changes only a file's ctime, and an archive may have given it an mtime in the future.
bool was_written_since(const FileStat& stat, std::int64_t submitted_ns);

/// `what` begins the message.
Error changed_since_submission(std::string_view what);

/// These two refuse a module that was written after the job had started.
void require_code_as_submitted(const imagebuild::Draft& draft, std::int64_t submitted_ns);
void require_code_as_submitted(const std::vector<std::string>& paths, std::int64_t submitted_ns);

/// The same for any of the draft's files.
void require_files_as_submitted(const imagebuild::Draft& draft, std::int64_t submitted_ns);

/// Refuses a draft whose files are no longer on disk as they were listed. It asks about each.
void require_files_as_listed(const imagebuild::Draft& draft, unsigned threads);

}  // namespace cswbuild::pipeline
