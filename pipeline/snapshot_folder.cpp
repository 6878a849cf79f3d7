#include "pipeline/snapshot_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "export/dir/output.h"
#include "pipeline/job_memory.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

std::vector<fs::path> candidate_folders(const cluster::JobRequest& job, const VenvRequest& venv,
                                        const fs::path& earlier) {
  // Colleagues share most of these places, and may not be able to write in each other's folders.
  const std::string name = fmt::format(".cswbuild-{}", replace_all(login_name().value_or("user"), "\\", "-"));
  std::vector<fs::path> folders{earlier};
  if (venv.history_folder) {
    folders.push_back(venv.history_folder->parent_path() / "packages");
  }
  folders.push_back(venv.real_path.parent_path() / name);
  for (const cluster::Volume& volume : job.volumes) {
    if (volume.allows_venvs && is_folder(volume.path)) {
      folders.push_back(fs::path(volume.path) / name);
    }
  }
  for (const std::string& mount : job.own_mounts) {
    if (is_folder(mount)) {
      folders.push_back(fs::path(mount) / name);
    }
  }
  std::vector<fs::path> real;
  for (const fs::path& folder : folders) {
    if (!folder.empty() && std::ranges::count(real, real_location(folder)) == 0) {
      real.push_back(real_location(folder));
    }
  }
  return real;
}

/// A volume that is neither on NFS nor meant for venvs may be a disk that each node has of its own.
bool is_seen_by_workers(const fs::path& folder, const cluster::JobRequest& job) {
  const auto holds_it = [&](const std::string& top) {
    return !top.empty() && relative_to(folder.native(), real_location(top).native());
  };
  return std::ranges::any_of(job.own_mounts, holds_it) ||
         std::ranges::any_of(job.volumes, [&](const cluster::Volume& volume) {
           return (volume.is_nfs || volume.allows_venvs) && holds_it(volume.path);
         });
}

std::string fault_of_snapshot_folder(const fs::path& folder, const VenvRequest& venv) {
  if (relative_to(folder.native(), venv.real_path.native())) {
    return "it is inside the venv";
  }
  try {
    check_writable(folder);
    exports::check_directory(folder);
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

fs::path first_fit_folder(const cluster::JobRequest& job, const VenvRequest& venv, const fs::path& earlier) {
  std::string tried;
  for (const fs::path& folder : candidate_folders(job, venv, earlier)) {
    const std::string fault = is_seen_by_workers(folder, job)
                                  ? fault_of_snapshot_folder(folder, venv)
                                  : "it is on no volume of the cluster's, and the job does not mount it";
    if (fault.empty()) {
      return folder;
    }
    tried += fmt::format("{} `{}` ({})", tried.empty() ? "" : ",", folder.native(), fault);
  }
  throw Error(Failure::usage, "no registry is set, and none of these folders serves for the job's packages:" + tried,
              "name a folder that the workers can see, with `CSWBUILD_OUTPUT=dir:DIR`", Code::no_snapshot_folder);
}

}  // namespace

std::optional<fs::path> earlier_snapshot_folder(const VenvRequest& venv) {
  const fs::path folder = JobMemory::read(venv.history_folder).snapshot_folder;
  return is_folder(folder) && fault_of_snapshot_folder(folder, venv).empty() ? std::optional(folder) : std::nullopt;
}

fs::path choose_snapshot_folder(const cluster::JobRequest& job, const VenvRequest& venv,
                                const std::optional<fs::path>& preferred, Observer& observer) {
  JobMemory memory = JobMemory::read(venv.history_folder);
  fs::path folder = first_fit_folder(job, venv, preferred.value_or(memory.snapshot_folder));
  if (folder != preferred && std::exchange(memory.snapshot_folder, folder) != folder) {
    memory.write(venv.history_folder);
    observer.learn(
        {{{.code = Code::snapshot_folder,
           .message = fmt::format("no registry is set, so your jobs' packages are kept in `{}`", folder.native()),
           .hint = "`CSWBUILD_OUTPUT=dir:DIR` names another folder, and `cswbuild images prune` frees room"}}});
  }
  return folder;
}

}  // namespace cswbuild::pipeline
