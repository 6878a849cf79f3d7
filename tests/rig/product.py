"""Runs cswbuild as a user would, cut off from this machine's settings."""

import json
import os
import pty
import pwd
import re
import shutil
import subprocess
import termios
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

TIMEOUT = 300


def program():
    return Path(os.environ["CSWBUILD_TEST_BIN"]).resolve()


def built_program(name):
    """A program that tests/CMakeLists.txt builds."""
    return program().parent / "tests" / name


def settle():
    """Waits until cswbuild trusts the stat data of files that were written just now."""
    time.sleep(0.05)


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @cached_property
    def report(self):
        """What `--json` printed."""
        return json.loads(self.stdout)

    @property
    def image(self):
        return self.report["image"]

    @property
    def packages(self):
        return {package["name"]: package for package in self.report["packages"]}

    @property
    def error(self):
        """The one error on standard error, which must come with a hint."""
        errors = re.findall(r"^error\b.*", self.stderr, re.MULTILINE)
        assert len(errors) == 1, self.stderr
        assert re.search(r"^ *hint: \S", self.stderr.partition(errors[0])[2], re.MULTILINE), self.stderr
        return errors[0]

    def findings(self, code=None, level=None):
        found = self.report["findings"]
        return [each for each in found if code in (None, each["code"]) and level in (None, each["level"])]

    def layers(self, action):
        return [layer for layer in self.report["layers"] if layer["action"] == action]


class Cswbuild:
    """The program, with a home of its own. It asks no index unless a call names one."""

    def __init__(self, home, cache=None):
        self.home = home
        self.program = program()
        self.identity = {}
        self.cache = (cache or home / ".cache") / "cswbuild"
        self.config = home / ".config/cswbuild/config.yaml"
        self.site_config = home / "site.yaml"
        self.config.parent.mkdir(parents=True)
        self.site_config.write_text("")
        self.env = {
            "PATH": "/usr/bin:/bin",
            "HOME": home,
            "XDG_CACHE_HOME": self.cache.parent,
            "XDG_CONFIG_HOME": home / ".config",
            "XDG_DATA_HOME": home / ".local/share",
            "XDG_RUNTIME_DIR": home / "run",
            "PIP_CONFIG_FILE": os.devnull,
            "CSWBUILD_SITE_CONFIG": self.site_config,
            "CSWBUILD_OFFLINE": "1",
        }
        self.env |= {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}

    def unprivileged(self):
        """Gives up root, where the tests have it. Any user must be able to reach the home: see `public_path`."""
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.program = shutil.copy(self.program, self.home)
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in [self.home, *self.home.rglob("*")]:
                os.lchown(path, nobody.pw_uid, nobody.pw_gid)
        return self

    def start(self, *arguments, env=None, index=None, under=(), **options):
        """`env` adds variables, or unsets those that are None. `index` becomes pip's. `under` is a wrapping command."""
        online = {"CSWBUILD_OFFLINE": None, "PIP_INDEX_URL": index} if index else {}
        variables = {name: str(value) for name, value in (self.env | online | (env or {})).items() if value is not None}
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.home}
        command = [str(word) for word in (*under, self.program, *arguments)]
        return subprocess.Popen(command, env=variables, text=True, **(defaults | self.identity | options))

    def __call__(self, *arguments, status=0, timeout=TIMEOUT, **options):
        """Runs to the end, and checks the exit status unless `status` is None."""
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"exit status {process.returncode}:\n{stdout}{stderr}"
        return Result(process.returncode, stdout, stderr)

    def build(self, venv, *arguments, **options):
        settle()
        return self("--venv", venv, "--json", *arguments, **options)

    def traced_build(self, venv, *arguments, **options):
        """The result, and every file but the folders that the build or its children opened."""
        log = self.home / "strace.log"
        strace = ["strace", "-f", "-qq", "-y", "--seccomp-bpf", "-z", "-e", "trace=open,openat,openat2", "-o", log]
        result = self.build(venv, *arguments, under=strace, **options)
        opened = {Path(path) for path in re.findall(r"= \d+<(.*)>$", log.read_text(), re.MULTILINE)}
        assert opened, "strace saw nothing"
        return result, {path for path in opened if not path.is_dir()}

    def on_terminal(self, *arguments):
        """Runs with standard error on a terminal. The result's `stderr` is all that was drawn there."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 120))
        drawn = b""
        with self.start(*arguments, stderr=theirs, env={"TERM": "xterm"}) as process:
            os.close(theirs)
            with suppress(OSError):  # Linux ends a terminal's output with EIO.
                while piece := os.read(ours, 65536):
                    drawn += piece
            os.close(ours)
            stdout = process.stdout.read()
        return Result(process.returncode, stdout, drawn.decode())
