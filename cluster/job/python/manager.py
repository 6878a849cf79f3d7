"""Changes how the client prepares its workers, so that they get the delivery and not the live venv."""

# ruff: noqa: ANN401
from __future__ import annotations

import contextlib
import functools
import json
import os
from types import ModuleType
from typing import Any, Callable, Iterator

from .client import Client
from .debug_args import set_switches, switches_for_image
from .delivery import FORMAT, Answer, Delivery
from .flag import Refusal
from .job import Job
from .link import Stopped
from .reports import ReportingCluster
from .volumes import (
    address_of,
    ask_cluster,
    folders_at_own_paths,
    lacking_mounts,
    places_of,
    shared_folders,
    spelt_under,
)


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Puts a function in the place of `owner.name`. Its first argument is the one that was there."""
    original = getattr(owner, name)

    def replace(wrapper: Callable[..., Any]) -> None:
        setattr(owner, name, functools.wraps(original)(lambda *given, **named: wrapper(original, *given, **named)))

    return replace


class Manager:
    """The changes to the client's `ApplianceManager`."""

    def __init__(self, job: Job, module: ModuleType) -> None:
        self.job, self.module = job, module
        self.replaces_venv = False  # Whether the manager that is at work is to leave the venv alone.
        self.clusters: dict[str, dict[str, Any]] = {}  # What each has said, by the address that the job gives.
        self.latest: Answer | None = None  # To the latest request.

    def install(self) -> None:
        owner = self.module.ApplianceManager
        wrap(owner, "build_worker_image")(self.build_worker_image)
        wrap(owner, "request_execute_job")(self.request_execute_job)
        if not self.job.client.obeys_debug_arg:
            wrap(owner, "copy_user_venv")(self.copy_user_venv)
            wrap(self.module, "pip_list")(self.pip_list)
        if self.job.launch.capture:
            keep_from_cluster(self.module.ClusterManagementClient)

    def hand_in_and_exit(self, manager: Any) -> None:
        """For `check` and `analyze`, which want the job's request and none of its work."""
        request = {**request_of(manager), "loader": self.describe_loader(manager, [])}
        request["cluster"] = {"server": address_of(manager)}
        with open(f"{self.job.launch.capture}/request.json", "w") as file:
            json.dump({"format": FORMAT, **self.job.completed(request, artifacts_of(manager))}, file)
        os._exit(0)

    def describe_loader(self, manager: Any, volumes: list[dict[str, Any]]) -> dict[str, Any]:
        """With what the job will give its workers. It has no `pickles` if the client has not shown the loader."""
        loader = self.job.loader
        try:
            return self.describe_known_loader(manager, volumes) if loader.is_known() else {"name": "unknown"}
        except Exception:  # No job is stopped because its loader cannot be rehearsed.
            return {"name": "unknown"}
        finally:
            loader.is_wanted = False

    def describe_known_loader(self, manager: Any, volumes: list[dict[str, Any]]) -> dict[str, Any]:
        config = config_of(manager)
        debug_args = manager.construct_debug_args() if hasattr(manager, "construct_debug_args") else manager._debug_args
        mounts_volumes = mounts_by_itself(manager) and getattr(config, "mount_all", True)
        return {
            **self.job.loader.describe(dict(getattr(getattr(debug_args, "debug_wrk", None), "env_vars", {}))),
            "mounts": dict(places_of(config.mount_dirs)),
            "mounts_volumes": bool(mounts_volumes),
            "volumes": [volume["path"] for volume in volumes if volume["path"] and mounts_volumes],
        }

    def is_served(self, manager: Any) -> bool:
        labels = list(config_of(manager).job_labels or [])
        return self.job.asks(manager._debug_args) or self.job.counts_as_asking(manager._debug_args, labels)

    def cluster_of(self, manager: Any) -> dict[str, Any]:
        if address_of(manager) not in self.clusters:
            self.clusters[address_of(manager)] = ask_cluster(self.module, manager)
        return self.clusters[address_of(manager)]

    def send(self, manager: Any, is_last_chance: bool = False) -> Answer:
        """Tells the pre-step all that is known of the job by now."""
        loader, is_flagged = self.job.loader, self.job.asks(manager._debug_args)
        if self.latest and self.latest.has_failed():  # A notebook, say, tries again, perhaps with other settings.
            self.job.launch.socket, loader.is_wanted = "", True
        request = {**request_of(manager), **self.cluster_of(manager), "is_unflagged": not is_flagged}
        if loader.is_wanted and (is_last_chance or loader.arguments or loader.iterated is not None):
            request["loader"] = self.describe_loader(manager, request["volumes"])
        self.latest = self.job.send(request, artifacts_of(manager))
        return self.latest

    @contextlib.contextmanager
    def giving_way(self, manager: Any) -> Iterator[None]:
        """A job that only `--always` has brought here goes on if cswbuild itself cannot be run."""
        try:
            yield
        except Exception as error:
            if self.job.asks(manager._debug_args) or isinstance(error, Stopped):
                raise
            self.job.launch.always = False
            self.job.say("warning[venv-mounted]: cswbuild cannot be run, so the client mounts the live venv")

    def receive(self, answer: Answer) -> Delivery | None:
        delivery = answer.delivery()
        self.job.delivery = delivery or self.job.delivery
        self.job.launch.always = self.job.launch.always and delivery is not None
        return delivery

    def wait_for_delivery(self, manager: Any) -> Delivery | None:
        """The job may have shown its loader, or gained a Python path, since its compile began."""
        with self.giving_way(manager):
            if self.latest and self.is_served(manager):
                self.receive(self.latest)
            if self.is_served(manager):
                return self.receive(self.send(manager, is_last_chance=True))
        return None

    def add_mounts(self, manager: Any, delivery: Delivery) -> None:
        """Only as it asks for workers has the client added the volumes that it mounts by itself."""
        own = config_of(manager).mount_dirs
        mounts = getattr(manager, "mgmt_mount_dirs", own)
        known = [*shared_folders(self.cluster_of(manager)["volumes"]), *folders_at_own_paths(mounts)]
        for path, place in lacking_mounts(mounts, delivery.mount_dirs, delivery.placements):
            own.append(self.module.MountDir(path=spelt_under(known, path) or path, container_path=place))

    def set_paths(self, manager: Any, delivery: Delivery) -> None:
        """The lists are changed in place: an assignment would shuffle them, and bring the site's defaults back."""
        config = config_of(manager)
        leaving = delivery.python_paths + (delivery.bundled_paths if self.replaces_venv else [])
        leaving += [path for earlier in self.job.used for path in earlier.python_paths]
        kept = [path for path in config.python_paths if path not in leaving and os.path.realpath(path) not in leaving]
        # No `sitecustomize` of the job's own may hide the snapshot's start-up.
        first = [path for path in delivery.python_paths if path.endswith("/cswbuild-startup")]
        config.python_paths[:] = first + kept + [path for path in delivery.python_paths if path not in first]
        if delivery.snapshot and self.replaces_venv and hasattr(self.module, "UserSidecarEnv"):
            # The weight servers' sidecars are told of the venv in this way alone.
            site = next(path for path in delivery.python_paths if path.endswith("site-packages"))
            manager._user_sidecar_env = self.module.UserSidecarEnv(mount_dir=None, python_path=site)
        if not hasattr(manager, "_cswbuild_paths"):
            manager._cswbuild_paths = set(config.python_paths)
        manager._cswbuild_paths.update(delivery.python_paths)

    def build_worker_image(
        self, original: Any, manager: Any, should_skip: bool = False, *more: Any, **named: Any
    ) -> Any:
        """The pre-step works while the job compiles. Meanwhile the client builds no image and mounts no venv."""
        if self.job.launch.capture:
            self.hand_in_and_exit(manager)
        if not should_skip:
            self.replaces_venv = self.job.is_overruled = False
            if self.is_served(manager):
                self.start_pre_step(manager)
        return original(manager, should_skip, *more, **named)

    def start_pre_step(self, manager: Any) -> None:
        with self.giving_way(manager):
            answer = self.send(manager)
            if answer.comes_within(0.05):  # It may have given way already.
                self.receive(answer)
        if self.is_served(manager):
            switches = switches_for_image(self.job.client.obeys_debug_arg)
            manager._cswbuild_switches = set_switches(manager._debug_args, switches)
            self.replaces_venv = True

    def let_client_catch_up(self, manager: Any) -> None:
        """The client does what it was kept from before the compile, since it is to mount the venv after all."""
        if hasattr(manager, "_mount_user_venv"):
            manager._mount_user_venv = False
        with self.module.ApplianceManager.build_worker_image.__wrapped__(manager, False):
            pass

    def copy_user_venv(self, original: Any, *given: Any, **named: Any) -> Any:
        return None if self.replaces_venv else original(*given, **named)

    def pip_list(self, original: Any, *given: Any, **named: Any) -> Any:
        """The client puts the live folder of each editable on the workers' path."""
        return [] if self.replaces_venv and named.get("editable") else original(*given, **named)

    def request_execute_job(self, original: Any, manager: Any, cluster: Any, *more: Any, **named: Any) -> Any:
        if self.job.launch.capture:
            self.hand_in_and_exit(manager)
        self.job.is_overruled = False
        own_switches = vars(manager).pop("_cswbuild_switches", None)
        delivery = self.wait_for_delivery(manager)
        self.replaces_venv = delivery is not None and not delivery.keep_venv_mount
        if delivery:
            self.job.name_image(manager._debug_args, delivery)
            self.set_paths(manager, delivery)
        elif own_switches is not None:
            set_switches(manager._debug_args, own_switches)
        if own_switches is not None and not self.replaces_venv:
            self.let_client_catch_up(manager)
        if delivery:
            self.job.announce(delivery)
            self.add_mounts(manager, delivery)
            cluster = ReportingCluster(cluster, delivery, self.job.launch)
        if self.replaces_venv and self.job.asks(manager._debug_args):  # `--always` alone stops no job.
            cluster = GuardedCluster(cluster, manager._cswbuild_paths, self.job.client)
        return original(manager, cluster, *more, **named)


def config_of(manager: Any) -> Any:
    return manager.cluster_config if hasattr(manager, "cluster_config") else manager._cs_config


def keep_from_cluster(management_client: Any) -> None:
    """The Model Zoo starts a workflow before it comes to its loader. It gets a client that does nothing."""
    from unittest import mock

    idle = mock.MagicMock(workflow_id="cswbuild-check")
    idle.__enter__.return_value, idle.__exit__.return_value = idle, False
    management_client.__new__ = lambda *_, **__: idle


def artifacts_of(manager: Any) -> str:
    return str(getattr(manager, "_mgmt_client_args", {}).get("workdir", "model_dir"))


def mounts_by_itself(manager: Any) -> bool:
    return hasattr(manager, "configure_cluster_volumes") and getattr(config_of(manager), "automount", True)


def request_of(manager: Any) -> dict[str, Any]:
    config = config_of(manager)
    return {
        "mount_dirs": ["/"] if mounts_by_itself(manager) else [path for _, path in places_of(config.mount_dirs)],
        "own_mounts": folders_at_own_paths(config.mount_dirs),
        "python_paths": [os.path.abspath(path) for path in config.python_paths],
    }


class GuardedCluster:
    """The last look at the request: a client that looked familiar may still have added a path in some new way."""

    def __init__(self, real: Any, paths: set[str], client: Client) -> None:
        self.real, self.paths, self.client = real, paths, client

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def init_execute_job(self, *given: Any, **named: Any) -> Any:
        sidecar = named.get("user_sidecar_env")
        added = {*(named.get("python_paths") or []), *([sidecar.python_path] if sidecar else [])} - self.paths
        if added:
            raise Refusal(
                f"Cerebras client {self.client.version()} puts `{min(added)}` ahead of the image in a way that is not "
                "known, so the job asked for no workers",
                "update cswbuild, or accept the mount with `--keep-venv-mount` or `CSWBUILD_KEEP_VENV_MOUNT=1`",
            )
        return self.real.init_execute_job(*given, **named)


def watch_construction(job: Job, owner: type) -> None:
    """All that can be done for a client that is not recognised: to see the label in the debug args that it is given."""

    @wrap(owner, "__init__")
    def _(original: Any, manager: Any, *given: Any, **named: Any) -> None:
        original(manager, *given, **named)
        for value in list(vars(manager).values()):
            if type(value).__name__ == "DebugArgs":
                job.loaded(value)
                if job.delivery and job.asks(value):
                    job.announce(job.delivery)
