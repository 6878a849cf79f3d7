#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/job/request.h"
#include "support/error.h"
#include "support/finding.h"

namespace cswbuild::cluster {

// What a job's workers leave in its record folder. contents/worker_report.py writes it, and FORMATS.md has the fields.
// Others may be able to write there too, so nothing in it is trusted.

/// What one worker has said of itself, or several that had the same to say.
struct WorkerReport {
  std::string snapshot;  ///< The path of the one that it ran. Empty if it ran an image.
  std::string image_id;  ///< Empty too where the cluster has dropped the image's variables.
  std::string os;
  std::string machine;
  std::string glibc;            ///< "2.36". Empty for another C library.
  std::string python;           ///< "3.11.2".
  bool has_own_python = false;  ///< Whether that Python came with the snapshot.
  std::string home;
  std::vector<std::string> hidden;  ///< The shipped modules that it takes from a Python path instead.
  std::map<std::string, std::vector<std::string>> libraries;  ///< The symbol versions that each defines.
  std::string exception;                                      ///< The traceback of one that ended it.

  static WorkerReport parse(std::string_view text);
  [[nodiscard]] std::string serialise() const;

  /// "Debian GNU/Linux 12 (bookworm), glibc 2.36, Python 3.11.2".
  [[nodiscard]] std::string system() const;
  bool operator==(const WorkerReport&) const = default;
};

struct ReportFile {
  std::string name;
  std::int64_t written = 0;  ///< In seconds since 1970.
  WorkerReport report;
};

/// The reports in a record folder, by name. Each file that cannot be read adds a warning to `findings`.
std::vector<ReportFile> read_worker_reports(const fs::path& record, Findings& findings);

/// The cluster that the job of this record asked for workers. Nothing if it did not get that far.
std::optional<Cluster> read_cluster_of_job(const fs::path& record);

/// What the adapter asks of `pre-step` once it sees a report.
struct ReportQuestion {
  std::string record;
  std::string image;  ///< These two are those of the job's delivery.
  std::string snapshot;
  std::vector<std::string> told;  ///< The files that earlier answers have covered.
  bool is_last = false;           ///< Whether the job is ending. Until then, a file may be still being written.
};

/// Nothing for any other request of the adapter's.
std::optional<ReportQuestion> parse_report_question(std::string_view text);

}  // namespace cswbuild::cluster
