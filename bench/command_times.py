"""What each command costs, called as users call it, on a local disk and on the stand-in file server."""

import json
import os
import statistics
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from builders import WOULD_NOT_WORK, Stage, fresh_target
from figures import markdown_row, number
from measure import measure, plain_variables
from rig.commands import PYTHON, run
from rig.podman import Podman
from storage import LATENCY, Usage, mounted
from workloads import copy_venv, publish

PYTHON_STARTS = 11


@dataclass
class Command:
    words: str
    needs: tuple[str, ...] = ()  # The commands whose results it takes.
    is_cold: bool = False  # Whether it starts with an empty cache.


TO_DIR, TO_OCI = "--output dir:packages", "--base {base} --output oci:images:latest"
TO_REGISTRY = "--base {base} --registry {host}/worker --tag latest"
PUSHED, EXEC = "{host}/worker:latest", "exec --runtime {podman} --base {base}"
COMMANDS = {
    "scan": Command("scan", is_cold=True),
    "check": Command("check", is_cold=True),
    "check-again": Command("check", ("check",)),
    "rehearse": Command("check --import all", ("check",)),
    "rehearse-again": Command("check --import all", ("rehearse",)),
    "oci": Command(TO_OCI, is_cold=True),
    "oci-again": Command(TO_OCI, ("oci",)),
    "registry": Command(TO_REGISTRY, is_cold=True),
    "registry-again": Command(TO_REGISTRY, ("registry",)),
    "exec": Command(f"{EXEC} --registry {{host}}/worker -- python -c pass", ("registry",)),
    "exec-again": Command(f"{EXEC} --registry {{host}}/worker -- python -c pass", ("exec",)),
    "diff-image": Command(f"diff {PUSHED} {{venv}} --base {{base}}", ("registry",)),
    "dir": Command(TO_DIR, is_cold=True),
    "dir-again": Command(TO_DIR, ("dir",)),
    "exec-dir": Command(f"{EXEC} --image dir:packages -- python -c pass", ("dir",)),
    "diff-dir": Command("diff dir:packages {venv}", ("dir",)),
    "diff-built": Command(f"diff dir:packages {PUSHED}", ("dir", "registry")),
    "patch-image": Command(f"diff --patch {PUSHED} {{venv}} --base {{base}}", ("registry",)),
    "patch-dir": Command("diff --patch dir:packages {venv}", ("dir",)),
    "restore-image": Command(f"restore {PUSHED} from-image", ("registry",)),
    "restore-dir": Command("restore dir:packages from-dir", ("dir",)),
    "copy-image": Command("copy oci:images:latest {host}/copied:latest", ("oci",)),
    "copy-to-dir": Command("copy oci:images:latest dir:copied", ("oci",)),
    "copy-from-dir": Command("copy dir:packages oci:copied-image:latest --base {base}", ("dir",)),
    "images": Command("images", ("oci", "registry", "dir")),
    "inspect-image": Command(f"inspect {PUSHED}", ("registry",)),
    "inspect-dir": Command("inspect dir:packages", ("dir",)),
    "sbom-image": Command(f"sbom {PUSHED}", ("registry",)),
    "sbom-dir": Command("sbom dir:packages", ("dir",)),
}
STARTS = ["python", "python-hooked"]
ROWS = [*COMMANDS, *STARTS]


@dataclass
class Timing:
    HEAD: ClassVar = ["Venv", "Row", "Command", "On a local disk", "On the file server", "Requests"]

    workload: str
    name: str
    local: Usage
    served: Usage

    def row(self) -> str:
        command = COMMANDS.get(self.name)
        words = f"`{command.words}`{', cold' * command.is_cold}" if command else "`python -c pass`"
        times = [f"{number(usage.seconds)} s" for usage in (self.local, self.served)]
        return markdown_row([self.workload, self.name, words, *times, f"{self.served.requests:,}"])


@dataclass
class User:
    """The venv and the home are both in `folder`. The registry and podman's storage are on the local disk."""

    folder: Path
    home: Path
    latency: int | None
    names: dict[str, str]  # What stands in the commands' braces.
    variables: dict[str, str]
    done: set[str] = field(default_factory=set)

    def time(self, *words: str) -> Usage:
        """A check that finds fault with the venv has done its work too."""
        statuses = (0, WOULD_NOT_WORK) if "check" in words else (0,)
        with mounted(self.folder, self.latency) as requests:
            cost = measure("env", "-C", self.home, *words, home=self.home, variables=self.variables, statuses=statuses)
            return Usage(cost.seconds, requests())

    def call(self, name: str) -> Usage:
        command = COMMANDS[name]
        for needed in command.needs:
            if needed not in self.done:
                self.call(needed)
        if command.is_cold:
            run("rm", "-rf", self.home / ".cache")
        self.done.add(name)
        words = [word.format(**self.names) for word in command.words.split()]
        # Within a job, `exec` asks Slurm for nothing.
        return self.time(*["SLURM_JOB_ID=1"] * ("exec" in words), os.environ["CSWBUILD"], *words)

    def start_python(self, is_hooked: bool) -> Usage:
        """A start takes milliseconds, so this is the median of many."""
        run(os.environ["CSWBUILD"], "hook", *(["install", "--always"] if is_hooked else ["remove"]), env=self.variables)
        starts = [self.time(f"{self.names['venv']}/bin/python", "-c", "pass") for _ in range(PYTHON_STARTS)]
        return Usage(statistics.median(start.seconds for start in starts), starts[-1].requests)

    def cost_of(self, row: str) -> Usage:
        return self.call(row) if row in COMMANDS else self.start_python(row == "python-hooked")


def errors_on(base: str, variables: dict[str, str]) -> set[str]:
    """The codes that a user would have to allow, since a plain Debian lacks what some packages need."""
    command = [os.environ["CSWBUILD"], "check", "--base", base, "--no-cache", "--json"]
    findings = json.loads(subprocess.run(command, env=variables, capture_output=True).stdout)["findings"]
    return {finding["code"] for finding in findings if finding["level"] == "error"} - {"checks-failed"}


def time_on_both(stage: Stage, workload: str, venv: Path, rows: Collection[str]) -> Iterator[Timing]:
    with fresh_target(stage) as near, fresh_target(stage) as far, Podman() as first, Podman() as second:
        shell = {"VIRTUAL_ENV": str(venv), "PIP_INDEX_URL": stage.index_url}
        allowed = sorted(errors_on(near.base, plain_variables(near.folder) | shell))
        users = []
        for name, latency, target, podman in [("near", None, near, first), ("far", LATENCY, far, second)]:
            home = venv.parent / name
            (home / ".config/cswbuild").mkdir(parents=True)
            (home / ".config/cswbuild/config.yaml").write_text(json.dumps({"allow": allowed}))
            names = {"venv": str(venv), "host": target.host, "base": target.base, "podman": str(podman.as_runtime())}
            users.append(User(venv.parent, home, latency, names, plain_variables(home) | shell))
        for row in (row for row in ROWS if row in rows):
            yield Timing(workload, row, *(user.cost_of(row) for user in users))


def command_times(stage: Stage, large: dict[str, Path], rows: Collection[str]) -> Iterator[Timing]:
    """The small venv is a new one, which has pip and setuptools."""
    venv = stage.scratch / "site/venv"
    for workload, source in [("new", None), *large.items()]:
        if source:
            copy_venv(source, venv)
        else:
            run(PYTHON, "-m", "venv", venv)
        publish(venv, stage.index)
        yield from time_on_both(stage, workload, venv, rows)
        run("rm", "-rf", venv.parent)
