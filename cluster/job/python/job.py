"""What the adapter knows of the job whose process it is in."""

# ruff: noqa: ANN401
from __future__ import annotations

import os
import sys
from typing import Any

from .client import Client
from .debug_args import describe_changes, has_label, impose
from .delivery import Answer, Delivery, Launch
from .flag import FLAG, is_off
from .hook import interpreter_words
from .loader import Loader
from .look import Params, model_dir_of, params_file_of, read_words, read_yaml


def as_unicode(word: str) -> str:
    """Python keeps a byte that is no UTF-8 as half a character, which JSON cannot hold."""
    return os.fsencode(word).decode(errors="replace")


def command_of_job() -> list[str]:
    """A child that `multiprocessing` has spawned has a command line of its own, and its parent's `sys.argv`."""
    words = interpreter_words()
    return [as_unicode(word) for word in (sys.executable, *(sys.argv if "--multiprocessing-fork" in words else words))]


def working_folder() -> str:
    try:
        return as_unicode(os.getcwd())
    except OSError:
        return ""


class Job:
    """One for each process. A child learns what `launch` did from its variables."""

    def __init__(self, package: str) -> None:
        self.client = Client(package)
        self.launch = Launch()
        self.directory = working_folder()  # The job may leave it before it asks for workers.
        self.delivery = self.launch.delivery
        self.is_overruled = False  # Whether `--debug_args` or the params turned the flag off for the next job.
        self.said: set[str] = set()
        self.loader = Loader(package)
        self.used: list[Delivery] = []  # Those that the client has been given. A loader's needs may replace one.

    def asks(self, debug_args: Any) -> bool:
        return self.launch.is_flagged or has_label(debug_args)

    def counts_as_asking(self, debug_args: Any, job_labels: list[str]) -> bool:
        """Under `--always`, so does a job that says nothing of the flag."""
        values = [label.partition("=")[2] for label in job_labels if label.partition("=")[0] == FLAG]
        return self.launch.always and not any(map(is_off, [*values, debug_args.debug_mgr.labels.get(FLAG)]))

    def say(self, line: str) -> None:
        if line not in self.said and not (self.delivery and self.delivery.quiet):
            print(line, file=sys.stderr, flush=True)
        self.said.add(line)

    def warn(self, dropped: list[str], replaced: list[str]) -> None:
        for finding in describe_changes(self.client, dropped, replaced):
            self.say("warning[{code}]: {message}\n  hint: {hint}".format(**finding))

    def completed(self, request: dict[str, Any], artifacts: str) -> dict[str, Any]:
        words = read_words(sys.argv)
        model_dir = model_dir_of(words, Params(read_yaml(words.params)), artifacts.partition("/cerebras_logs")[0])
        request = {**request, "model_dir": model_dir, "params": params_file_of(words), "client": self.client.facts()}
        if os.path.isfile(sys.argv[0]):
            request["script"] = os.path.abspath(sys.argv[0])
        return {
            **request,
            "started_ns": self.launch.started_ns,
            "command": command_of_job(),
            "directory": self.directory,
        }

    def send(self, request: dict[str, Any], artifacts: str = "model_dir") -> Answer:
        known = {"delivery": vars(self.delivery)} if self.delivery else {}
        return self.launch.send(self.completed({**request, **known}, artifacts))

    def name_image(self, debug_args: Any, delivery: Delivery) -> None:
        skips_mount = self.client.obeys_debug_arg and not delivery.keep_venv_mount
        own_images = [earlier.image for earlier in self.used]
        replaced = impose(debug_args, self.client, delivery.image, own_images, skips_mount=skips_mount)
        self.warn([], [] if self.launch.checked_file else replaced)
        self.used.append(delivery)

    def announce(self, delivery: Delivery) -> None:
        venv = "and the client also mounts the venv" if delivery.keep_venv_mount else "with no mount of the venv"
        self.say(f"cswbuild: the workers will run `{delivery.image or delivery.snapshot}`, {venv}")

    def loaded(self, debug_args: Any) -> None:
        """A client that is not recognised may never come to a wrapper, so it is dealt with at the first sight."""
        if self.asks(debug_args) and not self.client.is_recognised:
            self.delivery = self.delivery or self.send({"python_paths": []}).delivery()
            if self.delivery:
                self.name_image(debug_args, self.delivery)
