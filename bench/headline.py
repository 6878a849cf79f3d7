"""The headline: a job and its worker with cswbuild, against the same without it, which is called the peer."""

import json
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from builders import Stage, fresh_target
from figures import markdown_row, number
from measure import Word, measure
from rig.commands import run
from storage import LATENCY, Usage, mounted
from workloads import edit, site_of
from zoo_job import Job, Site, copy_site, shipped_text, start_worker, submit


@dataclass
class Goal:
    """It holds if each of the bounds that it has does."""

    times_as_long: float | None = None
    times_as_fast: float | None = None
    seconds: float | None = None
    requests: int | None = None
    has_fewer_requests: bool = False

    def bounds(self, ours: Usage, peer: Usage | None) -> Iterator[tuple[str, bool]]:
        if peer and self.times_as_long:
            yield f"{self.times_as_long:g} times as long", ours.seconds <= self.times_as_long * peer.seconds
        if peer and self.times_as_fast:
            yield f"{self.times_as_fast:g} times as fast", self.times_as_fast * ours.seconds <= peer.seconds
        if peer and self.has_fewer_requests:
            yield "fewer requests", ours.requests < peer.requests
        if self.seconds:
            yield f"{self.seconds:g} s", ours.seconds <= self.seconds
        if self.requests:
            yield f"{self.requests:,} requests", ours.requests <= self.requests

    def verdict(self, ours: Usage, peer: Usage | None) -> str:
        return "; ".join(f"{bound}: {'met' if holds else 'MISSED'}" for bound, holds in self.bounds(ours, peer))


@dataclass
class Edit:
    package: str
    file: str


ZOO_EDIT = Edit("cerebras.modelzoo", "data/nlp/gpt/GptHDF5MapDataProcessor.py")
PACKAGE_EDIT = Edit("torch", "random.py")


@dataclass
class Case:
    title: str
    must: Goal = field(default_factory=Goal)
    aim: Goal = field(default_factory=Goal)
    compile_seconds: int = 0
    edit: Edit | None = None


# Each group is in the order in which it is run.
FIRST_JOBS = {
    "first-60": Case("The first job, a compile of 60 s", aim=Goal(1.1), compile_seconds=60),
    "first": Case("The first job, a compile of 180 s", Goal(1.1), compile_seconds=180),
}
LATER_JOBS = {
    "unchanged": Case("No change, a cached compile", Goal(1.1), Goal(1)),
    "zoo-edit-cached": Case("An edit to the Model Zoo, a cached compile", aim=Goal(1.1), edit=ZOO_EDIT),
    "zoo-edit": Case("An edit to the Model Zoo, a compile of 60 s", Goal(1.1), compile_seconds=60, edit=ZOO_EDIT),
    "package-edit": Case("An edit to a package, a compile of 60 s", Goal(1.1), compile_seconds=60, edit=PACKAGE_EDIT),
}
WORKER = Case(
    "A worker's start, to its first batch", Goal(times_as_fast=2.5, has_fewer_requests=True), Goal(times_as_fast=5)
)
BUILDS = {
    "pre-step": Case(
        "The pre-step alone, no change", Goal(seconds=8, requests=120_000), Goal(seconds=3, requests=70_000)
    ),
    "pre-step-edit": Case(
        "The pre-step alone, an edit to the Model Zoo", Goal(requests=130_000), Goal(requests=75_000), edit=ZOO_EDIT
    ),
}
IMAGE = Case("The first job with an image, on a local disk, a compile of 60 s", Goal(1.05), compile_seconds=60)
ROWS = FIRST_JOBS | LATER_JOBS | {"worker": WORKER} | BUILDS | {"image": IMAGE}


@dataclass
class Comparison:
    HEAD: ClassVar = ["Row", "Case", "With cswbuild", "The peer", "Against the peer", "Must reach", "Aim for", "Detail"]

    name: str
    ours: Usage
    peer: Usage | None = None
    detail: str = ""

    def ratio(self) -> str:
        if not self.peer:
            return ""
        if ROWS[self.name].must.times_as_fast:
            return f"{self.peer.seconds / self.ours.seconds:.2f} times as fast"
        return f"{self.ours.seconds / self.peer.seconds:.2f} times as long"

    def row(self) -> str:
        case = ROWS[self.name]
        verdicts = [goal.verdict(self.ours, self.peer) for goal in (case.must, case.aim)]
        costs = [describe(self.ours), describe(self.peer) if self.peer else ""]
        return markdown_row([self.name, case.title, *costs, self.ratio(), *verdicts, self.detail])


def describe(usage: Usage) -> str:
    return f"{number(usage.seconds)} s" + (f"; {usage.requests:,} requests" if usage.requests else "")


@dataclass
class Peer:
    """What the chosen rows cost without cswbuild, by their names."""

    usages: dict[str, Usage] = field(default_factory=dict)
    batch: Any = None


def run_peer(site: Site, rows: Collection[str]) -> Peer:
    """An edit costs the peer nothing to speak of, so one job serves all rows with the same compile."""
    peer = Peer()
    # This one writes the Model Zoo's bytecode, which a user's earlier jobs would have done.
    live = submit(site, "warm-up", 0, None).execution
    assert any(Path(path).is_relative_to(site.venv) for path in live.python_paths), "the peer has no live venv"
    lengths = {name: case.compile_seconds for name, case in (FIRST_JOBS | LATER_JOBS).items() if name in rows}
    for length in sorted(set(lengths.values())):
        usage = submit(site, f"peer-{length}", length, LATENCY).usage
        print(f"The peer, with a compile of {length} s: {describe(usage)}", flush=True)
        peer.usages |= {name: usage for name in lengths if lengths[name] == length}
    if "worker" in rows:
        peer.usages["worker"], peer.batch = start_worker(site, live)
    if "image" in rows:
        peer.usages["image"] = submit(site, "peer-image", IMAGE.compile_seconds, None).usage
    return peer


def edited_file(site: Site, change: Edit) -> Path:
    root = site.zoo if change == ZOO_EDIT else site_of(site.venv)
    return root.joinpath(*change.package.split("."), change.file)


def require_snapshot(site: Site, python_paths: list[str], change: Edit | None) -> None:
    """A job that cswbuild cannot serve falls back on the live venv, and must not be timed as if it had been served."""
    is_in_home = [Path(path).is_relative_to(site.home) for path in python_paths]
    assert is_in_home and all(is_in_home), f"the workers got no snapshot, but {python_paths}; see {site.logs}"
    if change:
        shipped = shipped_text(python_paths, change.package, change.file)
        assert shipped == edited_file(site, change).read_text(), f"the workers lack the edit to {change.package}"


def job_with_snapshot(site: Site, name: str, case: Case, latency: int = LATENCY) -> Job:
    if case.edit:
        edit(edited_file(site, case.edit))
    job = submit(site, name, case.compile_seconds, latency)
    require_snapshot(site, job.execution.python_paths, case.edit)
    return job


def compare_job(name: str, job: Job, peer: Peer) -> Comparison:
    return Comparison(name, job.usage, peer.usages[name], "rehearsed" if "cswbuild: rehearsed" in job.log else "")


def jobs_and_worker(site: Site, rows: Collection[str], peer: Peer) -> Iterator[Comparison]:
    first = None
    for name in (name for name in FIRST_JOBS if name in rows):
        site.empty_home()
        first = job_with_snapshot(site, name, ROWS[name])
        yield compare_job(name, first, peer)
    later = [name for name in LATER_JOBS if name in rows]
    if not later and "worker" not in rows:
        return
    first = first or job_with_snapshot(site, "untimed-first", Case(""), latency=0)
    for name in later:
        yield compare_job(name, job_with_snapshot(site, name, ROWS[name]), peer)
    if "worker" in rows:
        usage, batch = start_worker(site, first.execution)
        assert batch == peer.batch, f"the worker's first batch is {batch}, and the peer's is {peer.batch}"
        yield Comparison("worker", usage, peer.usages["worker"], "the peer's batch")


def build_alone(site: Site, change: Edit | None, latency: int) -> Usage:
    """A plain build with a job's options, and so with no rehearsal. A job only warns of an unmet requirement."""
    output = f"dir:{site.home}/.local/share/cswbuild/packages"
    options = ["--cpu-only", "--inherit=needed", "--allow=unmet-requirement", "--output", output, "--json"]
    if change:
        edit(edited_file(site, change))
    with mounted(site.folder, latency) as requests:
        cost = measure(os.environ["CSWBUILD"], *options, home=site.home, variables=site.variables)
        usage = Usage(cost.seconds, requests())
    require_snapshot(site, json.loads(cost.stdout)["python_paths"], change)
    return usage


def builds(site: Site, rows: Collection[str]) -> Iterator[Comparison]:
    if chosen := [name for name in BUILDS if name in rows]:
        build_alone(site, None, 0)  # The jobs' snapshot may differ from this one, by what their rehearsal added.
        yield from (Comparison(name, build_alone(site, ROWS[name].edit, LATENCY)) for name in chosen)


def job_with_image(site: Site, peer: Peer) -> Comparison:
    site.empty_home()
    with fresh_target(site.stage) as target:
        repository = f"{target.host}/worker"
        settings = {"CSWBUILD_REGISTRY": repository, "CSWBUILD_BASE": target.base}
        job = submit(site, "image", IMAGE.compile_seconds, None, **settings)
        images = job.execution.images
        assert [image.partition("@")[0] for image in images] == [repository], f"the job got no image; see {site.logs}"
        run("crane", "manifest", *images)
    return compare_job("image", job, peer)


def headline(stage: Stage, venv: Path, rows: Collection[str], logs: Path) -> Iterator[Comparison]:
    site = copy_site(stage, venv, logs)
    hook: list[Word] = [os.environ["CSWBUILD"], "hook"]
    run(*hook, "remove", env=site.variables)
    peer = run_peer(site, rows)
    site.empty_home()
    run(*hook, "install", "--always", env=site.variables)
    yield from jobs_and_worker(site, rows, peer)
    yield from builds(site, rows)
    if "image" in rows:
        yield job_with_image(site, peer)
    run("rm", "-rf", site.folder)
