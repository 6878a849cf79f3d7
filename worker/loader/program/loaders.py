"""Finds the user's loader, and counts the samples in its batches."""

# A user's loader, its params and its batches can be of any type.
# ruff: noqa: ANN401

from __future__ import annotations

import contextlib
import importlib
import inspect
import os
import sys
from collections.abc import Mapping
from typing import Any, Callable, Iterator


class Failure(Exception):
    """Its arguments are a kind that worker/loader/measuring.cpp knows, and the details."""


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
    is_given_params = "params" in plan and (not plan.get("are_params_optional") or needs_an_argument(found))
    arguments = [read_params(plan)] if is_given_params else []
    return lambda: found(*arguments) if callable(found) else found


def needs_an_argument(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return callable(function)
    return False


def become_worker(job: dict[str, Any]) -> bool:
    """Tells Cerebras's framework that this is a job's only worker, as its streamer does. False if it cannot be told."""
    try:
        distributed = importlib.import_module(f"{job['framework']}.distributed")
        set_sizes = distributed._set_streaming_batch_sizes
        distributed.cluster_resolver.ApplianceWorkerClusterResolver.configure(0, 1, 1, 1)
        set_sizes([[job["size"]]])
    except (ImportError, AttributeError, TypeError):
        return False
    return True


def restore_precision(framework: str, variables: dict[str, str]) -> None:
    """A worker takes the job's precision from these variables. The user node has it from the job's script."""
    amp = importlib.import_module(f"{framework}.amp")
    if "CEREBRAS_FP16_DTYPE" in variables:
        amp.set_half_dtype(variables["CEREBRAS_FP16_DTYPE"])
    if "CEREBRAS_MIXED_PRECISION" in variables:
        amp.enable_mixed_precision(variables["CEREBRAS_MIXED_PRECISION"] == "1")


def pickled_loader(job: dict[str, Any], role: str) -> Callable[[], Any]:
    """A job's loader, from the bytes that its workers get. `role` is `worker`, `user` or, for neither, empty."""
    framework = job["framework"]
    if framework:
        with contextlib.suppress(ImportError, AttributeError):  # Releases differ in these.
            importlib.import_module(f"{framework}.utils.data.streamer.cs_streamer_app")
    os.environ.update(job["variables"])
    if role == "worker" and not (framework and become_worker(job)):
        role = "user"
    client = importlib.import_module(f"{job['client']}.appliance_client")
    deserialize = getattr(client, "fw_user_deserialize", lambda text: client.dill.loads(bytes.fromhex(text)))
    function, (arguments, keywords) = deserialize(job["function"]), deserialize(job["arguments"])
    if not framework:
        return lambda: function(*arguments, **keywords)
    backends = importlib.import_module(f"{framework}.backend")
    if hasattr(backends.Backend, "_init_impl"):
        backends.Backend._init_impl = False  # As in the streamer, it has no device behind it.
        backends.backend("CSX")
    if role != "worker":
        restore_precision(framework, job["variables"])
    if role != "user":
        return lambda: function(*arguments, **keywords)
    wrapper = importlib.import_module(f"{framework}.utils.data").DataLoader  # It runs the loader with no children.
    return lambda: wrapper(function, *arguments, **keywords).dataloader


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


def with_workers(loader: Any, least: int) -> int | None:
    """Gives a PyTorch `DataLoader` at least so many processes, and returns its `num_workers`, or else None.

    Each process would get all of an iterable data set that does not share itself out, so such a loader stays as it is.
    """
    data = sys.modules.get("torch.utils.data")
    if data is None or not isinstance(loader, data.DataLoader):
        return None
    if least > loader.num_workers and not isinstance(loader.dataset, data.IterableDataset):
        loader.num_workers, loader.prefetch_factor = least, loader.prefetch_factor or 2
    return int(loader.num_workers)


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
