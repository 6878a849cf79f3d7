"""The adapter's side of its protocol with cswbuild. The other side is adapter.h, and FORMATS.md has the messages."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

from .flag import Refusal, is_on
from .hook import programs

FORMAT = 1
CHECKS_FAILED = 3
ALWAYS: bool = globals()["ALWAYS"]  # `load` in start.py gives these two.
STARTED: float = globals()["STARTED"]


class Unfit(Refusal):
    """The job would fail on its workers, with cswbuild or without it."""


@dataclass
class Delivery:
    """How the job's packages reach its workers: in an image, or else in a snapshot that is mounted."""

    image: str  # One of these two is empty.
    snapshot: str
    mount_dirs: list[str]
    python_paths: list[str]
    placements: dict[str, str]  # For each place where an added file is to be mounted, its path.
    is_place_unconfirmed: bool  # Whether the snapshot is only where an earlier job had its own.
    bundled_paths: list[str]  # The import roots of the editables that it holds.
    checked_paths: list[str]  # The job's Python paths that cswbuild has seen.
    keep_venv_mount: bool
    quiet: bool
    record: str  # The job's folder in `MODEL_DIR/cswbuild`.
    stamp: dict[str, Any]  # These two are only given back, with the job's loader.
    mend: str

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Delivery:
        if fields["format"] != FORMAT:
            raise Refusal("the venv's hook is from another version", "run `cswbuild hook install` again")
        return cls(**{name: fields[name] for name in cls.__annotations__})

    def say(self, line: str) -> None:
        if not self.quiet:
            print(line, file=sys.stderr, flush=True)


class Launch:
    """What `cswbuild launch` told this process or one above it. A job that the hook let pass has none of it."""

    def __init__(self) -> None:
        told = json.loads(os.environ.get("CSWBUILD_LAUNCHED") and os.environ.get("CSWBUILD_JOB") or "{}")
        if told.get("venv") not in (None, "", os.path.realpath(sys.prefix)):
            told = {}  # A job in another venv is another job.
        self.image = ""  # That of an earlier job whose debug args this one has loaded.
        self.options: list[str] = told["options"][1:] if told else ["--venv", sys.prefix]  # The first is `launch`.
        self.folder: str | None = told.get("folder")
        self.delivery = Delivery.of(told["delivery"]) if told.get("delivery") else None
        self.unasked = Delivery.of(told["unasked"]) if told.get("unasked") else None  # What `--always` has made ready.
        self.always: bool = told.get("always", is_on(os.environ.get("CSWBUILD_ALWAYS") or ALWAYS))
        self.waits_for_volumes: bool = told.get("waits_for_volumes", False)
        self.capture: str = told.get("capture", "")  # The folder where `check` and `analyze` want the job's loader.
        is_interactive = hasattr(sys, "ps1") or "ipykernel" in sys.modules  # There, to edit and reload is usual.
        self.started_ns = 0 if is_interactive else int(STARTED * 1e9)

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        """Runs the pre-step now, and returns its report. Its findings go to the job's standard error."""
        arguments = [
            "pre-step",
            *self.options,
            "--json",
            "--",
            sys.executable,
            json.dumps({"format": FORMAT, **request}),
        ]
        variables = dict(os.environ)
        if self.image:
            variables["CSWBUILD_IMAGE"] = self.image
        folder = self.folder if self.folder and os.path.isdir(self.folder) else None
        for program in programs():
            try:
                done = subprocess.run(
                    [program, *arguments], env=variables, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
                )
            except OSError:
                continue
            if done.returncode != 0:
                raise (Unfit if done.returncode == CHECKS_FAILED else Refusal)(
                    f"the pre-step failed with status {done.returncode}, so the job asked for no workers",
                    "follow the hint of the error above",
                )
            return dict(json.loads(done.stdout))
        raise Refusal(
            f"this run sets `build_custom_worker`, but cswbuild cannot be run from `{programs()[0]}` or `PATH`",
            "install cswbuild again, or turn the flag off",
        )
