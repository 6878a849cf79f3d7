#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/job/request.h"
#include "support/finding.h"

namespace cswbuild::cluster {

/// A Python to ask. It runs no `.pth` file, and none of the client's packages.
struct JobPython {
  fs::path executable;
  std::vector<fs::path> site_folders;

  /// A path that is no supported venv is a usage error.
  static JobPython of_venv(const fs::path& venv);

  /// `python3` on `PATH`, with its standard library alone.
  static JobPython of_system();
};

/// Nothing unless the command plainly starts workers and asks for an image. With `always`, so does one that is silent.
std::optional<JobRequest> find_request(const JobPython& python, const Command& command, bool always = false);

/// Nothing if there is no client. It is an error, with the file and line, if it cannot take one of `debug_args_files`.
std::optional<Client> find_client(const JobPython& python, const std::vector<std::string>& debug_args_files);

struct DerivedArgs {
  std::string text;
  Findings findings;
};

/// A debug args file less the flag and what the client would reject, with the image and with the cluster's build off.
DerivedArgs derive_debug_args(const JobPython& python, const std::string& file, const Delivery& delivery);

/// The text of a debug args file with the flag on, and all else as it was. An error gives the line, and not the file.
std::string with_flag(const JobPython& python, std::string_view text);

}  // namespace cswbuild::cluster
