"""Makes the Cerebras client give the workers the image, and only the image.

It wraps a few of the client's functions as their modules load, in the job's own process. With the flag off, each
wrapper changes nothing. Two still take note of the loader, since the flag may be turned on later.
"""

# ruff: noqa: ANN401
from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import sys
import tempfile
from importlib import machinery
from types import ModuleType
from typing import Any, Callable

from .client import Client
from .debug_args import COPY_MARK, describe_changes, drop_unknown_keys, has_label, impose, merge_text, without
from .delivery import FORMAT, Delivery, Launch, Unfit
from .flag import FLAG, Refusal, is_off, is_on, outline_of
from .loader import Loader
from .look import Params, at, model_dir_of, params_file_of, read_words, read_yaml
from .reports import ReportingCluster, ask_cluster
from .volumes import folders_at_own_paths, lacking_mounts, list_volumes, places_of, shared_folders, spelt_under

ADAPTED = ("appliance_client", "appliance_manager", "dataloader", "debug_args", "run_utils")
ListVolumes = Callable[[], "list[dict[str, Any]]"]


class Job:
    """One for each process. A child learns what `launch` did from its variables."""

    def __init__(self, package: str) -> None:
        self.client = Client(package)
        self.launch = Launch()
        self.delivery = self.launch.delivery or self.launch.unasked
        self.is_overruled = False  # Whether `--debug_args` or the params turned the flag off for the next job.
        self.said: set[str] = set()
        self.loader = Loader(package)
        self.replaced: list[Delivery] = []  # Those that lacked something which the loader needs.

    def asks(self, debug_args: Any) -> bool:
        return self.launch.delivery is not None or has_label(debug_args)

    def counts_as_asking(self, debug_args: Any, job_labels: list[str]) -> bool:
        """Under `--always`, so does a job that says nothing of the flag."""
        values = [label.partition("=")[2] for label in job_labels if label.partition("=")[0] == FLAG]
        return self.launch.always and not any(map(is_off, [*values, debug_args.debug_mgr.labels.get(FLAG)]))

    def say(self, line: str) -> None:
        if self.delivery and line not in self.said:
            self.said.add(line)
            self.delivery.say(line)
        elif not self.delivery:
            print(line, file=sys.stderr)

    def warn(self, dropped: list[str], replaced: list[str]) -> None:
        for finding in describe_changes(self.client, dropped, replaced):
            self.say("warning[{code}]: {message}\n  hint: {hint}".format(**finding))

    def completed(self, request: dict[str, Any], artifacts: str) -> dict[str, Any]:
        words = read_words(sys.argv)
        model_dir = model_dir_of(words, Params(read_yaml(words.params)), artifacts.partition("/cerebras_logs")[0])
        request = {**request, "model_dir": model_dir, "params": params_file_of(words), "client": self.client.facts()}
        if self.launch.waits_for_volumes and os.path.isfile(sys.argv[0]):
            request["script"] = os.path.abspath(sys.argv[0])
        return {**request, "started_ns": self.launch.started_ns}

    def run_pre_step(self, request: dict[str, Any], list_volumes: ListVolumes) -> Delivery | None:
        """The cluster is asked for its volumes only if the pre-step has nowhere to put the packages."""
        report = self.launch.ask({**request, "offers_volumes": True})
        if report.get("needs_volumes"):
            report = self.launch.ask({**request, "volumes": list_volumes()})
        return Delivery.of(report["delivery"]) if "delivery" in report else None

    def deliver(
        self, request: dict[str, Any], artifacts: str = "model_dir", list_volumes: ListVolumes = list
    ) -> Delivery | None:
        """Runs the pre-step, or checks the paths that `launch` missed. Nothing if `--always` cannot serve the job."""
        ready = self.delivery
        if ready and ready.is_place_unconfirmed:
            own = request.get("own_mounts", [])
            is_reached = spelt_under(own, ready.snapshot) or spelt_under(shared_folders(list_volumes()), ready.snapshot)
            ready.is_place_unconfirmed = False
            ready = self.delivery = ready if is_reached else None
        if ready is None:
            self.delivery = self.run_pre_step(self.completed(request, artifacts), list_volumes)
        elif "loader" in request:
            self.delivery = self.run_pre_step(
                self.completed({**request, "delivery": vars(ready)}, artifacts), list_volumes
            )
            self.replaced.append(ready)
        elif unseen := [path for path in request["python_paths"] if os.path.realpath(path) not in ready.checked_paths]:
            ready.checked_paths += map(os.path.realpath, unseen)
            with contextlib.suppress(Refusal):  # It would only have warned.
                self.launch.ask({**request, "python_paths": unseen, "is_delivered": True})
        return self.delivery

    def name_image(self, debug_args: Any, delivery: Delivery) -> None:
        skips_mount = self.client.obeys_debug_arg and not delivery.keep_venv_mount
        own_images = [earlier.image for earlier in self.replaced]
        self.warn([], impose(debug_args, self.client, delivery.image, own_images, skips_mount=skips_mount))

    def announce(self, delivery: Delivery) -> None:
        venv = "and the client also mounts the venv" if delivery.keep_venv_mount else "with no mount of the venv"
        self.say(f"cswbuild: the workers will run `{delivery.image or delivery.snapshot}`, {venv}")

    def loaded(self, debug_args: Any) -> None:
        """A client that is not recognised may never come to `take_over`, so it is dealt with at the first sight."""
        if self.asks(debug_args) and not self.client.is_recognised and (delivery := self.deliver({"python_paths": []})):
            self.name_image(debug_args, delivery)


class Parsers:
    """Stands for `text_format` or `json_format` in the client's module for debug args.

    The flag's field becomes its label, which the client carries wherever the debug args go.
    """

    def __init__(self, job: Job, real: ModuleType) -> None:
        self.job, self.real = job, real

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def Parse(self, text: Any, debug_args: Any, *more: Any, **named: Any) -> Any:
        is_ours = self.real.__name__.endswith("text_format") and isinstance(text, str)
        if not is_ours or not (FLAG in text or self.job.launch.delivery or text.startswith(COPY_MARK)):
            return self.real.Parse(text, debug_args, *more, **named)
        outline, is_copy = outline_of(text), text.startswith(COPY_MARK)
        fields = outline.find("debug_usr", FLAG)
        if self.job.launch.delivery or outline.is_flagged() or not all(is_off(field.value) for field in fields):
            self.job.warn(merge_text(outline, debug_args), [])
        else:
            self.real.Parse(without(outline, fields), debug_args, *more, **named)
        if outline.flag_fields() and not outline.is_flagged() and not is_copy:
            self.job.launch.always = False
        if is_copy:
            self.take_copy(text, debug_args)
        else:
            set_label(debug_args, outline.is_flagged() and not self.job.is_overruled)
        self.job.loaded(debug_args)
        return debug_args

    def take_copy(self, text: str, debug_args: Any) -> None:
        """Lifts the ban on the mount that is there for a job without the adapter. Another job gets the same image."""
        if not self.job.client.obeys_debug_arg and hasattr(debug_args.debug_usr, "skip_user_venv_mount"):
            debug_args.debug_usr.skip_user_venv_mount = False
        if not self.job.launch.delivery and not self.job.is_overruled:
            self.job.launch.image = "".join(re.findall(r'image: "(.*@sha256:.*)"', text)[:1])
            set_label(debug_args, True)

    def ParseDict(self, settings: Any, debug_args: Any, *more: Any, **named: Any) -> Any:
        holders = [at(settings, "debug_mgr", "labels"), at(settings, "debug_usr")]
        for flag in [holder.pop(FLAG) for holder in holders if isinstance(holder, dict) and FLAG in holder][-1:]:
            if not is_on(flag) and not is_off(flag):
                raise Refusal(f"the debug arg `{FLAG}` is `{flag}`", "write `true` or `false`")
            self.job.is_overruled = is_off(flag)
            set_label(debug_args, is_on(flag))
            if is_off(flag):
                self.job.launch.delivery, self.job.launch.always = None, False
        if self.job.asks(debug_args):
            self.job.warn(list(drop_unknown_keys(settings, debug_args.DESCRIPTOR)), [])
        self.real.ParseDict(settings, debug_args, *more, **named)
        self.job.loaded(debug_args)
        return debug_args


def set_label(debug_args: Any, is_flagged: bool) -> None:
    if is_flagged or has_label(debug_args):
        debug_args.debug_mgr.labels[FLAG] = str(is_flagged).lower()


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
        self.volumes: list[dict[str, Any]] | None = None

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
        folder = self.job.launch.capture
        request = {**request_of(manager), "loader": self.describe_loader(manager, folder)}
        request["cluster"] = ask_cluster(self.module, manager, may_connect=False)
        with open(f"{folder}/request.json", "w") as file:
            json.dump({"format": FORMAT, **self.job.completed(request, artifacts_of(manager))}, file)
        os._exit(0)

    def describe_loader(self, manager: Any, folder: str) -> dict[str, Any]:
        """With what the job will give its workers. It has no `file` if the client has not shown the loader."""
        loader = self.job.loader
        try:
            return self.describe_known_loader(manager, folder) if loader.is_known() else {"name": "unknown"}
        except Exception:  # No job is stopped because its loader cannot be rehearsed.
            return {"name": "unknown"}
        finally:
            loader.is_wanted = False

    def describe_known_loader(self, manager: Any, folder: str) -> dict[str, Any]:
        config = config_of(manager)
        debug_args = manager.construct_debug_args() if hasattr(manager, "construct_debug_args") else manager._debug_args
        mounts_volumes = mounts_by_itself(manager) and getattr(config, "mount_all", True)
        volumes = self.ask_volumes(manager) if mounts_volumes and not self.job.launch.capture else []
        return {
            **self.job.loader.save(folder, dict(getattr(getattr(debug_args, "debug_wrk", None), "env_vars", {}))),
            "mounts": dict(places_of(config.mount_dirs)),
            "mounts_volumes": bool(mounts_volumes),
            "volumes": [volume["path"] for volume in volumes if volume["path"]],
        }

    def take_over(self, manager: Any, is_last_chance: bool = False) -> Delivery | None:
        if self.job.launch.capture:
            self.hand_in_and_exit(manager)
        self.replaces_venv = self.job.is_overruled = False
        delivery = self.delivery_for(manager, is_last_chance)
        if delivery:
            self.job.name_image(manager._debug_args, delivery)
            self.replaces_venv = not delivery.keep_venv_mount
            self.set_paths(manager, delivery)
            self.job.announce(delivery)
        return delivery

    def delivery_for(self, manager: Any, is_last_chance: bool) -> Delivery | None:
        job = self.job
        is_flagged = job.asks(manager._debug_args)
        if not is_flagged and not job.counts_as_asking(manager._debug_args, list(config_of(manager).job_labels or [])):
            return None
        cluster = ask_cluster(self.module, manager, may_connect=job.delivery is None)
        request = {**request_of(manager), "is_unflagged": not is_flagged, "cluster": cluster}
        try:
            with tempfile.TemporaryDirectory(prefix="cswbuild-") as folder:
                if job.loader.is_wanted and (is_last_chance or job.loader.arguments or job.loader.iterated is not None):
                    request["loader"] = self.describe_loader(manager, folder)
                delivery = job.deliver(request, artifacts_of(manager), lambda: self.ask_volumes(manager))
        except Exception as error:
            if is_flagged or isinstance(error, Unfit):
                raise
            delivery = None
            job.say("warning[venv-mounted]: cswbuild cannot be run for this job, so the client mounts the live venv")
        job.launch.always = job.launch.always and delivery is not None
        return delivery

    def ask_volumes(self, manager: Any) -> list[dict[str, Any]]:
        if self.volumes is None:
            self.volumes = list_volumes(self.module, manager)
        return self.volumes

    def add_mounts(self, manager: Any, delivery: Delivery) -> None:
        """Only as it asks for workers has the client added the volumes that it mounts by itself."""
        own = config_of(manager).mount_dirs
        mounts = getattr(manager, "mgmt_mount_dirs", own)
        known = [*shared_folders(self.volumes or []), *folders_at_own_paths(mounts)]
        for path, place in lacking_mounts(mounts, delivery.mount_dirs, delivery.placements):
            own.append(self.module.MountDir(path=spelt_under(known, path) or path, container_path=place))

    def set_paths(self, manager: Any, delivery: Delivery) -> None:
        """The lists are changed in place: an assignment would shuffle them, and bring the site's defaults back."""
        config = config_of(manager)
        leaving = delivery.python_paths + (delivery.bundled_paths if self.replaces_venv else [])
        leaving += [path for earlier in self.job.replaced for path in earlier.python_paths]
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
        if not should_skip or self.job.launch.capture:
            self.take_over(manager)
        return original(manager, should_skip, *more, **named)

    def copy_user_venv(self, original: Any, *given: Any, **named: Any) -> Any:
        return None if self.replaces_venv else original(*given, **named)

    def pip_list(self, original: Any, *given: Any, **named: Any) -> Any:
        """The client puts the live folder of each editable on the workers' path."""
        return [] if self.replaces_venv and named.get("editable") else original(*given, **named)

    def request_execute_job(self, original: Any, manager: Any, cluster: Any, *more: Any, **named: Any) -> Any:
        if delivery := self.take_over(manager, is_last_chance=True):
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


job_of = functools.lru_cache(maxsize=None)(Job)


class ClientLoader(machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        job = job_of("cerebras.appliance" if self.name.startswith("cerebras.") else "cerebras_appliance")
        if self.name.endswith(".dataloader"):
            if hasattr(getattr(module, "DataLoader", None), "__iter__"):
                wrap(module.DataLoader, "__iter__")(job.loader.iterate)
        elif self.name.endswith(".appliance_client"):
            if hasattr(module, "fw_user_serialize"):
                wrap(module, "fw_user_serialize")(job.loader.serialize)
        elif not self.name.endswith("appliance_manager"):
            for name in {"text_format", "json_format"}.intersection(vars(module)):
                setattr(module, name, Parsers(job, getattr(module, name)))
        elif job.client.is_recognised:
            Manager(job, module).install()
        elif hasattr(module, "ApplianceManager"):
            watch_construction(job, module.ApplianceManager)


class ClientFinder(machinery.FileFinder):
    """Python's own finder for a folder of the client, but for the modules that are adapted."""

    def __init__(self, folder: str) -> None:
        super().__init__(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        is_adapted = fullname.rpartition(".")[2] in ADAPTED
        if spec and is_adapted and fullname.startswith("cerebras") and str(spec.origin).endswith(".py"):
            spec.loader = ClientLoader(fullname, str(spec.origin))
        return spec
