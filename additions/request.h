#pragma once

#include <map>
#include <set>
#include <string>

#include "base/base.h"
#include "contents/editable/source_walk.h"
#include "contents/screening.h"

namespace cswbuild::additions {

/// What is to ship from outside the venv. The order in which it was asked for decides nothing.
struct Request {
  std::set<std::string> programs;   ///< Names, or absolute paths.
  std::set<std::string> libraries;  ///< Sonames, or absolute paths of libraries or of folders of them.
  std::set<std::string> linked;     ///< Those of them that an extension is linked with, and so finds by name.
  std::set<std::pair<std::string, std::string>> files;  ///< The place in the image, and the source. Both absolute.
  std::set<std::string> code;                           ///< Absolute folders.
  std::map<std::string, std::string> variables;
  std::string home;  ///< The user's. What ships from it at its own path is in a worker's home too.

  bool operator==(const Request&) const = default;
};

struct Added {
  std::vector<contents::Addition> additions;
  std::vector<contents::Bundle> bundles;
  std::map<std::string, base::BaseFolder> folders;  ///< Those of the base that the bundles write in.
  Findings findings;
};

/// The image as it is without additions, and the credentials that it may hold.
struct ImageSoFar {
  const base::Base& base;
  const std::vector<base::HostLayer>& host_layers;
  const std::vector<contents::Bundle>& bundles;
  const scanner::Environment& environment;
  const scanner::Interpreter& interpreter;
  const contents::AllowedSecrets& allowed_secrets;
  contents::SourceLister list_source = contents::list_source;
};

}  // namespace cswbuild::additions
