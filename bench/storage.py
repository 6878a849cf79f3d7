"""A folder that is on the local disk, or on the stand-in file server while that is mounted over it."""

import os
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rig.commands import run

LATENCY = 500  # Microseconds.


@dataclass
class Usage:
    seconds: float
    requests: int


@contextmanager
def mounted(folder: Path, latency: int | None) -> Iterator[Callable[[], int]]:
    """Mounts it afresh, as on a node that has not seen its files, and yields a way to count the requests since.

    With no latency, the folder stays on the local disk. With a latency of zero, it is served as fast as can be.
    """
    run("sync", "--file-system", folder)
    if latency is None:
        yield lambda: 0
        return
    counts = folder.with_suffix(".counts")

    def requests() -> int:
        return int(struct.unpack_from("Q", counts.read_bytes())[0])

    # In a session of its own, it outlasts a Ctrl-C for as long as its users take to end.
    command = [os.environ["FILE_SERVER"], str(folder), str(latency), str(counts)]
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            while not folder.is_mount():
                assert server.poll() is None, "the file server could not be mounted; it needs root and /dev/fuse"
                time.sleep(0.01)
            before = requests()
            yield lambda: requests() - before
        finally:
            server.terminate()
