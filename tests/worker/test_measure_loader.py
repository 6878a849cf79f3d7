"""The measuring program by itself: how it counts, and that it cleans up."""

import importlib
import json
import os
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest

from rig.commands import PYTHON, ROOT

FOLDER = ROOT / "worker/loader/program"
ARGUMENTS = [(FOLDER / "__init__.py").read_text()]
for name in ("loaders", "processes", "measure"):
    ARGUMENTS += [name, (FOLDER / f"{name}.py").read_text()]

sys.path.append(str(FOLDER.parent))
PROGRAM = importlib.import_module("program.measure")


def array(*shape):
    return SimpleNamespace(shape=shape)


def start(folder, code, timeout=60):
    """On one CPU, so there is one measurement."""
    (folder / "subject.py").write_text(code)
    command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), PYTHON, "-c", *ARGUMENTS]
    process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    plan = {"loader": "subject:make", "command": [], "duration": 0.1, "timeout": timeout, "python_paths": []}
    print(json.dumps(plan), file=process.stdin, flush=True)
    return process


def events(folder, code, **options):
    with start(folder, code, **options) as process:
        return [json.loads(line.removeprefix(PROGRAM.MARK)) for line in process.stdout if line.strip()]


@pytest.mark.parametrize(
    ("batch", "samples"),
    [
        (array(8, 3), 8),
        ({"step": array(), "input": array(8, 3)}, 8),
        (({"input": array(8, 3)}, array(8)), 8),
        ([array(8, 3), array(8)], 8),
        ([array(3)] * 8, 8),
        (["text"] * 8, 8),
        ({"ids": [[1, 2]] * 8}, 8),
        (("text", 1), 1),
        (7, 1),
    ],
)
def test_samples_in_a_batch(batch, samples):
    assert next(PROGRAM.batch_sizes(lambda: [batch])) == samples


def test_batch_size_stands_in_where_a_batch_has_no_size():
    loader = type("Loader", (list,), {"batch_size": 8})([object(), array(3)])
    assert list(islice(PROGRAM.batch_sizes(lambda: loader), 3)) == [8, 3, 8]


def test_a_generator_is_made_again():
    assert list(islice(PROGRAM.batch_sizes(lambda: (array(n) for n in (2, 1))), 5)) == [2, 1, 2, 1, 2]


def test_batches_longer_than_a_window_give_the_exact_rate(monkeypatch):
    now = [100.0]

    def sizes():
        while True:
            now[0] += 0.7
            yield 35

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    assert PROGRAM.count_windows(sizes(), 1, [101.0, 0], 1)["rates"] == pytest.approx([50] * 5)


def test_the_time_to_the_first_batch_is_split_in_three(monkeypatch):
    now = [100.0]

    def after(seconds, result):
        now[0] += seconds
        return result

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    batches = (after(4, array(size)) for size in (8, 3))
    monkeypatch.setattr(PROGRAM, "loader_of", lambda _: after(1, lambda: after(2, batches)))
    sizes, facts = PROGRAM.start_loader({"adds_workers": True}, 2)
    assert (facts, list(islice(sizes, 2))) == ({"num_workers": None, "first_batch": [1, 2, 4]}, [8, 3])


def test_the_current_folder_and_the_arguments_are_the_loaders_own(tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('not the library')")
    code = "import sys\nassert len(sys.argv) == 1\ndef make(): return [1]"
    assert [event["event"] for event in events(tmp_path, code)] == ["measured", "done"]


def test_a_loader_cannot_corrupt_the_report(tmp_path):
    code = f"import os\ndef make():\n    os.write(1, b'\\n{PROGRAM.MARK}{{' * 9000)\n    return [1]"
    assert [event["event"] for event in events(tmp_path, code)] == ["measured", "done"]


@pytest.mark.parametrize(
    ("code", "kind", "details"),
    [
        ("def make(): return []", "empty", ""),
        ("once = iter([1])\ndef make(): return once", "empty", ""),
        ("def make(): return None", "raised", "not iterable"),
        ("import absent", "raised", "No module named 'absent'"),
        ("", "missing", "`subject` has no `make`"),
        ("import os\nos.write(2, b'last words')\nos._exit(7)", "died", "status 7\nlast words"),
    ],
)
def test_failures(tmp_path, code, kind, details):
    [event] = events(tmp_path, code)
    assert event["kind"] == kind
    assert details in event["details"]


@pytest.mark.parametrize("ending", ["timeout", "input", "signal"])
def test_no_process_is_left(tmp_path, ending):
    code = "import os, time\nos.system('setsid sleep 300 & echo $! > new; mv new orphan')\ntime.sleep(300)"
    with start(tmp_path, code, timeout=2 if ending == "timeout" else 60) as process:
        while not (tmp_path / "orphan").exists():
            assert process.poll() is None
            time.sleep(0.01)
        if ending == "input":
            process.stdin.close()
        elif ending == "signal":
            process.send_signal(signal.SIGTERM)
        assert ('"hung"' in process.stdout.read()) == (ending == "timeout")
    assert not Path("/proc", (tmp_path / "orphan").read_text().strip()).exists()


@pytest.mark.parametrize("limit", [{"MEM_PER_NODE": "6"}, {"MEM_PER_CPU": "3", "CPUS_ON_NODE": "2"}])
def test_free_memory_is_no_more_than_slurm_gave(monkeypatch, limit):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")
    monkeypatch.delenv("SLURM_MEM_PER_CPU", raising=False)
    assert PROGRAM.free_memory() > 6 << 20
    for name, value in limit.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert PROGRAM.free_memory() == 6 << 20
