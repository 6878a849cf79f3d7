#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/job/request.h"

namespace cswbuild::cluster {

// cswbuild's side of its protocol with the adapter, which runs in the job's process. The adapter's side is
// `python/delivery.py`, and FORMATS.md describes the messages.

/// Set for a job, so that the hook does not start it again.
inline constexpr const char* launched_variable = "CSWBUILD_LAUNCHED";
/// What `launch` tells the adapter.
inline constexpr const char* job_variable = "CSWBUILD_JOB";
/// Three words for a job that runs beside its pre-step: the socket, the job's process, and 1 if the job is flagged.
inline constexpr const char* prestep_variable = "CSWBUILD_PRESTEP";
/// Where the hook of release 0.2 puts its request. Later adapters pass it as an operand of `pre-step`.
inline constexpr const char* request_variable = "CSWBUILD_REQUEST";

/// A request holds the job's pickled loader, which may hold its data.
constexpr std::uint64_t largest_request = 2 * GiB;

/// A command, and the variables to set for it.
struct JobStart {
  Command command;
  std::map<std::string, std::string> variables;
};

/// What `launch` has found out for the adapter.
struct Briefing {
  std::optional<Delivery> delivery;
  std::string socket;           ///< That of the pre-step which runs beside the job, if one does.
  std::string checked_file;     ///< The debug args whose faults that pre-step reports, so that the adapter need not.
  std::int64_t started_ns = 0;  ///< If `launch` has served the job, its start, which counts for its children too.
  bool is_flagged = false;      ///< Whether `launch` has seen the flag.
  bool always = false;          ///< Whether a job counts as flagged unless it turns the flag off.
  std::string capture;          ///< If set, the job leaves its request and its loader in this folder, and ends there.
};

/// A `PYTHONPATH` as it was before `with_adapter`.
std::string without_adapter(std::string_view python_path);

/// Makes the job load the adapter, through a `sitecustomize.py` that is kept in the user's data folder. `options` are
/// those of this `launch`: the adapter repeats them to `pre-step` if it finds a flag that `launch` could not see.
JobStart with_adapter(Command job, const std::vector<std::string>& options, const Briefing& briefing);

/// Reads the JSON that the adapter sends to a pre-step.
JobRequest parse_adapter_request(std::string_view text);

/// The JSON of a delivery, for the adapter.
std::string answer_to_adapter(const Delivery& delivery);

/// Writes the loader's pickles to a file in `folder`, which must be private, since they may hold secrets.
void save_loader(JobLoader& loader, const fs::path& folder);

/// Tells a `pre-step` to serve a job's process until that ends.
struct ServingOrder {
  pid_t process = 0;
  bool has_socket = false;  ///< Whether its standard input is the socket. If not, it starts a pre-step that has one.
  std::optional<JobRequest> job;  ///< What `launch` has seen, with which the work can begin at once.

  [[nodiscard]] std::string serialise() const;

  /// Nothing if the text is another kind of request.
  static std::optional<ServingOrder> parse(std::string_view text);
};

}  // namespace cswbuild::cluster
