"""Stands in for the schema of the Cerebras client's debug args, with only the fields that the pre-step sets."""

from __future__ import annotations

from types import SimpleNamespace


def field(name: str, kind: str | SimpleNamespace) -> SimpleNamespace:
    types = {"message_type": None, f"TYPE_{kind.upper()}": 1} if isinstance(kind, str) else {"message_type": kind}
    return SimpleNamespace(name=name, type=1, is_repeated=False, enum_type=None, **types)


def message(name: str, **fields: str | SimpleNamespace) -> SimpleNamespace:
    return SimpleNamespace(full_name=name, fields=[field(*item) for item in fields.items()])


class DebugArgs:
    DESCRIPTOR = message(
        "DebugArgs",
        debug_usr=message("User", skip_image_build="bool"),
        debug_mgr=message("Manager", worker_sidecar=message("Sidecar", image="string")),
    )
