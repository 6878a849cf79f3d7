"""Measures a data loader on this node, with more and more tasks and CPUs.

The plan is one JSON line on standard input, and the end of that input ends the program. Each event is one JSON line
on standard output, after MARK. Only forked tasks run the user's code, and what they print goes to a pipe.
"""

# The clocks are shared memory cast to floats, which `memoryview`'s type cannot say.
# ruff: noqa: ANN401

from __future__ import annotations

import faulthandler
import itertools
import json
import mmap
import os
import select
import signal
import subprocess
import sys
import time
import traceback
from typing import Any, Callable, Iterator, NoReturn

from .loaders import Failure, batch_sizes, model_zoo_loader, named_loader, pickled_loader, with_workers
from .processes import adopt_orphans, bytes_in, end_descendants, memory_in_use

MARK = "cswbuild-event "
WINDOWS = 5
KEPT_OUTPUT = 16000


def emit(**event: object) -> None:
    print("\n" + MARK + json.dumps(event), flush=True)


# One task


def loader_of(plan: dict[str, Any]) -> Callable[[], Any]:
    if "job" in plan:
        return pickled_loader(plan["job"], role="")
    return named_loader(plan) if plan["loader"] else model_zoo_loader(plan)


def start_loader(plan: dict[str, Any], cpus: int) -> tuple[Iterator[int], dict[str, Any]]:
    """The sizes of its batches, and what was learnt on the way to the first."""
    times = [time.monotonic()]
    make_own = loader_of(plan)
    times.append(time.monotonic())
    facts: dict[str, Any] = {}

    def make() -> Any:
        loader = make_own()
        facts["num_workers"] = with_workers(loader, cpus if plan["adds_workers"] and cpus > 1 else 0)
        facts.setdefault("made", time.monotonic())
        return loader

    sizes = batch_sizes(make)
    first = next(sizes)
    times += [facts["made"], time.monotonic()]
    seconds = [end - start for start, end in zip(times, times[1:])]
    return itertools.chain([first], sizes), {"num_workers": facts["num_workers"], "first_batch": seconds}


def count_windows(sizes: Iterator[int], duration: float, clocks: Any, slot: int) -> dict[str, Any]:
    """All tasks share the windows, which begin at `clocks[0]`. A batch that spans an edge is split between two."""
    marks: list[float] = []
    samples, batches, before = 0, 0, time.monotonic()
    while len(marks) <= WINDOWS:
        size = next(sizes)
        clocks[slot] = now = time.monotonic()
        if not clocks[0]:
            time.sleep(0.001)  # Lets a task that is still starting have its turn at any lock.
        while clocks[0] and len(marks) <= WINDOWS and (edge := clocks[0] + len(marks) * duration / WINDOWS) < now:
            marks.append(samples + size * (edge - before) / (now - before))
        samples, batches, before = samples + size, batches + 1, now
    rates = [(end - start) * WINDOWS / duration for start, end in zip(marks, marks[1:])]
    return {"rates": rates, "batch": samples / batches}


def run_task(plan: dict[str, Any], cpus: list[int], clocks: Any, slot: int, results: int, output: int) -> NoReturn:
    def send(**result: object) -> None:
        os.write(results, json.dumps(result).encode() + b"\n")

    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        faulthandler.enable()
        faulthandler.register(signal.SIGUSR1, all_threads=False)
        os.sched_setaffinity(0, cpus)
        sys.path[:0] = [os.getcwd(), *plan["python_paths"]]
        sizes, facts = start_loader(plan, len(cpus))
        send(**count_windows(sizes, plan["duration"], clocks, slot), **facts)
        for _ in sizes:  # Keeps up the load until every task is done.
            time.sleep(0.001)
    except Failure as failure:
        send(failure=failure.args)
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_next and frames.tb_frame.f_globals.get("__package__") == __package__:
            frames = frames.tb_next
        send(failure=["raised", "".join(traceback.format_exception(type(error), error, frames))[-KEPT_OUTPUT:]])
    finally:
        os._exit(1)


# The tasks of a measurement


def wait_for_input(streams: list[int], seconds: float) -> set[int]:
    """Those that can be read. Exits if cswbuild has gone."""
    poll = select.poll()
    for stream in (0, *streams):
        poll.register(stream, select.POLLIN)
    ready = {stream for stream, _ in poll.poll(seconds * 1000)}
    if 0 in ready and not os.read(0, 4096):
        sys.exit(1)
    return ready


class Task:
    def __init__(self, plan: dict[str, Any], cpus: list[int], clocks: Any, slot: int) -> None:
        self.slot, self.timeout = slot, plan["timeout"]
        self.results, results = os.pipe()
        self.output, output = os.pipe()
        self.received = {self.results: b"", self.output: b""}
        self.result: dict[str, Any] = {}
        self.started = time.monotonic()
        self.process = os.fork()
        if self.process == 0:
            run_task(plan, cpus, clocks, slot, results, output)
        os.close(results)
        os.close(output)

    def read(self, ready: set[int]) -> None:
        for stream in ready & self.received.keys():
            self.received[stream] += os.read(stream, 1 << 16)
        self.received[self.output] = self.received[self.output][-KEPT_OUTPUT:]
        *lines, self.received[self.results] = self.received[self.results].split(b"\n")
        for line in lines:
            self.result = json.loads(line)
            if "failure" in self.result:
                raise Failure(*self.result["failure"])

    def last_words(self) -> str:
        time.sleep(0.3)
        self.read(wait_for_input(list(self.received), 0))
        return self.received[self.output].decode(errors="replace")

    def check(self, clocks: Any) -> None:
        ended, status = os.waitpid(self.process, os.WNOHANG)
        if ended:
            how = f"signal {os.WTERMSIG(status)}" if os.WIFSIGNALED(status) else f"status {os.WEXITSTATUS(status)}"
            raise Failure("died", f"{how}\n{self.last_words()}")
        if not self.result and time.monotonic() - (clocks[self.slot] or self.started) > self.timeout:
            os.kill(self.process, signal.SIGUSR1)
            lines = self.last_words().splitlines()
            raise Failure("hung", "\n".join(line for line in lines if 'File "<' not in line))


def measure(plan: dict[str, Any], node: list[int], count: int, cpus: int) -> int:
    """Reports one measurement, and returns its peak memory."""
    clocks: Any = memoryview(mmap.mmap(-1, 8 * (count + 1))).cast("d")  # The start, and each task's latest batch.
    tasks = [Task(plan, node[i * cpus : (i + 1) * cpus], clocks, i + 1) for i in range(count)]
    streams = [stream for task in tasks for stream in task.received]
    memory, sampled = 0, time.monotonic()
    while not all(task.result for task in tasks):
        ready = wait_for_input(streams, 0.05)
        for task in tasks:
            task.read(ready)
            task.check(clocks)
        if not clocks[0] and all(clocks[1:]):
            clocks[0] = time.monotonic() + plan["duration"] / 3
        if time.monotonic() > sampled + 1:
            memory, sampled = max(memory, memory_in_use()), time.monotonic()
    memory = max(memory, memory_in_use())
    end_descendants()
    for stream in streams:
        os.close(stream)
    rates = [sum(window) for window in zip(*(task.result["rates"] for task in tasks))]
    emit(
        event="measured",
        **{**tasks[0].result, "rates": rates},
        tasks=count,
        cpus=cpus,
        memory=memory,
        is_for_csx=plan["is_for_csx"],
    )
    return memory


def try_to_measure(plan: dict[str, Any], node: list[int], count: int, cpus: int) -> int:
    """A loader that has worked as it is may fail with more processes. It is then left as it is from there on."""
    try:
        return measure(plan, node, count, cpus)
    except Failure:
        if not plan["adds_workers"] or cpus == 1:
            raise
    end_descendants()
    plan["adds_workers"] = False
    memory = measure(plan, node, count, cpus)
    emit(event="output", text=f"the loader fails with `num_workers` {cpus}, so it is measured with its own")
    return memory


def has_recent_client() -> bool:
    """Whether jobs from this image go to a cluster of release 2.0 or later, which starts their workers itself."""
    from importlib import metadata

    try:
        return not metadata.version("cerebras_appliance").startswith(("0.", "1."))
    except metadata.PackageNotFoundError:
        return False


def doublings(most: int) -> list[int]:
    return sorted({1 << power for power in range(most.bit_length())} | {most})


def run_first(command: list[str]) -> None:
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise Failure("command", f"it cannot be started: {error.strerror}") from None
    assert process.stdout
    stream, unfinished = process.stdout.fileno(), b""
    while True:
        ended = process.poll() is not None
        if stream in wait_for_input([stream], 0.1):
            piece = os.read(stream, 1 << 16)
            if not piece:
                break
            *lines, unfinished = (unfinished[-KEPT_OUTPUT:] + piece).split(b"\n")
            for line in lines:
                emit(event="output", text=line.decode(errors="replace"))
        elif ended:
            break
    if unfinished:
        emit(event="output", text=unfinished.decode(errors="replace"))
    if status := process.wait():
        raise Failure("command", f"it ended with status {status}" if status > 0 else f"signal {-status} ended it")
    end_descendants()


def free_memory() -> int:
    """That of the machine or, if it is less, what Slurm gave the job. 0 where neither is known."""

    def slurms(name: str) -> int:
        text = os.environ.get(f"SLURM_{name}", "")
        return int(text) if text.isdecimal() else 0

    megabytes = slurms("MEM_PER_NODE") or slurms("MEM_PER_CPU") * slurms("CPUS_ON_NODE")
    return min(filter(None, [bytes_in("/proc/meminfo", b"MemAvailable:"), megabytes << 20]), default=0)


def main() -> None:
    plan = json.loads(sys.stdin.buffer.readline())
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(1))
    adopt_orphans()
    plan["is_for_csx"] = plan["adds_workers"] = "job" in plan or has_recent_client()
    node = sorted(os.sched_getaffinity(0))
    try:
        if plan["command"]:
            run_first(plan["command"])
        for cpus in doublings(len(node)):
            each = 0
            for count in doublings(len(node) // cpus):
                if 0 < free_memory() < each * count:
                    emit(event="skipped", tasks=count, cpus=cpus)
                else:
                    each = try_to_measure(plan, node, count, cpus) // count
        emit(event="done")
    except Failure as failure:
        emit(event="failed", kind=failure.args[0], details=failure.args[1])
    finally:
        end_descendants()
