#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/job/adapter.h"
#include "pipeline/build.h"
#include "support/finding.h"
#include "support/text/json.h"

namespace cswbuild::cli {

/// All that a command has to say. What it has not reached is unset.
struct Report {
  std::string text;                  ///< For standard output, where JSON is not wanted.
  std::vector<std::string> summary;  ///< Lines for standard error, after the findings.
  Findings findings;
  Findings repeats;  ///< Those of them that the user has seen before, and that are not printed again.
  std::optional<std::vector<pipeline::Package>> packages;
  std::optional<pipeline::Rehearsed> rehearsal;
  Json fields = Json::object();  ///< The rest of the JSON, which each command adds for itself.

  /// Takes over the process once the findings are shown. Standard output is then its alone.
  std::optional<cluster::JobStart> successor;
};

/// An array of what `convert` makes of each item.
template <class Items, class Convert>
Json json_array(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) {
    array.push_back(convert(item));
  }
  return array;
}

Json layer_json(const imagebuild::PublishedLayer& layer);

/// Adds the fields of an image that goes by `name`.
void report_image(const std::string& name, const imagebuild::PublishedImage& image, Report& report);

/// Adds the fields of whatever a build wrote.
void report_outputs(const pipeline::Outputs& outputs, Report& report);

/// One object, in valid UTF-8 whatever bytes the report holds.
std::string report_json(const Report& report);

/// An error without a code of its own gets that of its exit status.
Finding as_finding(const Error& error);

}  // namespace cswbuild::cli
