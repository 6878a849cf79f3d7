"""FUSE filesystems, which stand in for those of a cluster."""

import subprocess
import time
from contextlib import contextmanager

from rig.venvs import Venv

# As on an NFS client, the kernel answers `stat` from memory for a minute.
CACHING_BINDFS = ["bindfs", "-f", "--no-allow-other", "-o", "attr_timeout=60,entry_timeout=60"]


@contextmanager
def mounted(command, folder, **options):
    """A venv on a FUSE filesystem, whose program stays in the foreground."""
    folder.mkdir(exist_ok=True)
    with subprocess.Popen([*command, folder], **options) as server:
        try:
            while not folder.is_mount():
                assert server.poll() is None
                time.sleep(0.01)
            yield Venv(folder)
        finally:
            server.terminate()
