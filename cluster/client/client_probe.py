"""Prints, as JSON, the version and the DebugArgs schema of an installed Cerebras client.

The arguments are the client's package, its folder, and the site folders that hold protobuf.
"""

# Protobuf, whose types these are, is there only in the venv that is asked.
# ruff: noqa: ANN401
from __future__ import annotations

import importlib
import json
import os
import sys
import types
from typing import Any


def stand_in_for(package: str, folder: str) -> None:
    """Lets a package's modules be imported without running its __init__.py, or its parents'."""
    module = types.ModuleType(package)
    module.__path__ = [folder]
    sys.modules[package] = module
    parent = package.rpartition(".")[0]
    if parent:
        stand_in_for(parent, os.path.dirname(folder))


def type_name(field: Any) -> str:
    if field.message_type:
        return str(field.message_type.full_name)
    constants = (name for name in dir(field) if name.startswith("TYPE_"))
    return next(name[len("TYPE_") :].lower() for name in constants if getattr(field, name) == field.type)


def is_repeated(field: Any) -> bool:
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


def describe(message: Any, messages: dict[str, Any]) -> None:
    if message.full_name in messages:
        return
    fields = messages[message.full_name] = {}
    for field in message.fields:
        fields[field.name] = {
            "type": type_name(field),
            "repeated": is_repeated(field),
            "choices": [value.name for value in field.enum_type.values] if field.enum_type else [],
        }
        if field.message_type:
            describe(field.message_type, messages)


def version_of(package: str) -> str:
    try:
        return str(importlib.import_module(package + "._version").__version__).partition("+")[0]
    except (ImportError, AttributeError):
        return "unknown"


def main() -> None:
    package, folder, *site_folders = sys.argv[1:]
    sys.path += site_folders
    stand_in_for(package, folder)
    root = importlib.import_module(package + ".pb.workflow.appliance.common.common_config_pb2").DebugArgs.DESCRIPTOR
    messages: dict[str, Any] = {}
    describe(root, messages)
    json.dump({"version": version_of(package), "root": root.full_name, "messages": messages}, sys.stdout)


main()
