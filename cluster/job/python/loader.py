"""Keeps what the client pickles for the workers, which is the job's loader, so that cswbuild can rehearse it."""

# ruff: noqa: ANN401
from __future__ import annotations

import functools
import hashlib
import io
import json
import os
import sys
import tempfile
from typing import Any, Iterator

from .batch import describe_batch

FRAMEWORKS = ("cerebras.pytorch", "cerebras_pytorch")


def steady_pickle(value: Any) -> bytes:
    """The client's own pickle differs from run to run, since sets and a function's globals have no fixed order."""
    import dill

    stream = io.BytesIO()
    pickler = dill.Pickler(stream, recurse=True)
    pickler.persistent_id = lambda part: sorted(map(repr, part)) if type(part) in (set, frozenset) else None
    write_items = pickler._batch_setitems
    pickler._batch_setitems = lambda items, *more: write_items(sorted(items, key=lambda item: repr(item[0])), *more)
    pickler.dump(value)
    return stream.getvalue()


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__.replace('.<locals>', '')}"


def is_temporary(folder: str) -> bool:
    """PyTorch puts one of these on Python's path in each process."""
    return os.path.dirname(folder) == tempfile.gettempdir() and os.path.basename(folder).startswith("tmp")


class Loader:
    """The latest input function of a job, with its arguments."""

    def __init__(self, client: str) -> None:
        self.client = client
        self.function: tuple[Any, str] | None = None  # Each of these two is an object and its pickle.
        self.arguments: tuple[Any, str] | None = None
        self.iterated: Any = None  # The framework's `DataLoader` that has given `batch` in this process.
        self.batch: dict[str, Any] = {}
        self.is_wanted = True

    def serialize(self, original: Any, value: Any, *more: Any, **named: Any) -> Any:
        """Wraps the client's `fw_user_serialize`, which gets the function first and then its arguments."""
        pickled = original(value, *more, **named)
        is_call = isinstance(value, (tuple, list)) and len(value) == 2 and isinstance(value[0], (tuple, list))
        if self.is_wanted and callable(value):
            self.function, self.arguments = (value, pickled), None
        elif is_call and self.function and not self.arguments:
            self.arguments = (value, pickled)
        return pickled

    def iterate(self, original: Any, loader: Any) -> Any:
        """Wraps the framework's `DataLoader.__iter__`. Only a loader's very first batch is looked at."""
        batches = original(loader)
        return self.watched(loader, batches) if self.is_wanted and loader is not self.iterated else batches

    def watched(self, loader: Any, batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            self.iterated, self.batch = loader, describe_batch(batch)
            if isinstance(getattr(loader, "cached_state", None), (tuple, dict)):  # It resumes from a checkpoint.
                self.batch["values"] = ""
            yield batch
            break
        yield from batches

    def is_known(self) -> bool:
        """Older clients pickle the loader only once they have workers, so it is pickled here in their way."""
        if not self.arguments and hasattr(self.iterated, "input_fn_params"):
            serialize = sys.modules[f"{self.client}.appliance_client"].fw_user_serialize
            serialize(self.iterated.input_fn)
            serialize(self.iterated.input_fn_params)
        return self.arguments is not None

    def describe(self, variables: dict[str, str]) -> dict[str, Any]:
        assert self.function
        assert self.arguments
        framework = next((name for name in FRAMEWORKS if name in sys.modules), "")
        is_iterated = getattr(self.iterated, "input_fn", None) is self.function[0]
        batch = self.batch if is_iterated else {}
        content = {"client": self.client, "framework": framework, "variables": variables, "size": batch.get("size", 1)}
        key = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
        for value, pickled in (self.function, self.arguments):
            try:
                key.update(steady_pickle(value))
            except Exception:  # The client has further ways to pickle.
                key.update(pickled.encode())
        return {
            "name": name_of(self.function[0]),
            "pickles": json.dumps({**content, "function": self.function[1], "arguments": self.arguments[1]}),
            "key": key.hexdigest(),
            "structure": batch.get("structure", ""),
            "values": batch.get("values", ""),
            "has_run": is_iterated or not framework,
            "search_path": [os.path.abspath(path) for path in sys.path if not is_temporary(path)],
            "folder": os.getcwd(),
        }
