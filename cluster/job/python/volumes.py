"""What a cluster says of itself and of the storage that it can mount, and the mounts of a job that has a snapshot."""

# ruff: noqa: ANN401
from __future__ import annotations

import inspect
import os
import sys
from typing import Any


def is_under(path: str, folders: list[str]) -> bool:
    return any(f"{path}/".startswith(os.path.join(folder, "")) for folder in folders if folder)


def spelt_under(folders: list[str], path: str) -> str:
    """`path` has no link in it, but the cluster may know it through one. Empty if it is in none of the folders."""
    holders = (folder for folder in folders if folder and is_under(path, [os.path.realpath(folder)]))
    return next((os.path.normpath(f"{top}/{os.path.relpath(path, os.path.realpath(top))}") for top in holders), "")


def as_fields(volumes: Any) -> list[dict[str, Any]]:
    """Release 2.0 gives JSON, and later ones a message."""
    from google.protobuf.json_format import MessageToDict

    return volumes if isinstance(volumes, list) else [MessageToDict(volume) for volume in volumes.items]


def cluster_of(client: Any) -> dict[str, str]:
    """The address and the version of the cluster that a management client is connected to."""
    config = getattr(client, "server_config", None)
    versions = [getattr(config, f"{part}_semantic_version", "") for part in ("cluster_server", "job_operator")]
    return {"server": str(getattr(client, "server", None) or ""), "version": " ".join(filter(None, versions))}


def address_of(manager: Any) -> str:
    return str(getattr(manager, "_mgmt_client_args", {}).get("server") or "")


def ask_cluster(module: Any, manager: Any) -> dict[str, Any]:
    """Two fields of a request. A cluster that cannot say has no volumes, and then only the job's own mounts count."""
    answer: dict[str, Any] = {"cluster": {"server": address_of(manager)}, "volumes": []}
    try:
        with module.ClusterManagementClient(**manager._mgmt_client_args) as client:
            answer["cluster"] = cluster_of(client)
            answer["volumes"] = list_volumes(client)
    except Exception as error:
        print(f"cswbuild: the cluster did not list its volumes: {error}", file=sys.stderr)
    return answer


def list_volumes(client: Any) -> list[dict[str, Any]]:
    hides_some = "include_internal_volumes" in inspect.signature(client.get_volumes).parameters
    volumes = as_fields(client.get_volumes(True) if hides_some else client.get_volumes())
    return [
        {
            "path": volume.get("nfs", volume.get("hostPath", {})).get("containerPath", ""),
            "is_nfs": "nfs" in volume,
            "allows_venvs": volume.get("meta", {}).get("labels", {}).get("allow-venv") == "true",
        }
        for volume in volumes
    ]


def shared_folders(volumes: list[dict[str, Any]]) -> list[str]:
    """Any other volume may be a disk that each node has of its own."""
    return [volume["path"] for volume in volumes if volume["is_nfs"] or volume["allows_venvs"]]


def places_of(mounts: list[Any]) -> list[tuple[str, str]]:
    """Each is a place on the workers, and the path that is mounted there."""
    return [(os.path.abspath(mount.container_path or mount.path), os.path.abspath(mount.path)) for mount in mounts]


def folders_at_own_paths(mounts: list[Any]) -> list[str]:
    return [place for place, source in places_of(mounts) if os.path.realpath(source) == os.path.realpath(place)]


def lacking_mounts(mounts: list[Any], folders: list[str], placements: dict[str, str]) -> list[tuple[str, str]]:
    """Each is a path and its place on the workers. A mount inside another can fail, so those are avoided."""
    mounted = folders_at_own_paths(mounts)
    taken = {mount.container_path for mount in mounts}
    lacking = [(folder, folder) for folder in folders if not is_under(folder, mounted)]
    return lacking + [
        (path, place)
        for place, path in placements.items()
        if place not in taken and not (is_under(place, mounted) and os.path.exists(place))
    ]
