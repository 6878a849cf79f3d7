"""A SIF by cswbuild, against one that `apptainer build` makes of the pushed image."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from builders import Target
from figures import Figure, ratios
from measure import measure
from rig.conda import conda_program


def apptainer_build(image: str, sif: Path) -> float:
    program = conda_program("apptainer")
    path = f"PATH={program.parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(dir=sif.parent) as home:
        return measure("env", path, program, "build", "--no-https", sif, f"docker://{image}", home=Path(home)).seconds


def cswbuild_sif(target: Target, venv: Path, base: str) -> tuple[float, int]:
    """Seconds and bytes, with an empty cache."""
    checks = ["--index-url", target.stage.index_url, *(f"--allow={code}" for code in sorted(target.stage.allowed))]
    with tempfile.TemporaryDirectory(dir=target.folder) as home:
        places = ["--venv", str(venv), "--base", base, "--output", f"sif:{home}/worker.sif"]
        cost = measure(os.environ["CSWBUILD"], *places, *checks, "--json", home=Path(home))
    return cost.seconds, json.loads(cost.stdout)["sif"]["size"]


def compare_sifs(name: str, target: Target, venv: Path, image: str, repeats: int) -> Iterator[Figure]:
    site, theirs = target.folder / "site.sif", target.folder / "apptainer.sif"
    apptainer_build(target.base, site)
    peer = apptainer_build(image, theirs)
    yield Figure(name, "apptainer build, from the pushed image", [peer], "s", f"{theirs.stat().st_size / 1e6:.0f} MB")
    for kind, base in {"a SIF base": f"sif:{site}", "an OCI base": target.base}.items():
        builds = [cswbuild_sif(target, venv, base) for _ in range(repeats)]
        ours = [seconds for seconds, _ in builds]
        yield Figure(name, f"cswbuild, SIF on {kind}", ours, "s", f"{builds[0][1] / 1e6:.0f} MB")
        yield Figure(name, f"SIF on {kind}, speed against apptainer build", ratios([peer], ours), at_least=5)
