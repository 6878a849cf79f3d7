#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/config_report.h"
#include "cluster/analysis.h"
#include "cluster/hook.h"
#include "explain/difference.h"
#include "export/dir/output.h"
#include "export/sif/output.h"
#include "imagebuild/build.h"
#include "registry/layout_upkeep.h"
#include "resolver/mirror.h"
#include "resolver/resolution.h"
#include "support/finding.h"

namespace cswbuild::cli {

/// What an index or the wheel cache has of a package.
struct ReportedRelease {
  bool yanked = false;
  bool wheel_fits = false;
};

struct ReportedPackage {
  std::string name;
  std::string version;
  resolver::Origin origin = resolver::Origin::unchecked;
  bool from_wheel = false;
  std::size_t files = 0;
  std::uint64_t size = 0;
  std::optional<std::vector<std::string>> modified;
  std::optional<ReportedRelease> published;
};

/// The space that cswbuild takes in a user's home.
struct ReportedStorage {
  fs::path cache_folder;
  std::uint64_t cache_limit = 0;
  std::vector<CacheSection> sections;
  fs::path layout_folder;
  registry::LayoutContents layout;
  std::optional<std::uint64_t> freed_bytes;
};

/// All that a command has to say. What it has not reached is unset.
struct Report {
  std::string text;                  ///< For standard output, where JSON is not wanted.
  std::vector<std::string> summary;  ///< Lines for standard error, after the findings.

  /// Takes over the process once the findings are shown. Standard output is then its alone.
  std::optional<std::vector<std::string>> successor;

  std::optional<std::vector<std::string>> command;  ///< What a dry run would have handed over to.
  std::optional<std::string> image;
  std::optional<imagebuild::PublishedImage> published;
  std::optional<exports::Snapshot> snapshot;  ///< Of a `dir:` output, with the job's `mount_dirs` and `python_paths`.
  std::optional<exports::Sif> sif;
  std::optional<std::vector<ReportedPackage>> packages;
  std::optional<std::vector<std::string>> unowned;
  std::optional<resolver::Mirror> mirror;
  std::optional<cluster::Analysis> analysis;
  std::optional<cluster::Hook> hook;
  std::optional<ReportedConfig> config;
  std::optional<std::vector<Trial>> trials;
  std::optional<ReportedStorage> storage;
  std::optional<explain::Difference> difference;
  std::optional<std::string> sbom;  ///< As JSON.
  Findings findings;
  std::size_t allowed_errors = 0;  ///< How many of the warnings `--allow` made.
};

/// One object, in valid UTF-8 whatever bytes the report holds.
std::string report_json(const Report& report);

/// An error without a code of its own gets that of its exit status.
Finding as_finding(const Error& error);

}  // namespace cswbuild::cli
