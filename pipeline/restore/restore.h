#pragma once

#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace cswbuild::pipeline {

struct RestoreRequest {
  Endpoint source;                    ///< An image or a snapshot. It is only read.
  fs::path folder;                    ///< Absolute, with no link in it.
  std::optional<std::string> python;  ///< A program's name or path. Unset to look for one.
  unsigned jobs = 1;
};

struct Restored {
  std::string python;  ///< "3.11".
  bool is_conda = false;
  std::size_t files = 0;  ///< These two leave out bytecode.
  std::uint64_t size = 0;
  std::vector<std::string> editables;  ///< The folders of their sources.
};

/// Makes a venv, or a conda environment, that has what was shipped. The observer learns what it could not give back.
Restored restore(const RestoreRequest& request, Observer& observer);

}  // namespace cswbuild::pipeline
