"""Makes the Cerebras client give the workers the image, and only the image.

It wraps a few of the client's functions as their modules load, in the job's own process. With the flag off, each
wrapper changes nothing. Two still take note of the loader, since the flag may be turned on later.
"""

# ruff: noqa: ANN401
from __future__ import annotations

import functools
from importlib import machinery
from types import ModuleType

from .job import Job
from .manager import Manager, watch_construction, wrap
from .parsers import Parsers

ADAPTED = ("appliance_client", "appliance_manager", "dataloader", "debug_args", "run_utils")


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
