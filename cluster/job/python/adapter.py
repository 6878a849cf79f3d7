"""Makes the Cerebras client give the workers the image, and only the image.

It wraps a few of the client's functions as their modules load, in the job's own process. With the flag off, each
wrapper just calls what it wraps.
"""

# ruff: noqa: ANN401
from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from importlib import machinery
from types import ModuleType
from typing import Any, Callable

from .client import Client
from .debug_args import COPY_MARK, describe_changes, drop_unknown_keys, has_label, impose, merge_text, without
from .delivery import Delivery, Launch
from .flag import FLAG, Refusal, is_off, is_on, outline_of
from .look import Params, at, model_dir_of, read_words, read_yaml


class Job:
    """One for each process. A child learns what `launch` did from its variables."""

    def __init__(self, package: str) -> None:
        self.client = Client(package)
        self.launch = Launch()
        self.delivery = self.launch.delivery
        self.is_overruled = False  # Whether `--debug_args` or the params turned the flag off for the next job.
        self.said: set[str] = set()

    def asks(self, debug_args: Any) -> bool:
        return self.launch.delivery is not None or has_label(debug_args)

    def say(self, line: str) -> None:
        if self.delivery and line not in self.said:
            self.said.add(line)
            self.delivery.say(line)
        elif not self.delivery:
            print(line, file=sys.stderr)

    def warn(self, dropped: list[str], replaced: list[str]) -> None:
        for finding in describe_changes(self.client, dropped, replaced):
            self.say("warning[{code}]: {message}\n  hint: {hint}".format(**finding))

    def deliver(self, mount_dirs: list[str], python_paths: list[str], artifacts: str = "model_dir") -> Delivery:
        """Runs the pre-step if the look at the command line missed the flag, or checks the paths that it missed."""
        request = {"client": self.client.facts(), "mount_dirs": mount_dirs, "python_paths": python_paths}
        if self.delivery is None:
            words = read_words(sys.argv)
            model_dir = model_dir_of(words, Params(read_yaml(words.params)), artifacts.partition("/cerebras_logs")[0])
            self.delivery = Delivery.of(self.launch.ask({**request, "model_dir": model_dir}))
        elif unseen := [path for path in python_paths if os.path.realpath(path) not in self.delivery.checked_paths]:
            self.delivery.checked_paths += map(os.path.realpath, unseen)
            with contextlib.suppress(Refusal):  # It would only have warned.
                self.launch.ask({**request, "python_paths": unseen, "is_delivered": True})
        return self.delivery

    def name_image(self, debug_args: Any, delivery: Delivery) -> None:
        skips_mount = self.client.obeys_debug_arg and not delivery.keep_venv_mount
        self.warn([], impose(debug_args, self.client, delivery.image, skips_mount=skips_mount))

    def announce(self, delivery: Delivery) -> None:
        venv = "and the client also mounts the venv" if delivery.keep_venv_mount else "with no mount of the venv"
        self.say(f"cswbuild: the workers will run `{delivery.image or delivery.snapshot}`, {venv}")

    def loaded(self, debug_args: Any) -> None:
        """A client that is not recognised may never come to `take_over`, so it is dealt with at the first sight."""
        if self.asks(debug_args) and not self.client.is_recognised:
            self.name_image(debug_args, self.deliver([], []))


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
                self.job.launch.delivery = None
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

    def install(self) -> None:
        owner = self.module.ApplianceManager
        wrap(owner, "build_worker_image")(self.build_worker_image)
        wrap(owner, "request_execute_job")(self.request_execute_job)
        if not self.job.client.obeys_debug_arg:
            wrap(owner, "copy_user_venv")(self.copy_user_venv)
            wrap(self.module, "pip_list")(self.pip_list)

    def take_over(self, manager: Any) -> None:
        self.replaces_venv = self.job.is_overruled = False
        if not self.job.asks(manager._debug_args):
            return
        config = config_of(manager)
        mounts_all = hasattr(manager, "configure_cluster_volumes") and getattr(config, "automount", True)
        delivery = self.job.deliver(
            ["/"] if mounts_all else [os.path.abspath(mount.path) for mount in config.mount_dirs],
            [os.path.abspath(path) for path in config.python_paths],
            str(getattr(manager, "_mgmt_client_args", {}).get("workdir", "model_dir")),
        )
        self.job.name_image(manager._debug_args, delivery)
        self.replaces_venv = not delivery.keep_venv_mount
        self.set_paths(manager, delivery)
        self.job.announce(delivery)

    def set_paths(self, manager: Any, delivery: Delivery) -> None:
        """The lists are changed in place: an assignment would shuffle them, and bring the site's defaults back."""
        config = config_of(manager)
        leaving = delivery.python_paths + (delivery.bundled_paths if self.replaces_venv else [])
        kept = [path for path in config.python_paths if path not in leaving and os.path.realpath(path) not in leaving]
        config.python_paths[:] = kept + delivery.python_paths
        mounts = [self.module.MountDir(path=folder, container_path=folder) for folder in delivery.mount_dirs]
        config.mount_dirs.extend([mount for mount in mounts if mount not in config.mount_dirs])
        if delivery.snapshot and self.replaces_venv and hasattr(self.module, "UserSidecarEnv"):
            # The weight servers' sidecars are told of the venv in this way alone.
            site = next(path for path in delivery.python_paths if path.endswith("site-packages"))
            manager._user_sidecar_env = self.module.UserSidecarEnv(mount_dir=None, python_path=site)
        if not hasattr(manager, "_cswbuild_paths"):
            manager._cswbuild_paths = set(config.python_paths)

    def build_worker_image(
        self, original: Any, manager: Any, should_skip: bool = False, *more: Any, **named: Any
    ) -> Any:
        if not should_skip:
            self.take_over(manager)
        return original(manager, should_skip, *more, **named)

    def copy_user_venv(self, original: Any, *given: Any, **named: Any) -> Any:
        return None if self.replaces_venv else original(*given, **named)

    def pip_list(self, original: Any, *given: Any, **named: Any) -> Any:
        """The client puts the live folder of each editable on the workers' path."""
        return [] if self.replaces_venv and named.get("editable") else original(*given, **named)

    def request_execute_job(self, original: Any, manager: Any, cluster: Any, *more: Any, **named: Any) -> Any:
        self.take_over(manager)
        if self.replaces_venv:
            cluster = GuardedCluster(cluster, manager._cswbuild_paths, self.job.client)
        return original(manager, cluster, *more, **named)


def config_of(manager: Any) -> Any:
    return manager.cluster_config if hasattr(manager, "cluster_config") else manager._cs_config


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
        if not self.name.endswith("appliance_manager"):
            for name in {"text_format", "json_format"}.intersection(vars(module)):
                setattr(module, name, Parsers(job, getattr(module, name)))
        elif job.client.is_recognised:
            Manager(job, module).install()
        elif hasattr(module, "ApplianceManager"):
            watch_construction(job, module.ApplianceManager)


class ClientFinder(machinery.FileFinder):
    """Python's own finder for a folder of the client, but for three modules."""

    def __init__(self, folder: str) -> None:
        super().__init__(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        is_adapted = fullname.rpartition(".")[2] in ("appliance_manager", "debug_args", "run_utils")
        if spec and is_adapted and fullname.startswith("cerebras") and str(spec.origin).endswith(".py"):
            spec.loader = ClientLoader(fullname, str(spec.origin))
        return spec
