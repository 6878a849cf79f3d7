"""The adapter's side of its protocol with cswbuild. The other side is adapter.h, and FORMATS.md has the messages."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .flag import Refusal, is_on, read_text
from .hook import programs
from .link import STOP, Stopped, connect, exchange, failures, launched, listen_for_stop

if TYPE_CHECKING:
    from socket import socket

FORMAT = 1
ALWAYS: bool = globals()["ALWAYS"]  # `load` in start.py gives these two.
STARTED: float = globals()["STARTED"]


@dataclass
class Delivery:
    """How the job's packages reach its workers: in an image, or else in a snapshot that is mounted."""

    image: str  # One of these two is empty.
    snapshot: str
    mount_dirs: list[str]
    python_paths: list[str]
    placements: dict[str, str]  # For each place where an added file is to be mounted, its path.
    bundled_paths: list[str]  # The import roots of the editables that it holds.
    checked_paths: list[str]  # The job's Python paths that cswbuild has seen.
    keep_venv_mount: bool
    quiet: bool
    record: str  # The job's folder in `MODEL_DIR/cswbuild`.
    mend: str  # It is only given back.

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Delivery:
        if fields["format"] != FORMAT:
            raise Refusal("the venv's hook is from another version", "run `cswbuild hook install` again")
        return cls(**{name: fields[name] for name in cls.__annotations__})

    def say(self, line: str) -> None:
        if not self.quiet:
            print(line, file=sys.stderr, flush=True)


class Answer:
    """What the pre-step makes of a request. A thread waits for it, and interrupts the job if it is a failure."""

    def __init__(self, link: socket, request: dict[str, Any]) -> None:
        self.reply: tuple[int, bytes] | None = None
        self.can_interrupt = listen_for_stop()
        text = json.dumps({"format": FORMAT, **request}).encode()
        self.thread = threading.Thread(target=self.receive, args=(link, text), name="cswbuild", daemon=True)
        self.thread.start()

    def receive(self, link: socket, request: bytes) -> None:
        self.reply = exchange(link, request)
        if self.reply and self.has_failed() and self.can_interrupt:
            failures.append(self.reply[0])
            signal.pthread_kill(threading.main_thread().ident or 0, STOP)

    def has_failed(self) -> bool:
        return self.reply is not None and self.reply[0] != 0

    def comes_within(self, seconds: float) -> bool:
        self.thread.join(seconds)
        return not self.thread.is_alive()

    def delivery(self) -> Delivery | None:
        """Waits for it. Nothing if the job is one of `--always` that cswbuild cannot serve."""
        self.thread.join()
        if self.reply is None:
            raise Refusal("the pre-step was killed, so the job asked for no workers", "submit the job again")
        status, delivery = self.reply
        if status:
            raise Stopped(status)
        return Delivery.of(json.loads(delivery)) if delivery else None


class Launch:
    """What `cswbuild launch` told this process or one above it. A job that the hook let pass has none of it."""

    def __init__(self) -> None:
        told = json.loads(os.environ.get("CSWBUILD_LAUNCHED") and os.environ.get("CSWBUILD_JOB") or "{}")
        if told.get("venv") not in (None, "", os.path.realpath(sys.prefix)):
            told = {}  # A job in another venv is another job.
        self.image = ""  # That of an earlier job whose debug args this one has loaded.
        self.options: list[str] = told["options"][1:] if told else ["--venv", sys.prefix]  # The first is `launch`.
        self.folder: str | None = told.get("folder")
        ready = told.get("delivery") or told.get("unasked")
        self.delivery = Delivery.of(ready) if ready else None  # What `launch` built before the job started.
        self.socket: str = told.get("socket", "")  # That of the pre-step which runs beside the job.
        self.checked_file: str = told.get("checked_file", "")  # The debug args whose faults that pre-step reports.
        self.is_flagged: bool = told.get("is_flagged", False)
        self.always: bool = told.get("always", is_on(os.environ.get("CSWBUILD_ALWAYS") or ALWAYS))
        self.capture: str = told.get("capture", "")  # The folder where `check` and `analyze` want the job's loader.
        is_interactive = hasattr(sys, "ps1") or "ipykernel" in sys.modules  # There, to edit and reload is usual.
        self.started_ns = 0 if is_interactive else told.get("started_ns") or int(STARTED * 1e9)

    def has_checked(self, debug_args: str) -> bool:
        try:
            return read_text(self.checked_file).split() == debug_args.split()
        except (OSError, Refusal):
            return False

    def send(self, request: dict[str, Any]) -> Answer:
        """Starts a pre-step beside this process if the job has none within reach."""
        link = connect(self.socket) if self.socket else None
        if link is None:
            self.socket = self.ask({"serve": os.getpid()})["socket"]
            link = connect(self.socket)
        if link is None:
            raise Refusal("the pre-step ended as soon as it had started", "follow the hint of any error above")
        launched.clear()  # From now on, the answer tells of any failure.
        variables = b"".join(b"%s=%s\0" % pair for pair in os.environb.items())
        return Answer(link, {**request, "variables": variables.hex()})

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        """Runs `cswbuild pre-step`, and returns its report. Its findings go to the job's standard error."""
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
                raise Refusal(
                    f"the pre-step failed with status {done.returncode}, so the job asked for no workers",
                    "follow the hint of the error above",
                )
            return dict(json.loads(done.stdout))
        raise Refusal(
            f"this run sets `build_custom_worker`, but cswbuild cannot be run from `{programs()[0]}` or `PATH`",
            "install cswbuild again, or turn the flag off",
        )
