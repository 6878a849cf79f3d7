"""The processes below this one: their memory, and their end."""

from __future__ import annotations

import ctypes
import os
import signal
import time
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """What a loader orphans then stays ours to end."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(int(name))
    found = [os.getpid()]
    for process in found:
        found += children.pop(process, [])
    return found[1:]


def end_descendants() -> None:
    deadline = time.monotonic() + 5  # One that waits for a dead file server cannot be killed.
    while (left := descendants()) and time.monotonic() < deadline:
        for process in left:
            with suppress(OSError):
                os.kill(process, signal.SIGKILL)
        time.sleep(0.01)
        for process in left:
            with suppress(OSError):
                os.waitpid(process, os.WNOHANG)


def bytes_in(path: str, field: bytes) -> int:
    with suppress(OSError), open(path, "rb") as file:
        return next((int(line.split()[1]) * 1024 for line in file if line.startswith(field)), 0)
    return 0


def memory_in_use() -> int:
    """Pages that processes share are counted once, where the kernel tells."""
    return sum(
        bytes_in(f"/proc/{process}/smaps_rollup", b"Pss:") or bytes_in(f"/proc/{process}/status", b"VmRSS:")
        for process in descendants()
    )
