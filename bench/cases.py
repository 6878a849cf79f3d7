"""The cases. Each yields figures, with the bound that they must reach."""

import re
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from builders import Push, Stage, Target, fresh_target
from figures import Figure, ratios, spread
from measure import Word, measure
from rig.commands import run
from rig.podman import Podman
from sifs import compare_sifs
from workloads import add_package, edit, link_copy, preread, publish, python_file, site_of, synthesize

MB = 1e6
FILE_CALLS = "%file,%fstat,getdents64"
STRACE = ["strace", "--follow-forks", "--seccomp-bpf", f"--trace={FILE_CALLS}"]
IMPORTS = ["numpy", "pandas", "scipy", "pyarrow", "h5py", "transformers", "torch"]


@dataclass
class Trial:
    """One workload. `target` holds cswbuild's first image of it, and the cache of that build."""

    name: str
    venv: Path
    files: int
    target: Target
    repeats: int
    firsts: dict[str, list[Push]] = field(default_factory=dict)
    peer_edit: Push | None = None

    @property
    def fastest_peer(self) -> str | None:
        peers = [name for name in self.firsts if name != "cswbuild"]
        return min(peers, key=lambda name: statistics.median(seconds(self.firsts[name])), default=None)

    @property
    def find(self) -> list[Word]:
        return ["find", self.venv, "-fprintf", "/dev/null", "%s %T@\n"]

    def editable_packages(self) -> Iterator[tuple[str, int, Path]]:
        """Name, bytes and one Python file of each, the largest first."""
        for package in sorted(self.firsts["cswbuild"][0].report["packages"], key=lambda each: -each["size"]):
            if file := python_file(self.venv, package["name"]):
                yield package["name"], package["size"], file


def seconds(pushes: Sequence[Push]) -> list[float]:
    return [push.cost.seconds for push in pushes]


def first(trial: Trial, peers: dict[str, int]) -> Iterator[Figure]:
    """Every other case starts from this one's first build."""
    sizes, runs = {}, {"cswbuild": trial.repeats if peers else 1, **peers}
    for turn in range(max(runs.values())):
        for name in (name for name in runs if turn < runs[name]):
            with fresh_target(trial.target.stage) as fresh:
                target = trial.target if name == "cswbuild" and turn == 0 else fresh
                run("sync")
                push = target.first_build(trial.venv) if name == "cswbuild" else target.peer(name, trial.venv)
                sizes[name] = target.size_above_base(push.image)
            trial.firsts.setdefault(name, []).append(push)
            print(f"{trial.name}: {name} took {push.cost.seconds:.2f} s", flush=True)
    for name, pushes in trial.firsts.items():
        peak = max(push.cost.peak for push in pushes)
        detail = f"sent {pushes[0].sent / MB:.1f} MB; {sizes[name] / MB:.1f} MB above the base; peak {peak / MB:.0f} MB"
        yield Figure(trial.name, f"{name}, first build", seconds(pushes), "s", detail)
    ours = trial.firsts["cswbuild"]
    if peer := trial.fastest_peer:
        gains = ratios(seconds(trial.firsts[peer]), seconds(ours))
        yield Figure(trial.name, f"First build, speed against {peer}", gains, at_least=2.5)
    if "crane" in sizes:
        yield Figure(trial.name, "Size against crane's", [sizes["cswbuild"] / sizes["crane"]], at_most=1.1)
    yield Figure(trial.name, "Peak memory", [push.cost.peak / MB for push in ours], "MB", at_most=300)


def unchanged(trial: Trial) -> Iterator[Figure]:
    trial.target.cswbuild(trial.venv)
    commands = [trial.target.command(trial.venv), trial.find]
    times = [measure(*each, home=trial.target.folder).seconds for _ in range(7 * trial.repeats) for each in commands]
    ours, find = times[::2], times[1::2]
    yield Figure(trial.name, "cswbuild, nothing changed", ours, "s")
    yield Figure(
        trial.name, "Nothing changed, time against find", ratios(ours, find), "×", spread(find, "s"), None, 1.5
    )


def calls(trial: Trial) -> Iterator[Figure]:
    with fresh_target(trial.target.stage) as target:
        for case in ("first build", "nothing changed"):
            summary = target.folder / "calls"
            target.cswbuild(trial.venv, under=[*STRACE, "--summary-only", "--summary-columns=calls", "-o", summary])
            total = int(summary.read_text().splitlines()[-1].split()[0])
            detail = f"{total} calls that take a path, stat a file or list a folder"
            yield Figure(trial.name, f"File calls, {case}", [total / trial.files], "a file", detail)


def small_change(trial: Trial, case: str, pushes: list[Push], package: str) -> Iterator[Figure]:
    sent = f"{package}; sent {spread([push.sent / MB for push in pushes], 'MB')}"
    yield Figure(trial.name, f"cswbuild, {case}", seconds(pushes), "s", sent)
    yield Figure(trial.name, f"Sent, {case}", [len(push.uploaded) for push in pushes], "layers", at_most=2)
    if peer := trial.fastest_peer:
        trial.peer_edit = trial.peer_edit or trial.target.peer(peer, trial.venv)
        detail = f"{peer} redoes everything, measured once: {trial.peer_edit.cost.seconds:.1f} s"
        gains = ratios([trial.peer_edit.cost.seconds], seconds(pushes))
        yield Figure(trial.name, f"Speed against {peer}, {case}", gains, "×", detail, at_least=20)


def builds_after_edits(trial: Trial, file: Path) -> list[Push]:
    pushes = []
    for _ in range(trial.repeats):
        edit(file)
        pushes.append(trial.target.cswbuild(trial.venv))
    return pushes


def small_edit(trial: Trial) -> Iterator[Figure]:
    name, _, file = min(trial.editable_packages(), key=lambda package: abs(package[1] - 250_000))
    yield from small_change(trial, "one file edited", builds_after_edits(trial, file), name)


def added(trial: Trial) -> Iterator[Figure]:
    pushes = []
    for n in range(trial.repeats):
        add_package(trial.venv, f"added{n}")
        publish(trial.venv, trial.target.stage.index)
        pushes.append(trial.target.cswbuild(trial.venv))
    yield from small_change(trial, "one package added", pushes, "20 kB")


def large_edit(trial: Trial) -> Iterator[Figure]:
    name, size, file = next(trial.editable_packages())
    pushes = builds_after_edits(trial, file)
    packed = sum(layer["size"] for layer in pushes[0].report["layers"] if name in layer["packages"])
    detail, bound = f"{name}, {size / MB:.0f} MB", 10 if size >= 500 * MB else None
    yield Figure(trial.name, "cswbuild, largest package edited", seconds(pushes), "s", detail)
    read = [100 * push.cost.read / size for push in pushes]
    yield Figure(trial.name, "All bytes read, against that package's", read, "%", detail, at_most=bound)
    sent = [100 * push.sent / packed for push in pushes]
    yield Figure(trial.name, "Bytes sent, against its layers'", sent, "%", f"{packed / MB:.0f} MB", at_most=bound)


def other_user(trial: Trial) -> Iterator[Figure]:
    """Comes last: a new hard link changes the stat data of the first venv."""
    venv = trial.target.folder / "colleague/env"
    link_copy(trial.venv, venv)
    push = trial.target.cswbuild(venv, cache="colleague/cache")
    layers = [layer for layer in push.uploaded if layer["packages"]]
    yield Figure(trial.name, "cswbuild, another user's venv", seconds([push]), "s", f"sent {push.sent} bytes")
    yield Figure(trial.name, "Package layers sent for another user", [len(layers)], "layers", at_most=0)


def floor(trial: Trial) -> Iterator[Figure]:
    tar, home = trial.target.folder / "venv.tar", trial.target.folder
    run("tar", "-C", trial.venv, "-cf", tar, ".")
    speed = run("openssl", "speed", "-mr", "-seconds", "1", "-bytes", "16384", "-evp", "sha256")
    rate = float(re.findall(r"(?m)^\+F:.*:([\d.]+)$", speed)[0])
    hashing = [tar.stat().st_size / rate]
    packing = measure("bash", "-o", "pipefail", "-c", 'igzip -1 -c "$1" | wc -c', "-", tar, home=home)
    tar.unlink()
    yield Figure(trial.name, "Floor: one SHA-256 pass, one core", hashing, "CPU s", f"OpenSSL, {rate / MB:.0f} MB/s")
    detail = f"{int(packing.stdout) / MB:.1f} MB"
    yield Figure(trial.name, "Floor: igzip -1, one core", [packing.seconds], "CPU s", detail)


def pull(trial: Trial) -> Iterator[Figure]:
    site = site_of(trial.venv)
    code = "import " + ", ".join([name for name in IMPORTS if (site / name).is_dir()] or ["site"])
    single = trial.peer_edit if trial.peer_edit and trial.fastest_peer == "crane" else None
    single = single or trial.target.peer("crane", trial.venv)
    starts = {
        "cswbuild": (trial.firsts["cswbuild"][0].image, ["python"]),
        "crane": (single.image, ["env", f"PYTHONPATH=/venv/{site.relative_to(trial.venv)}", "python3"]),
    }
    for name, (image, python) in starts.items():
        with Podman() as podman:
            start = time.monotonic()
            pinned = f"{image.rpartition(':')[0]}@{run('crane', 'digest', image).strip()}" if name == "crane" else image
            podman.pull(pinned)
            pulled = time.monotonic()
            result = podman.run(pinned, *python, "-c", code, status=None)
            imported = time.monotonic()
        yield Figure(trial.name, f"Pull {name}'s image", [pulled - start], "s", "base included")
        detail = f"FAILED: {result.stderr.strip().splitlines()[-1:]}" if result.status else f"`{code}`"
        yield Figure(trial.name, f"Start and import in {name}'s image", [imported - pulled], "s", detail)


def sif(trial: Trial) -> Iterator[Figure]:
    yield from compare_sifs(trial.name, trial.target, trial.venv, trial.firsts["cswbuild"][0].image, trial.repeats)


def synthetic_build(stage: Stage, shape: tuple[int, int, int], repeats: int) -> list[float]:
    """The cache already knows the base, whose fixed cost would flatter the ratio."""
    times = []
    with fresh_target(stage) as holder:
        venv, primer = holder.folder / "venv", holder.folder / "primer"
        synthesize(venv, *shape)
        synthesize(primer, 1, 1, 2)
        publish(venv, stage.index)
        for _ in range(repeats):
            with fresh_target(stage) as target:
                target.cswbuild(primer)
                times.append(target.cswbuild(venv).cost.seconds)
    return times


def scaling(stage: Stage, repeats: int) -> Iterator[Figure]:
    small = synthetic_build(stage, (20, 50, 8000), repeats)
    for what, shape in {"files": (20, 500, 8000), "packages": (200, 50, 8000), "bytes": (20, 50, 80_000)}.items():
        large = synthetic_build(stage, shape, repeats)
        detail = f"{spread(large, 's')} against {spread(small, 's')} for 20 packages, 1,000 files, 8 MB"
        yield Figure("synthetic", f"Time for ten times the {what}", ratios(large, small), "×", detail, at_most=11)


def memory(stage: Stage) -> Iterator[Figure]:
    with fresh_target(stage) as target:
        venv = target.folder / "venv"
        synthesize(venv, 300, 1000, 200)
        publish(venv, stage.index)
        for case in ("first build", "nothing changed"):
            peak = target.cswbuild(venv).cost.peak / MB
            yield Figure("synthetic", f"Peak memory at 300,000 files, {case}", [peak], "MB", at_most=300)


def conda(stage: Stage, environment: Path, repeats: int) -> Iterator[Figure]:
    """It is only read, where it is: a copy would not be relocated."""
    publish(environment, stage.index)
    files, size = preread(environment)
    ours, theirs = [], []
    for _ in range(repeats):
        with fresh_target(stage) as target:
            ours.append(target.first_build(environment))
            theirs.append(target.peer("conda-pack", environment))
    detail = f"{spread(seconds(ours), 's')} against {spread(seconds(theirs), 's')}; {files} files, {size / MB:.0f} MB"
    gains = ratios(seconds(theirs), seconds(ours))
    yield Figure("conda", "First build, speed against conda-pack and crane", gains, "×", detail, at_least=3)


AFTER_FIRST = [unchanged, small_edit, added, large_edit, calls, floor, pull, sif, other_user]
