"""What the pre-step must know of an installed Cerebras client."""

# Protobuf and the client, whose types these are, are there only in the job's venv.
# ruff: noqa: ANN401
from __future__ import annotations

import importlib
import os
import sys
import types
from typing import Any

SCHEMA = "pb.workflow.appliance.common.common_config_pb2"
MANAGER = ("class ApplianceManager", "def build_worker_image(self,should_skip", "def request_execute_job(")


class Client:
    """The package `cerebras.appliance`, which was `cerebras_appliance` up to release 2.1."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.folder = sys.modules[package].__path__[0]
        source = "".join(self.read("appliance_manager.py").split())

        def has(*parts: str) -> bool:
            return all("".join(part.split()) in source for part in parts)

        # Up to release 2.3 a debug arg prevents the mount. Later ones refuse that, and mount in `copy_user_venv`.
        self.obeys_debug_arg = has("self._mount_user_venv") and not has("venv mounting are disabled")
        is_adaptable = has("def copy_user_venv(", "self.copy_user_venv(", "in pip_list(editable=True)")
        self.is_recognised = has(*MANAGER, "self._debug_args") and (self.obeys_debug_arg or is_adaptable)

    @classmethod
    def find(cls) -> Client | None:
        """Runs no `__init__.py` of the client's, as these import gRPC and more."""
        for site in sys.path:
            for package in ("cerebras.appliance", "cerebras_appliance"):
                folder = os.path.join(site, *package.split("."))
                if os.path.isfile(os.path.join(folder, *SCHEMA.split(".")) + ".py"):
                    stand_in_for(package, folder)
                    return cls(package)
        return None

    def read(self, name: str) -> str:
        try:
            with open(os.path.join(self.folder, name), encoding="utf-8", errors="replace") as file:
                return file.read()
        except OSError:
            return ""

    def new_debug_args(self) -> Any:
        return importlib.import_module(f"{self.package}.{SCHEMA}").DebugArgs()

    def version(self) -> str:
        try:
            return str(importlib.import_module(f"{self.package}._version").__version__).partition("+")[0]
        except (ImportError, AttributeError):
            return "unknown"

    def image_fields(self) -> list[tuple[str, ...]]:
        """Those of `debug_mgr` that the client's own build fills. Every release keeps the oldest."""
        manager = self.new_debug_args().debug_mgr
        names = manager.DESCRIPTOR.fields_by_name
        sidecars: list[tuple[str, ...]] = [
            (name, "image") for name in names if name.endswith("_sidecar") and hasattr(getattr(manager, name), "image")
        ]
        if sidecars:
            return sidecars
        if "custom_streamer_image" in names:
            return [("custom_streamer_image",)]
        return [("task_spec_hints", "worker", "container_image")] if "task_spec_hints" in names else []

    def facts(self) -> dict[str, Any]:
        fields = self.image_fields()
        return {
            "version": self.version(),
            "is_recognised": self.is_recognised,
            "takes_image": bool(fields),
            "needs_cbcore_base": any("task_spec_hints" in field for field in fields),
        }


def stand_in_for(package: str, folder: str) -> None:
    module = sys.modules[package] = types.ModuleType(package)
    module.__path__ = [folder]
    if "." in package:
        stand_in_for(package.rpartition(".")[0], os.path.dirname(folder))
