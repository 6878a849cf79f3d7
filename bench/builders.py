"""cswbuild and its peers, each pushing a venv on the same base to a registry of its own."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from measure import Cost, Word, measure
from rig.commands import run
from rig.images import copy_image
from rig.registry import Registry

WOULD_NOT_WORK = 3

CRANE = 'tar -C "$1" -c venv | crane append --base "$2" --new_layer - --new_tag "$3"'
BUILDAH = """
store=(buildah --root "$HOME/root" --runroot "$HOME/run" --storage-driver overlay
  --storage-opt overlay.skip_mount_home=true)
printf 'FROM %s\\nCOPY . /venv\\n' "$2" >"$HOME/Containerfile"
"${store[@]}" bud --quiet --tls-verify=false --isolation chroot --file "$HOME/Containerfile" --tag "$3" "$1/venv"
"${store[@]}" push --quiet --tls-verify=false --compression-format gzip "$3"
"""
PEERS = {"crane": CRANE, "buildah": BUILDAH}
CONDA_PACK = """
conda-pack --quiet --prefix "$4" --format tar --arcroot opt/env --ignore-missing-files --output "$HOME/env.tar"
crane append --base "$2" --new_layer "$HOME/env.tar" --new_tag "$3"
"""
SCRIPTS = PEERS | {"conda-pack": CONDA_PACK}


@dataclass
class Stage:
    """What all builds of a run share."""

    scratch: Path
    layout: str
    index: Path
    index_url: str
    allowed: set[str] = field(default_factory=set)


@dataclass
class Push:
    cost: Cost
    image: str
    sent: int
    report: dict[str, Any] = field(default_factory=dict)

    @property
    def uploaded(self) -> list[dict[str, Any]]:
        return [layer for layer in self.report["layers"] if layer["action"] == "uploaded"]


@dataclass
class Target:
    """A registry that starts with the base alone, and a home that starts empty."""

    stage: Stage
    host: str
    folder: Path
    program: Path = field(default_factory=lambda: Path(os.environ["CSWBUILD"]))
    repository: str = "cswbuild"
    options: Sequence[str] = ()

    @property
    def base(self) -> str:
        return f"{self.host}/base:12"

    def command(self, venv: Path, cache: str = "cache") -> list[Word]:
        places: list[Word] = ["--venv", venv, "--base", self.base, "--registry", f"{self.host}/{self.repository}"]
        checks = ["--index-url", self.stage.index_url, *(f"--allow={code}" for code in sorted(self.stage.allowed))]
        return [self.program, *places, *checks, *self.options, "--cache-dir", self.folder / cache]

    def cswbuild(self, venv: Path, cache: str = "cache", under: Sequence[Word] = ()) -> Push:
        time.sleep(0.1)  # cswbuild does not trust the stat data of files that were written just now.
        cost = measure(*under, *self.command(venv, cache), "--json", home=self.folder)
        report = json.loads(cost.stdout)
        return Push(cost, report["image"], report["uploaded_bytes"], report)

    def peer(self, name: str, venv: Path) -> Push:
        image, before = f"{self.host}/{name}:{uuid.uuid4().hex}", self._stored()
        with tempfile.TemporaryDirectory(dir=self.stage.scratch) as home:
            script = ["bash", "-e", "-o", "pipefail", "-c", SCRIPTS[name], "-"]
            cost = measure(*script, venv.parent, self.base, image, venv, home=Path(home))
        return Push(cost, image, self._stored() - before)

    def first_build(self, venv: Path) -> Push:
        """Where the checks refuse a workload, such as torch without its dependencies, starts anew with warnings."""
        try:
            return self.cswbuild(venv)
        except subprocess.CalledProcessError as error:
            if error.returncode != WOULD_NOT_WORK:
                raise
            findings = json.loads(error.stdout)["findings"]
        self.stage.allowed |= {finding["code"] for finding in findings if finding["level"] == "error"} - {
            "checks-failed"
        }
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        return self.cswbuild(venv)

    def size_above_base(self, image: str) -> int:
        def size(name: str) -> int:
            return sum(layer["size"] for layer in json.loads(run("crane", "manifest", name))["layers"])

        return size(image) - size(self.base)

    def _stored(self) -> int:
        return sum(blob.stat().st_size for blob in self.folder.glob("registry/storage/*/*/v2/blobs/*/*/*/data"))


@contextmanager
def fresh_target(stage: Stage) -> Iterator[Target]:
    with tempfile.TemporaryDirectory(dir=stage.scratch) as folder, Registry(Path(folder, "registry")) as registry:
        target = Target(stage, registry.host, Path(folder))
        copy_image(stage.layout, target.base)
        yield target
