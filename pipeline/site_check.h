#pragma once

#include <string>
#include <vector>

#include "pipeline/request.h"

namespace cswbuild::pipeline {

/// One line of `config --check`.
struct Trial {
  enum class Result { ok, failed, skipped };

  std::string name;
  Result result = Result::ok;
  std::string message;
  std::string hint;
};

/// What a site has set. Where a setting is wrong, that is the result of its trial.
struct SiteRequest {
  Findings cluster_files;  ///< Those of reading them.
  std::optional<Tried<Endpoint>> registry;
  std::optional<Tried<registry::Location>> output;
  std::optional<Tried<fs::path>> cache_folder;
  std::optional<Tried<VenvRequest>> venv;
  std::optional<Tried<Endpoint>> base;  ///< Unset for `host`.
  resolver::ResolveOptions resolve;
};

/// Tries all of that, and goes on after a failure. It publishes nothing, and trusts no cache.
std::vector<Trial> try_site(const SiteRequest& site);

}  // namespace cswbuild::pipeline
