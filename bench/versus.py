"""Two cswbuild programs on one venv, taking turns, so that the machine's moods weigh on both alike."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from builders import Push, Stage, Target, fresh_target
from figures import Figure, ratios, spread
from rig.commands import run
from workloads import edit, python_file

NOISE = 1.1
UNCHANGED_RUNS = 7
EDITED_RUNS = 3


def small_file(venv: Path, push: Push) -> Path:
    packages = sorted(push.report["packages"], key=lambda package: abs(package["size"] - 250_000))
    return next(file for package in packages if (file := python_file(venv, package["name"])))


def one_round(venv: Path, pair: list[Target], turn: int) -> Iterator[tuple[str, list[Push]]]:
    """Each case, with one push for each of the pair. They take turns to go first."""

    def both(build: Callable[[Target], Push], run_number: int) -> list[Push]:
        step = -1 if (turn + run_number) % 2 else 1
        return [build(target) for target in pair[::step]][::step]

    def first_build(target: Target) -> Push:
        run("sync")
        return target.first_build(venv)

    firsts = both(first_build, 0)
    yield "First build", firsts
    for number in range(UNCHANGED_RUNS):
        yield "Nothing changed", both(lambda target: target.cswbuild(venv), number)
    for number in range(EDITED_RUNS):
        edit(small_file(venv, firsts[0]))
        yield "One file edited", both(lambda target: target.cswbuild(venv), number)


def compare_programs(stage: Stage, name: str, venv: Path, other: Path, repeats: int) -> Iterator[Figure]:
    times: dict[str, list[list[float]]] = {}
    for turn in range(repeats):
        with fresh_target(stage) as ours, fresh_target(stage) as theirs:
            for case, pushes in one_round(venv, [ours, replace(theirs, program=other)], turn):
                times.setdefault(case, []).append([push.cost.seconds for push in pushes])
    for case, pairs in times.items():
        our_times, their_times = zip(*pairs, strict=True)
        detail = f"{spread(our_times, 's')} against {spread(their_times, 's')}; {len(pairs)} pairs"
        gaps = ratios(our_times, their_times)
        yield Figure(name, f"{case}, time against the other program", gaps, "×", detail, at_most=NOISE)
