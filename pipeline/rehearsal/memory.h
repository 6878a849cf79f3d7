#pragma once

#include "pipeline/rehearsal/rehearsal.h"

namespace cswbuild::pipeline {

/// Stands for all that a rehearsal's result depends on, other than what it turns out to look at.
std::string name_in_cache(const Rehearsal& rehearsal, const BuildRequest& request,
                          const std::set<std::string>& inherited, const Drafted& drafted);

/// Adds what is at these paths now, or that nothing is, to the record's inputs.
void note_read(const std::string& path, RehearsalRecord& record);
void note_sought(const std::string& path, RehearsalRecord& record);

/// The same for the user's variable of this name. Only a hash of its value is kept.
void note_variable(const std::string& name, RehearsalRecord& record);

/// The record of an earlier run, if all its inputs are as they were.
std::optional<RehearsalRecord> recall(const Rehearsal& rehearsal, Cache& cache);

void remember(const Rehearsal& rehearsal, Cache& cache);

}  // namespace cswbuild::pipeline
