"""Measures cswbuild, and writes results.md, results.json and chart.svg. It needs root.

The default case, `headline`, compares a job with the same job on the live venv. It takes one `--venv`, which has the
Model Zoo as an editable. `commands` times each command. The other cases compare with `tar | crane append` and buildah.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import cases
import command_times
import headline
from builders import PEERS, Stage, fresh_target
from chart import bar_chart
from figures import Figure, Result, table
from rig.commands import RIG_CACHE, ROOT, run
from rig.images import write_layout
from rig.index import serving_index
from versus import compare_programs
from whole_way import ROUTES, whole_way
from workloads import PIP_OPTIONS, add_editable, install, link_copy, preread, publish

SYNTHETIC = ["scaling", "memory"]
AGAINST_PEERS = ["whole_way", "first", *(case.__name__ for case in cases.AFTER_FIRST)]
CASES = ["headline", "commands", *AGAINST_PEERS, *SYNTHETIC]
ROWS = [*headline.ROWS, *command_times.ROWS]
TOOLS = {
    "buildah": "buildah",
    "floor": "igzip",
    "pull": "podman",
    "calls": "strace",
    "headline": "bwrap",
    "commands": "podman",
    "whole_way": "containerd",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--venv", action="append", metavar="NAME=PATH", help="a venv to copy, in place of the workloads")
    add("--repeats", type=int, default=3)
    add("--crane-repeats", type=int, help="default: --repeats")
    add("--buildah-repeats", type=int, default=1)
    add("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    add("--cases", nargs="*", choices=CASES, default=["headline"], help="`first` times crane and buildah")
    add("--rows", nargs="+", choices=ROWS, default=ROWS, help="those of `headline` and `commands`")
    add("--routes", nargs="+", choices=list(ROUTES), default=list(ROUTES), help="those of `whole_way`")
    add("--editable", type=Path, metavar="SRC", help="code to install as an editable, such as the Model Zoo's `src`")
    add("--wheels", type=Path, metavar="DIR", help="the venv's wheels, to time the stock route in `whole_way`")
    add("--conda", type=Path, metavar="DIR", help="a conda environment to time too, against `conda-pack` on PATH")
    add("--against", type=Path, metavar="PROGRAM", help="compare with another cswbuild, in place of peers and cases")
    add("--scratch", type=Path, help="a folder on the file system of the venvs")
    add("--out", type=Path, default=ROOT / "build/bench")
    options = parser.parse_args()
    if options.repeats < 1 or not all(re.fullmatch(r"\w[\w.-]*=.+", each) for each in options.venv or []):
        parser.error("`--repeats` takes 1 or more, and `--venv` takes NAME=PATH")
    if options.against:
        if not options.against.is_file() or not os.access(options.against, os.X_OK):
            parser.error(f"`{options.against}` is not a program")
        options.peers, options.cases = [], []
    if "headline" in options.cases and len(options.venv or []) != 1:
        parser.error("`headline` takes one `--venv`, with the Model Zoo as an editable; see docs/performance.md")
    if not set(options.cases) & set(AGAINST_PEERS):
        options.peers = []
    for tool in (TOOLS[name] for name in options.peers + options.cases if name in TOOLS):
        if not shutil.which(tool):
            parser.error(f"`{tool}` is not on PATH; it comes with the tests' packages, buildah or isal")
    return options


def try_workload(stage: Stage, name: str, source: str, options: argparse.Namespace) -> Iterator[Figure]:
    stage.allowed.clear()
    with fresh_target(stage) as target:
        venv = target.folder / "user/venv"
        if source:
            link_copy(Path(source).resolve(), venv)
        else:
            install(name, venv)
        editable = add_editable(venv, options.editable) if options.editable else None
        publish(venv, stage.index)
        files, size = preread(venv)
        if options.against:
            yield from compare_programs(stage, name, venv, options.against.resolve(), options.repeats)
            return
        if "whole_way" in options.cases:
            yield from whole_way(stage, name, venv, options.routes, editable, options.wheels)
        if set(options.cases) & set(AGAINST_PEERS) == {"whole_way"}:
            return
        trial = cases.Trial(name, venv, files, target, options.repeats)
        repeats = {"crane": options.crane_repeats or options.repeats, "buildah": options.buildah_repeats}
        yield from cases.first(trial, {peer: repeats[peer] for peer in options.peers if "first" in options.cases})
        allowed = "".join(f"; `--allow {code}`" for code in sorted(stage.allowed))
        origins = [package["origin"] for package in trial.firsts["cswbuild"][0].report["packages"]]
        detail = f"{files} files; {len(origins)} packages, {origins.count('index')} found in the index{allowed}"
        yield Figure(name, "Size of the venv", [size / 1e6], "MB", detail)
        for case in cases.AFTER_FIRST:
            if case.__name__ in options.cases:
                yield from case(trial)


def try_all(options: argparse.Namespace) -> Generator[Result, None, None]:
    venvs = dict(each.split("=", 1) for each in options.venv) if options.venv else dict.fromkeys(PIP_OPTIONS, "")
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder, serving_index(Path(folder, "index")) as index:
        scratch = Path(folder).resolve()
        base = [(RIG_CACHE / "debian.tar").read_bytes()]
        layout = write_layout(scratch / "base", base, {"Env": ["PATH=/usr/sbin:/usr/bin:/sbin:/bin"]})
        stage = Stage(scratch, layout, index.folder, index.url)
        given = {name: Path(source).resolve() for name, source in venvs.items() if source}
        if "headline" in options.cases:
            (venv,) = given.values()
            yield from headline.headline(stage, venv, options.rows, options.out.resolve() / "logs")
        if "commands" in options.cases:
            yield from command_times.command_times(stage, given, options.rows)
        if options.against or set(options.cases) & set(AGAINST_PEERS):
            for name, source in venvs.items():
                yield from try_workload(stage, name, source, options)
        if "scaling" in options.cases:
            yield from cases.scaling(stage, options.repeats)
        if "memory" in options.cases:
            yield from cases.memory(stage)
        if options.conda:
            yield from cases.conda(stage, options.conda.resolve(), options.repeats)


def describe_machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    model = "".join(re.findall(r"model name\s*: (.*)", cpu)[:1]) or os.uname().machine
    sha = "with" if re.search(r"\b(sha_ni|sha2)\b", cpu) else "without"
    version = run(os.environ["CSWBUILD"], "--version").strip()
    return f"{version} on {len(os.sched_getaffinity(0))} cores of {model}, {sha} SHA instructions"


def save(figures: list[Result], machine: str, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    raw = {"machine": machine, "arguments": sys.argv[1:], "figures": [asdict(figure) for figure in figures]}
    (out / "results.json").write_text(json.dumps(raw, indent=1) + "\n")
    (out / "results.md").write_text(f"{machine}\n\n{table(figures)}")
    times = [figure for figure in figures if isinstance(figure, Figure) and figure.unit == "s"]
    builds = [figure for figure in times if figure.case.split(",")[0] in ("cswbuild", *PEERS)]
    (out / "chart.svg").write_text(bar_chart(builds))


def main() -> int:
    options, machine, figures = parse_options(), describe_machine(), []
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up, as after Ctrl-C.
    try:
        with closing(try_all(options)) as results:
            for figure in results:
                figures.append(figure)
                print(figure.row(), flush=True)
                save(figures, machine, options.out)
    except subprocess.CalledProcessError as error:
        print(f"error: {error}\n{error.stdout[-2000:]}{error.stderr[-2000:]}", file=sys.stderr)
        return 1
    print(f"\n{machine}\n\n{table(figures)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
