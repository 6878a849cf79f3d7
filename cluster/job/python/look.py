"""Looks for a request for an image in a job's command line and the files that it names, before the job starts.

Only the Model Zoo's own spellings count, and a file that cannot be read says nothing. What is missed here, the adapter
catches once the client has its debug args.
"""

# ruff: noqa: ANN401
from __future__ import annotations

import argparse
import os
import re
from typing import Any, Iterator, NoReturn

from .client import Client
from .flag import FLAG, Refusal, is_on, outline_of, read_text
from .recognise import JOB_VERBS, is_cszoo, is_model_zoo, is_surely_job

FLAG_KEYS = (f"debug_usr.{FLAG}", f"debug_mgr.labels.{FLAG}")
PARAMS_SIZE_LIMIT = 1 << 22


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(message)


def read_words(words: list[str]) -> argparse.Namespace:
    """`words` start at Python or the script."""
    words = words[: words.index("--")] if "--" in words else words
    cszoo = [i for i, word in enumerate(words) if is_cszoo(word)]
    is_job = is_surely_job(words)
    letters = {"-p": "--params" if is_job else "-p", "-o": "--model_dir" if any(map(is_model_zoo, words)) else "-o"}
    words = [letters.get(word, word) for word in words]
    parser = Parser(add_help=False, allow_abbrev=False)
    for name in ("params", "model_dir", "target_device", "debug_args_path", "mgmt_address"):
        parser.add_argument(f"--{name}", nargs="?")
    for name in ("mount_dirs", "python_paths", "job_labels"):
        parser.add_argument(f"--{name}", nargs="*", default=[])
    parser.add_argument("--debug_args", nargs="*", action="extend", default=[])
    job, rest = parser.parse_known_args(words[cszoo[0] + 1 :] if cszoo else words)
    job.target_device = job.target_device or next((word for word in rest if word in ("CSX", "CPU", "GPU")), None)
    job.is_surely_job, job.is_cszoo = is_job, bool(cszoo)
    job.is_idle = bool({"-h", "--help", "--compile_only", "--validate_only"}.intersection(rest))
    if cszoo:
        job.is_idle |= not rest or rest[0] not in JOB_VERBS
        job.params = job.params or next((word for word in rest if word.endswith((".yaml", ".yml", ".json"))), None)
    return job


def read_yaml(file: str | None, *marks: bytes) -> Any:
    """Nothing unless the file holds one of `marks`. Reading a pipe would take its text from the job."""
    if not file or not os.path.isfile(file) or os.path.getsize(file) > PARAMS_SIZE_LIMIT:
        return None
    try:
        with open(file, "rb") as stream:
            content = stream.read()
        if marks and not any(mark in content for mark in marks):
            return None
        import yaml

        loader = type("AnyTags", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
        yaml.add_multi_constructor("", lambda *_: None, Loader=loader)
        return yaml.load(content, loader)
    except Exception:  # The job has its own words for params that it cannot read.
        return None


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def strings(*values: Any) -> list[str]:
    return [item for value in values for item in listed(value) if item and isinstance(item, str)]


def flags_in(settings: Any, keys: tuple[str, ...] = FLAG_KEYS) -> Iterator[Any]:
    """The client takes a key that is dotted, nested or both."""
    for name, value in settings.items() if isinstance(settings, dict) else ():
        if name in keys:
            yield value
        elif deeper := tuple(key[len(f"{name}.") :] for key in keys if key.startswith(f"{name}.")):
            yield from flags_in(value, deeper)


class Params:
    """What a params file says of a job's start, in `runconfig` or in the trainers of release 2.3 and later."""

    def __init__(self, document: Any) -> None:
        run, trainer = at(document, "runconfig"), at(document, "trainer")
        trainers = [at(item, "trainer") for item in trainer] if isinstance(trainer, list) else [trainer]
        inits = [at(each, "init") for each in trainers if each]
        callbacks = [callback for init in inits for callback in listed(at(init, "callbacks"))]
        clusters = [run, *(at(init, "backend", "cluster_config") for init in inits)]
        flags = [at(callback, "GlobalFlags", "csx.debug.debug_args") for callback in callbacks]
        backends = [at(init, "backend") for init in inits] or [run]

        self.is_idle = all(at(each, "compile_only") or at(each, "validate_only") for each in backends)
        self.devices = strings(at(run, "target_device"), *(at(init, "device") for init in inits))
        self.devices += strings(*(at(backend, "backend_type") for backend in backends))
        self.model_dirs = strings(at(run, "model_dir"), *(at(init, "model_dir") for init in inits))
        self.mount_dirs = strings(*(at(cluster, "mount_dirs") for cluster in clusters))
        self.python_paths = strings(*(at(cluster, "python_paths") for cluster in clusters))
        self.servers = strings(*(at(cluster, "mgmt_address") for cluster in clusters))
        self.job_labels = strings(*(at(cluster, "job_labels") for cluster in clusters))
        self.flags = [flag for settings in [*flags, at(run, "debug_args")] for flag in flags_in(settings)]
        loaded = strings(at(run, "debug_args_path"), *(at(c, "DebugArgsPath", "debug_args_path") for c in callbacks))
        self.first_files, self.later_files = loaded[:1], loaded[1:] + strings(*flags)


def flag_in_file(file: str) -> bool | None:
    try:
        # Without its zeros, UTF-16 shows its flag, and is then refused by name.
        text = re.sub("[\0\udcfe\udcff]", "", read_text(file))
    except (OSError, Refusal):
        return None
    outline = outline_of(text) if FLAG in text else None
    return outline.is_flagged() if outline and outline.flag_fields() else None


def debug_args_files(job: argparse.Namespace, params: Params) -> list[str]:
    first = strings(job.debug_args_path) or params.first_files
    if not first and (job.target_device or job.params):
        first = strings(at(read_yaml(os.environ.get("CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS")), "debug_args_path"))
    return [file for file in first + params.later_files if os.path.isfile(file)]


def flag_of(job: argparse.Namespace, params: Params) -> bool | None:
    """The command line outranks the params, and both outrank a debug args file. Nothing if none names the flag."""
    given = params.flags + [word.partition("=")[2] for word in job.debug_args if word.partition("=")[0] in FLAG_KEYS]
    if given:
        return is_on(given[-1])
    labels = [label.partition("=") for label in job.job_labels + params.job_labels]
    said = [is_on(value) for name, _, value in labels if name == FLAG]
    said += [flag for flag in map(flag_in_file, debug_args_files(job, params)) if flag is not None]
    return any(said) if said else None


def model_dir_of(job: argparse.Namespace, params: Params, default: str = "model_dir") -> str:
    folders = strings(job.model_dir, params.model_dirs)
    return os.path.abspath(folders[0] if folders and "://" not in folders[0] else default)


def params_file_of(job: argparse.Namespace) -> str:
    return os.path.abspath(job.params) if job.params and os.path.isfile(job.params) else ""


def find_request(words: list[str], always: bool = False) -> dict[str, Any] | None:
    """Nothing unless the job plainly starts workers and asks for an image."""
    job = read_words(words)
    if job.is_idle or job.target_device not in (None, "CSX"):
        return None
    # Most params say nothing of the flag, and PyYAML is slow.
    document = read_yaml(job.params, b"debug_args", FLAG.encode())
    flag = flag_of(job, Params(document))
    if not (always and job.is_surely_job if flag is None else flag):
        return None
    params = Params(document or read_yaml(job.params))
    is_elsewhere = params.devices and all(device.upper() in ("CPU", "GPU") for device in params.devices)
    if params.is_idle or (is_elsewhere and not job.target_device):
        return None
    if flag is None and "CSX" not in (job.target_device, *map(str.upper, params.devices)) and not job.is_cszoo:
        return None
    files = debug_args_files(job, params)
    return {
        "is_unflagged": flag is None,
        "model_dir": model_dir_of(job, params),
        "params": params_file_of(job),
        "mount_dirs": job.mount_dirs + params.mount_dirs,
        "python_paths": job.python_paths + params.python_paths,
        "cluster": {"server": "".join(strings(job.mgmt_address, params.servers)[:1])},
        "is_surely_job": job.is_surely_job,
        "debug_args_files": files,
        "debug_args_option": job.debug_args_path if job.debug_args_path in files else "",
    }


def look_at_job(words: list[str], always: bool) -> dict[str, Any] | None:
    """The request, and whether the adapter knows the job's client. That takes no import of the client or protobuf."""
    request = find_request(words, always)
    client = Client.find() if request else None
    return {**request, "client": {"is_recognised": client.is_recognised}} if request and client else request
