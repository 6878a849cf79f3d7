"""Lets the client load debug args that have the flag, which its own schema lacks."""

# ruff: noqa: ANN401
from __future__ import annotations

import re
from types import ModuleType
from typing import Any

from .debug_args import COPY_MARK, drop_unknown_keys, has_label, merge_text, without
from .flag import FLAG, Refusal, is_off, is_on, outline_of
from .job import Job
from .look import at


class Parsers:
    """Stands for `text_format` or `json_format` in the client's module for debug args.

    The flag's field becomes its label, which the client carries wherever the debug args go.
    """

    def __init__(self, job: Job, real: ModuleType) -> None:
        self.job, self.real = job, real

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def Parse(self, text: Any, debug_args: Any, *more: Any, **named: Any) -> Any:
        is_ours = self.real.__name__.endswith("text_format") and isinstance(text, str)
        if not is_ours or not (FLAG in text or self.job.launch.is_flagged or text.startswith(COPY_MARK)):
            return self.real.Parse(text, debug_args, *more, **named)
        outline, is_copy = outline_of(text), text.startswith(COPY_MARK)
        fields = outline.find("debug_usr", FLAG)
        if self.job.launch.is_flagged or outline.is_flagged() or not all(is_off(field.value) for field in fields):
            dropped = merge_text(outline, debug_args)
            self.job.warn([] if self.job.launch.has_checked(text) else dropped, [])
        else:
            self.real.Parse(without(outline, fields), debug_args, *more, **named)
        if outline.flag_fields() and not outline.is_flagged() and not is_copy:
            self.job.launch.always = False
        if is_copy:
            self.take_copy(text, debug_args)
        else:
            set_label(debug_args, outline.is_flagged() and not self.job.is_overruled)
        self.job.loaded(debug_args)
        return debug_args

    def take_copy(self, text: str, debug_args: Any) -> None:
        """Lifts the ban on the mount that is there for a job without the adapter. Another job gets the same image."""
        if not self.job.client.obeys_debug_arg and hasattr(debug_args.debug_usr, "skip_user_venv_mount"):
            debug_args.debug_usr.skip_user_venv_mount = False
        if not self.job.launch.is_flagged and not self.job.is_overruled:
            self.job.launch.socket = ""  # A pre-step that is running knows nothing of that image.
            self.job.launch.image = "".join(re.findall(r'image: "(.*@sha256:.*)"', text)[:1])
            set_label(debug_args, True)

    def ParseDict(self, settings: Any, debug_args: Any, *more: Any, **named: Any) -> Any:
        holders = [at(settings, "debug_mgr", "labels"), at(settings, "debug_usr")]
        for flag in [holder.pop(FLAG) for holder in holders if isinstance(holder, dict) and FLAG in holder][-1:]:
            if not is_on(flag) and not is_off(flag):
                raise Refusal(f"the debug arg `{FLAG}` is `{flag}`", "write `true` or `false`")
            self.job.is_overruled = is_off(flag)
            set_label(debug_args, is_on(flag))
            if is_off(flag):
                self.job.launch.is_flagged = self.job.launch.always = False
        if self.job.asks(debug_args):
            self.job.warn(list(drop_unknown_keys(settings, debug_args.DESCRIPTOR)), [])
        self.real.ParseDict(settings, debug_args, *more, **named)
        self.job.loaded(debug_args)
        return debug_args


def set_label(debug_args: Any, is_flagged: bool) -> None:
    if is_flagged or has_label(debug_args):
        debug_args.debug_mgr.labels[FLAG] = str(is_flagged).lower()
