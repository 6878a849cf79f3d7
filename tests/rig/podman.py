"""Real podman, with storage of its own, running images as a worker would."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from rig.commands import run
from rig.images import with_transport
from rig.product import Result

AS_A_WORKER = ["--network=none", "--read-only", "--read-only-tmpfs=false", "--user=12345"]

# podman's default limits can exceed the hard ones, where the tests themselves run in a container.
LIMITS = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"]


class Podman:
    """Its storage lasts for the length of a `with` block."""

    def __enter__(self):
        # Not under pytest's folder: podman limits the length of these paths.
        self.folder = Path(tempfile.mkdtemp(prefix="podman-"))
        self.command = [
            shutil.which("podman") or "podman",
            "--runtime=runc",
            "--cgroup-manager=cgroupfs",
            "--events-backend=none",
        ]
        self.command += [f"--{name}={self.folder / name}" for name in ("root", "runroot", "tmpdir")]
        if run("stat", "--file-system", "--format=%T", self.folder).strip() == "overlayfs":
            self.command += ["--storage-driver=vfs"]
        else:
            self.command += ["--storage-driver=overlay", "--storage-opt=overlay.skip_mount_home=true"]
        self.pulled = {}
        return self

    def __exit__(self, *_):
        run(*self.command, "rmi", "--all", "--force")
        if os.geteuid() != 0:
            run(*self.command, "system", "migrate")  # Ends the process that holds the user namespace open.
        shutil.rmtree(self.folder, ignore_errors=os.geteuid() != 0)

    def as_runtime(self):
        """A program for `--runtime` that stands for `podman run` with this storage."""
        wrapper = self.folder / "podman"
        wrapper.write_text(f'#!/bin/sh\nshift\nexec {shlex.join([*self.command, "run", *LIMITS])} "$@"\n')
        wrapper.chmod(0o755)
        return wrapper

    def pull(self, image):
        """Returns the image's id."""
        if "@sha256:" not in image or image not in self.pulled:
            self.pulled[image] = run(*self.command, "pull", "-q", "--tls-verify=false", with_transport(image)).strip()
        return self.pulled[image]

    def run(self, image, *command, status=0, options=(), timeout=300):
        """Checks the exit status unless `status` is None."""
        words = [*self.command, "run", "--rm", *AS_A_WORKER, *LIMITS, *options, self.pull(image), *command]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout)
        assert status in (None, done.returncode), f"exit status {done.returncode}:\n{done.stdout}{done.stderr}"
        return Result(done.returncode, done.stdout, done.stderr)

    def python(self, image, code, **options):
        """What the code prints, without the last line end."""
        return self.run(image, "python", "-c", code, **options).stdout.removesuffix("\n")
