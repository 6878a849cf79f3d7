"""Measures a data loader on this node, for `cswbuild analyze`. Standard library only, Python 3.8 and later.

The plan is one JSON line on standard input, and the end of that input ends the program. Each event is one JSON line
on standard output, after MARK. Only forked tasks run the user's code, and what they print goes to a pipe.
"""

# A user's loader, its params and its batches can be of any type.
# ruff: noqa: ANN401

from __future__ import annotations

import ctypes
import faulthandler
import importlib
import json
import mmap
import os
import select
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Callable, Iterator, NoReturn

MARK = "cswbuild-event "
WINDOWS = 5
KEPT_OUTPUT = 16000
PR_SET_CHILD_SUBREAPER = 36


class Failure(Exception):
    """Its arguments are a kind that cluster/measuring.cpp knows, and the details."""


def emit(**event: object) -> None:
    print("\n" + MARK + json.dumps(event), flush=True)


# Finding the loader


def read_params(plan: dict[str, Any]) -> Any:
    try:
        yaml = importlib.import_module("yaml")
    except ImportError:
        return plan["params"]
    return yaml.safe_load(plan["params_text"])


def named_loader(plan: dict[str, Any]) -> Callable[[], Any]:
    module, _, name = plan["loader"].rpartition(":")
    if module.endswith(".py"):
        folder, module = os.path.split(os.path.abspath(module[:-3]))
        sys.path.insert(0, folder)
    try:
        found: Any = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not (module + ".").startswith(f"{error.name}."):
            raise
        raise Failure("missing", f"there is no module `{module}`") from None
    for part in name.split("."):
        if not hasattr(found, part):
            raise Failure("missing", f"`{module}` has no `{name}`")
        found = getattr(found, part)
    arguments = [read_params(plan)] if "params" in plan else []
    return lambda: found(*arguments) if callable(found) else found


def registered_loader(params: Any, mode: str) -> Callable[[], Any]:
    """The data processor that the params name, as the Model Zoo's registry resolves it."""
    try:
        validate = importlib.import_module("cerebras.modelzoo.trainer.validate").validate_trainer_params
        convert = importlib.import_module("cerebras.modelzoo.trainer.utils").convert_legacy_params_to_trainer_params
    except (ImportError, AttributeError) as error:
        raise Failure("missing", f"no `data.py` makes it, and the Model Zoo's registry is unusable: {error}") from None
    trainer = validate(params if "trainer" in params else convert(params, obj_filter=lambda value: value is None))[0]
    config = trainer.validate.val_dataloader if mode == "eval" else trainer.fit.train_dataloader

    def make() -> Any:
        processor = config.get_orig_class()(**config.get_orig_class_args())
        return processor.create_dataloader() if hasattr(processor, "create_dataloader") else processor

    return make


def model_zoo_loader(plan: dict[str, Any]) -> Callable[[], Any]:
    folder, mode, params = os.path.abspath(plan["model_folder"]), plan["mode"], read_params(plan)
    for package in ("/cerebras/modelzoo/", "/modelzoo/"):
        if package in folder + "/":
            sys.path.append((folder + "/").rpartition(package)[0])
            break
    if "trainer" in params:
        return registered_loader(params, mode)
    params.setdefault("runconfig", {})["mode"] = mode
    sys.path.insert(0, folder)
    data = importlib.import_module("data") if os.path.exists(f"{folder}/data.py") else None
    names = [f"{mode}_input_dataloader", f"get_{mode}_dataloader", f"{mode}_input_fn", "input_fn"]
    functions = [getattr(data, name) for name in names if hasattr(data, name)]
    if not functions:
        return registered_loader(params, mode)
    if os.path.exists(f"{folder}/utils.py"):
        getattr(importlib.import_module("utils"), "set_defaults", lambda _: None)(params)
    return lambda: functions[0](params)


# Counting samples


def leading_size(batch: Any, collated: bool) -> int | None:
    """A list holds samples, unless PyTorch collated it or its arrays differ in all but their first dimension."""
    if hasattr(batch, "shape"):
        return int(batch.shape[0]) if len(batch.shape) else None
    if isinstance(batch, (Mapping, tuple)):
        sizes = (leading_size(field, False) for field in (batch.values() if isinstance(batch, Mapping) else batch))
        return next((size for size in sizes if size is not None), None)
    if isinstance(batch, list) and batch and (collated or hasattr(batch[0], "shape")):
        shapes = {tuple(getattr(field, "shape", ())) for field in batch}
        if collated or (len(shapes) > 1 and len({shape[:1] for shape in shapes}) == 1):
            return leading_size(batch[0], False) or len(batch)
    return len(batch) if isinstance(batch, (list, range)) else None


def batch_sizes(make: Callable[[], Any]) -> Iterator[int]:
    """The samples in each batch, for ever: a loader that ends is started again."""
    loader = make()
    while True:
        declared = getattr(loader, "batch_size", None)
        declared = declared if isinstance(declared, int) and declared > 1 else None
        collated = getattr(getattr(loader, "collate_fn", None), "__name__", "").startswith("default_")
        batches, total = iter(loader), 0
        for batch in batches:
            size = leading_size(batch, collated)
            size = (declared or 1) if size is None else min(size, declared or size)
            total += size
            if size:
                yield size
        if not total:
            raise Failure("empty", "")
        if batches is loader:
            loader = make()


# One task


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
        sizes = batch_sizes(named_loader(plan) if plan["loader"] else model_zoo_loader(plan))
        send(**count_windows(sizes, plan["duration"], clocks, slot))
        for _ in sizes:  # Keeps up the load until every task is done.
            time.sleep(0.001)
    except Failure as failure:
        send(failure=failure.args)
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_next and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        send(failure=["raised", "".join(traceback.format_exception(type(error), error, frames))[-KEPT_OUTPUT:]])
    finally:
        os._exit(1)


# The processes of a measurement


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(int(name))
    found = [os.getpid()]
    for process in found:
        found += children.pop(process, [])
    return found[1:]


def end_descendants() -> None:
    deadline = time.monotonic() + 5  # One that waits for a dead file server cannot be killed.
    while (left := descendants()) and time.monotonic() < deadline:
        for process in left:
            with suppress(OSError):
                os.kill(process, signal.SIGKILL)
        time.sleep(0.01)
        for process in left:
            with suppress(OSError):
                os.waitpid(process, os.WNOHANG)


def bytes_in(path: str, field: bytes) -> int:
    with suppress(OSError), open(path, "rb") as file:
        return next((int(line.split()[1]) * 1024 for line in file if line.startswith(field)), 0)
    return 0


def memory_in_use() -> int:
    """Pages that processes share are counted once, where the kernel tells."""
    return sum(
        bytes_in(f"/proc/{process}/smaps_rollup", b"Pss:") or bytes_in(f"/proc/{process}/status", b"VmRSS:")
        for process in descendants()
    )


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
    emit(event="measured", tasks=count, cpus=cpus, rates=rates, memory=memory, batch=tasks[0].result["batch"])
    return memory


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


def main() -> None:
    plan = json.loads(sys.stdin.buffer.readline())
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(1))
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # What a loader orphans stays ours to end.
    node = sorted(os.sched_getaffinity(0))
    try:
        if plan["command"]:
            run_first(plan["command"])
        for cpus in doublings(len(node)):
            each = 0
            for count in doublings(len(node) // cpus):
                if 0 < bytes_in("/proc/meminfo", b"MemAvailable:") < each * count:
                    emit(event="skipped", tasks=count, cpus=cpus)
                else:
                    each = measure(plan, node, count, cpus) // count
        emit(event="done")
    except Failure as failure:
        emit(event="failed", kind=failure.args[0], details=failure.args[1])
    finally:
        end_descendants()


if __name__ == "__main__":
    main()
