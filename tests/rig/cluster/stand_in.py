"""Starts server.py, and reads what it was asked."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from rig.cluster.execution import executions_in


class StandInCluster:
    """Serves for the length of a `with` block, from the client in `venv`. Its record can be read afterwards too.

    Its image builder is off. `volume` is a folder to offer as an NFS volume or, with `for_venvs`, as one that is set
    aside for venvs. Client 2.0 asks the program `csctl` for volumes instead: put `programs` on the job's PATH.
    """

    def __init__(self, venv, volume=None, for_venvs=False, version="", compile_seconds=0):
        self.python = Path(venv, "bin/python")
        self.volumes = [str(volume)] if volume else []
        self.for_venvs = for_venvs
        self.variables = os.environ | {"STAND_IN_VERSION": version, "STAND_IN_COMPILE_SECONDS": str(compile_seconds)}
        self.ended = None

    def __enter__(self):
        self.folder = tempfile.TemporaryDirectory(prefix="cluster-")
        self.programs = Path(self.folder.name)
        self.write_csctl()
        self.log = self.programs / "calls.jsonl"
        self.log.touch()
        command = [self.python, "-I", "-B", Path(__file__).with_name("server.py"), self.log, *self.volumes]
        command += ["for-venvs"] * self.for_venvs
        self.server = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=self.variables
        )
        port = self.server.stdout.readline().strip()
        assert port, f"the stand-in cluster did not start in {self.python}"
        self.address = f"localhost:{port}"  # The client pings any other name.
        return self

    def __exit__(self, *_):
        self.server.kill()
        self.server.communicate()
        self.ended = self.record()
        self.folder.cleanup()

    @property
    def hold(self):
        """While this file exists, a job that asks for workers is kept waiting."""
        return Path(f"{self.log}.hold")

    def write_csctl(self):
        kind, labels = ("hostPath", {"allow-venv": "true"}) if self.for_venvs else ("nfs", {})
        items = [{kind: {"containerPath": folder}, "meta": {"labels": labels}} for folder in self.volumes]
        volumes = json.dumps({"items": items})
        csctl = self.programs / "csctl"
        csctl.write_text(f"#!/bin/sh\nprintf %s {shlex.quote(volumes)}\n")
        csctl.chmod(0o755)

    def record(self):
        if self.ended is not None:
            return self.ended
        *whole_lines, _ = self.log.read_text().split("\n")
        return [json.loads(line) for line in whole_lines]

    @property
    def calls(self):
        """The names of the methods called so far."""
        return [call["method"] for call in self.record()]

    def time_of(self, method):
        """When it was first called, by `time.monotonic`, or None if it has not been."""
        return next((call["time"] for call in self.record() if call["method"] == method), None)

    @property
    def executions(self):
        """One for each InitExecuteJob so far."""
        return executions_in(self.record())
