"""From a venv to a worker's first batch: build, push, pull and unpack by containerd, start."""

import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from builders import Push, Stage, Target, fresh_target
from figures import Figure
from measure import Word, measure
from rig.commands import PYTHON, run
from rig.containerd import Containerd
from workloads import add_package, edit, link_copy, publish, python_file, site_of

MB = 1e6
FIRST_BATCH = """
import importlib.util, numpy
if importlib.util.find_spec("cerebras"):
    import cerebras.pytorch
if importlib.util.find_spec("torch"):
    from torch.utils.data import DataLoader
    print(next(iter(DataLoader(numpy.arange(8), batch_size=4))).tolist())
else:
    print(numpy.arange(4).tolist())
"""
WRITABLE_TMP = ["--mount=type=tmpfs,src=tmpfs,dst=/tmp,options=rw:mode=1777", "--env=HOME=/tmp", "--env=USER=worker"]
ROUTES = {
    "cpu-only": ["--cpu-only"],
    "full": [],
    "cpu-only zstd": ["--cpu-only", "--compression=zstd"],
    "full zstd": ["--compression=zstd"],
}


@dataclass
class Way:
    push: Push
    pull: float
    start: float
    unpacked: int

    @property
    def seconds(self) -> float:
        return self.push.cost.seconds + self.pull + self.start

    @property
    def detail(self) -> str:
        times = f"build and push {self.push.cost.seconds:.1f} s, pull {self.pull:.1f} s, start {self.start:.1f} s"
        return f"{times}; sent {self.push.sent / MB:.1f} MB, unpacked {self.unpacked / MB:.0f} MB"


def bytes_in(paths: Sequence[Path]) -> int:
    return sum(map(int, run("find", *paths, "-type", "f", "-printf", "%s\n").split())) if paths else 0


def to_first_batch(worker: Containerd, push: Push, python: Sequence[str] = ("python",)) -> Way:
    before, began = worker.layer_folders(), time.monotonic()
    worker.pull(push.image)
    pulled, layers = time.monotonic(), worker.layer_folders() - before
    batch = worker.start(push.image, *python, "-c", FIRST_BATCH, options=WRITABLE_TMP)
    ended = time.monotonic()
    assert batch.endswith("[0, 1, 2, 3]\n"), batch
    run("sync")
    return Way(push, pulled - began, ended - pulled, bytes_in(sorted(layers)))


def by_crane(stage: Stage, venv: Path) -> Way:
    """It redoes the whole of this after any change, so the one figure serves for every case."""
    with fresh_target(stage) as target, Containerd() as worker:
        python = ["env", f"PYTHONPATH=/venv/{site_of(venv).relative_to(venv)}", "python3"]
        return to_first_batch(worker, target.peer("crane", venv), python)


def stock_install(stage: Stage, venv: Path, wheels: Path) -> float:
    """What the cluster's own builder does first: pip installs the frozen list."""
    with fresh_target(stage) as target:
        pins = run(venv / "bin/python", "-B", "-m", "pip", "freeze", "--exclude-editable").splitlines()
        run(PYTHON, "-m", "venv", target.folder / "stock")
        pip: list[Word] = [target.folder / "stock/bin/pip", "install", "--no-deps", "--no-cache-dir", "--no-index"]
        (stage.index / "wheels").symlink_to(wheels)
        links = stage.index_url.removesuffix("/").removesuffix("/simple") + "/wheels/"
        return measure(*pip, "--find-links", links, *pins, home=target.folder).seconds


def changes(
    name: str, venv: Path, editable: Path | None, target: Target, worker: Containerd, crane: Way, first: Way
) -> Iterator[Figure]:
    """The first edit is to the package whose layer is the lowest to hold Python, which is the worst case."""
    lowest = next(layer for layer in first.push.report["layers"] if layer["packages"] == [layer["name"]])
    file = python_file(venv, lowest["name"])
    assert file
    aside = target.folder / "original"
    aside.hardlink_to(file)
    cases = [(f"a first edit, to {lowest['name']}", file, 10, 15), ("another edit to that file", file, 20, 1)]
    cases += [("an edit to the editable", next(editable.rglob("*.py")), 20, 1)] if editable else []
    for case, path, least_gain, most_unpacked in cases:
        edit(path)
        way = to_first_batch(worker, target.cswbuild(venv))
        yield Figure(name, f"Speed after {case}", [crane.seconds / way.seconds], "×", way.detail, at_least=least_gain)
        yield Figure(name, f"Unpacked after {case}", [100 * way.unpacked / crane.unpacked], "%", at_most=most_unpacked)

    added = f"added{time.time_ns()}"
    add_package(venv, added)
    publish(venv, target.stage.index)
    way = to_first_batch(worker, target.cswbuild(venv))
    yield Figure(
        name, "Unpacked after one small package", [100 * way.unpacked / crane.unpacked], "%", way.detail, at_most=5
    )
    for folder in site_of(venv).glob(f"{added}*"):
        shutil.rmtree(folder)
    aside.replace(file)


def second_user(name: str, venv: Path, target: Target) -> Iterator[Figure]:
    theirs = target.folder / "colleague/venv"
    link_copy(venv, theirs)
    options = [*target.options, "--cache-from", f"{target.host}/cswbuild", "-v"]
    push = replace(target, repository="colleague", options=options).cswbuild(theirs, cache="colleague/cache")
    sent = [layer for layer in push.uploaded if layer["packages"]]
    yield Figure(
        name, "Package layers that a second user sends", [len(sent)], "layers", f"{push.cost.seconds:.1f} s", at_most=0
    )


def by_cswbuild(
    stage: Stage, workload: str, route: str, venv: Path, editable: Path | None, crane: Way
) -> Iterator[Figure]:
    name, is_slim, is_gzip = f"{workload}, {route}", "cpu-only" in route, "zstd" not in route
    with fresh_target(stage) as target, Containerd() as worker:
        target.options = ROUTES[route]
        first = to_first_batch(worker, target.first_build(venv))
        size = sum(layer["size"] for layer in first.push.report["layers"])
        build_gain = crane.push.cost.seconds / first.push.cost.seconds
        yield Figure(name, "Compressed image", [size / MB], "MB", at_most=1000 if is_slim else None)
        yield Figure(
            name,
            "Speed to the first batch, all cold",
            [crane.seconds / first.seconds],
            "×",
            first.detail,
            2.5 if is_slim else None,
        )
        yield Figure(name, "Speed of the first build and push", [build_gain], at_least=6 if is_slim else 2.5)
        yield Figure(name, "Cache after the push", [bytes_in([target.folder / "cache"]) / MB], "MB", at_most=200)
        if is_gzip:
            yield from changes(name, venv, editable, target, worker, crane, first)
        if route == "full":
            yield from second_user(name, venv, target)


def whole_way(
    stage: Stage, name: str, venv: Path, routes: Sequence[str], editable: Path | None, wheels: Path | None
) -> Iterator[Figure]:
    crane = by_crane(stage, venv)
    yield Figure(name, "To the first batch by crane", [crane.seconds], "s", crane.detail)
    if wheels:
        pip = stock_install(stage, venv, wheels)
        yield Figure(
            name,
            "To the first batch by the stock route",
            [pip + crane.seconds],
            "s",
            f"crane's, and {pip:.0f} s of pip",
        )
    for route in routes:
        yield from by_cswbuild(stage, name, route, venv, editable, crane)
