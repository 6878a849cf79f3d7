"""Real containerd, as Kubernetes has, with a root, a state and a socket of its own. Mark its tests `root`."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from rig.commands import run

CONFIG = """
version = 2
root = {root}
state = {state}
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]

[grpc]
address = {socket}
"""


class Containerd:
    """Runs for the length of a `with` block."""

    def __enter__(self):
        assert os.geteuid() == 0, "containerd needs root"
        # Not under pytest's folder: a socket's path must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="containerd-"))
        places = {name: json.dumps(str(self.folder / name)) for name in ("root", "state", "socket")}
        (self.folder / "config.toml").write_text(CONFIG.format(**places))
        on_overlay = run("stat", "--file-system", "--format=%T", self.folder).strip() == "overlayfs"
        self._snapshotter = "--snapshotter=" + ("native" if on_overlay else "overlayfs")
        log = self.folder / "log"
        with log.open("w") as output:
            command = ["containerd", "--config", self.folder / "config.toml"]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 60
            while "successfully booted" not in log.read_text():
                assert self._process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.folder)

    def ctr(self, *arguments):
        return run("ctr", "--address", self.folder / "socket", *arguments, stdin=subprocess.DEVNULL, timeout=900)

    def pull(self, image):
        """`image` is in a registry on loopback."""
        self.ctr("images", "pull", "--plain-http", self._snapshotter, image)

    def layer_folders(self):
        """One for each layer that it has unpacked."""
        return set(self.folder.glob("root/io.containerd.snapshotter.*/snapshots/*"))

    def run(self, image, *command):
        """What the command prints, on a read-only root with no network."""
        self.pull(image)
        return self.start(image, *command)

    def start(self, image, *command, options=()):
        private = [*options, f"--runc-root={self.folder}/runc", f"--fifo-dir={self.folder}/fifo", "--cgroup="]
        return self.ctr("run", "--rm", "--read-only", self._snapshotter, *private, image, uuid.uuid4().hex, *command)
