#pragma once

#include "cluster/job/request.h"
#include "support/text/json.h"

namespace cswbuild::cluster {

// The fields are named as in `python/`.

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Client, version, is_recognised, takes_image, needs_cbcore_base,
                                                unknown_fields)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Volume, path, is_nfs, allows_venvs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Cluster, server, version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Delivery, image, snapshot, mount_dirs, python_paths, placements,
                                                bundled_paths, checked_paths, keep_venv_mount, quiet, record, mend)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JobLoader, name, pickles, key, structure, values, has_run, search_path,
                                                folder, mounts, mounts_volumes, volumes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JobRequest, model_dir, mount_dirs, python_paths, cluster, is_surely_job,
                                                debug_args_files, debug_args_option, is_unflagged, variables, volumes,
                                                own_mounts, command, directory, script, started_ns, client,
                                                is_delivered, params, loader, delivery)

}  // namespace cswbuild::cluster
