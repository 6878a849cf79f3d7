"""Asks a job's workers for their reports, and watches for those while the job runs.

When a worker dies, the client may fail, or may wait for it for hours. So a thread looks for reports from the moment
that the workers are asked for, and once more as the job ends. cswbuild itself reads and prints them.
"""

# ruff: noqa: ANN401
from __future__ import annotations

import atexit
import contextlib
import json
import os
import threading
import time
from typing import Any
from urllib.parse import quote

from .delivery import Delivery, Launch
from .volumes import cluster_of, is_under, places_of

# The entry names the record folder, but is no path on that storage. Python looks into each entry of its path before
# any code runs, and would hang with the storage.
ENTRY = "/cswbuild-report-to"
SILENCE = 300  # For how many seconds the workers may be running before it is said that none has reported.
LONGEST_PAUSE = 15
LAST_LOOK = 60  # For how many seconds a job that is ending waits for the last look.


def place_on_workers(folder: str, mounts: list[Any]) -> str:
    """Where the workers have a folder of this machine. Empty if none of the mounts holds it."""
    real = os.path.realpath(folder)
    for place, source in places_of(mounts):
        if is_under(real, [os.path.realpath(source)]):
            return os.path.normpath(os.path.join(place, os.path.relpath(real, os.path.realpath(source))))
    return ""


class Watch:
    """One for each record folder, however often its job asks for workers."""

    def __init__(self, delivery: Delivery, launch: Launch) -> None:
        self.delivery, self.launch = delivery, launch
        self.is_mounted = True
        self.silent_until = float("inf")
        self.has_spoken = False
        self.seen: dict[str, int] = {}  # The size of each file, since one may have been seen half written.
        self.told: list[str] = []
        self.process, self.ending = os.getpid(), threading.Event()
        self.thread = threading.Thread(target=self.run, name="cswbuild", daemon=True)
        self.thread.start()
        atexit.register(self.end)

    def run(self) -> None:
        pause, is_last = 0.5, False
        while not is_last:
            is_last = self.ending.wait(pause)
            pause = min(pause * 1.2, LONGEST_PAUSE)
            with contextlib.suppress(Exception):  # Nothing here may disturb the job.
                self.look(is_last)
            if not self.has_spoken and (is_last or time.monotonic() > self.silent_until):
                self.has_spoken = True
                cause = "no worker has reported" if self.is_mounted else "no mount holds the model folder"
                self.delivery.say(f"cswbuild: what the workers ran is unconfirmed, since {cause}")

    def look(self, is_last: bool) -> None:
        record = self.delivery.record
        names = [name for name in os.listdir(record) if name.startswith("worker-")]
        files = {name: os.path.getsize(os.path.join(record, name)) for name in names}
        if files != self.seen or (is_last and set(files) - set(self.told)):
            self.seen = files
            question = {"record": record, "told": self.told, "is_last": is_last}
            question.update(image=self.delivery.image, snapshot=self.delivery.snapshot)
            self.told = self.launch.ask({"reports": question})["told"]
            self.has_spoken = self.has_spoken or bool(self.told)

    def end(self) -> None:
        if os.getpid() == self.process:
            self.ending.set()
            self.thread.join(LAST_LOOK)


watches: dict[str, Watch] = {}


class ReportingCluster:
    """Stands for the management client, and adds the entry to the request for workers."""

    def __init__(self, real: Any, delivery: Delivery, launch: Launch) -> None:
        self.real, self.delivery, self.launch = real, delivery, launch

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def init_execute_job(self, *given: Any, **named: Any) -> Any:
        record = self.delivery.record
        with contextlib.suppress(OSError), open(os.path.join(record, "cluster.json"), "w") as file:
            json.dump({"format": 1, **cluster_of(self.real)}, file)
        place = place_on_workers(record, named.get("mount_dirs") or [])
        if "python_paths" in named:  # A cluster may mount more than the request names.
            named["python_paths"] = [*(named["python_paths"] or []), ENTRY + quote(os.fsencode(place or record))]
        watch = watches[record] = watches.get(record) or Watch(self.delivery, self.launch)
        watch.delivery, watch.is_mounted = self.delivery, bool(place)
        response = self.real.init_execute_job(*given, **named)  # It returns once the workers' pods are ready.
        watch.silent_until = time.monotonic() + SILENCE
        return response
