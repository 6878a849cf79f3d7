"""Fills the client's own `DebugArgs` message, with protobuf: less what the client would reject, and with the image."""

# ruff: noqa: ANN401
from __future__ import annotations

import re
from typing import Any, Iterator

from .client import Client
from .flag import FLAG, Field, Outline, Refusal, is_on, outline_of, read_text

FLAG_PATH = f"debug_usr.{FLAG}"
COPY_MARK = "# cswbuild wrote these debug args for a job. They need its hook, or `cswbuild launch`.\n"


def unknown_fields(message: Field, descriptor: Any, prefix: str = "") -> Iterator[tuple[str, Field]]:
    for field in message.fields:
        known = descriptor.fields_by_name.get(field.name)
        if known is None:
            yield prefix + field.name, field
        elif known.message_type:
            yield from unknown_fields(field, known.message_type, f"{prefix}{field.name}.")


def without(outline: Outline, fields: list[Field]) -> str:
    """Every line keeps its number."""
    characters = list(outline.text)
    for field in fields:
        characters[field.start : field.end] = re.sub(".", " ", outline.text[field.start : field.end])
    return "".join(characters).lstrip("\ufeff")


def merge_text(outline: Outline, debug_args: Any) -> list[str]:
    """Returns the paths that the client does not know. Of a field that stands twice, the last counts."""
    from google.protobuf import text_format

    outline.require_sound()
    unknown = list(unknown_fields(outline, debug_args.DESCRIPTOR))
    try:
        text_format.Merge(without(outline, [field for _, field in unknown]), debug_args)
    except (text_format.ParseError, ValueError) as error:
        raise Refusal(re.sub(r"^(\d+):\d+ : ('.*?': )?", r"line \1: ", str(error)), "correct that line") from None
    return sorted({path for path, _ in unknown})


def drop_unknown_keys(settings: dict[str, Any], descriptor: Any, prefix: str = "") -> Iterator[str]:
    """`settings` is what the client makes of `--debug_args` or of the params, for protobuf's JSON reader."""
    for key, value in list(settings.items()):
        known = descriptor.fields_by_name.get(key) or descriptor.fields_by_camelcase_name.get(key)
        if known is None:
            del settings[key]
            yield prefix + key
        elif known.message_type and not known.message_type.GetOptions().map_entry and isinstance(value, dict):
            yield from drop_unknown_keys(value, known.message_type, f"{prefix}{key}.")


def has_label(debug_args: Any) -> bool:
    return is_on(debug_args.debug_mgr.labels.get(FLAG))


def switches_for_image(skips_mount: bool) -> dict[str, bool]:
    return {"skip_image_build": True, "skip_user_venv_mount": skips_mount}


def set_switches(debug_args: Any, switches: dict[str, bool]) -> dict[str, bool]:
    """Sets those fields of `debug_usr` that this client has. Returns the values that they had."""
    earlier = {name: getattr(debug_args.debug_usr, name) for name in switches if hasattr(debug_args.debug_usr, name)}
    for name in earlier:
        setattr(debug_args.debug_usr, name, switches[name])
    return earlier


def impose(debug_args: Any, client: Client, image: str, own_images: list[str], *, skips_mount: bool) -> list[str]:
    """Names the image, and turns the cluster's own build off. Returns the paths where the user had another image."""
    replaced = []
    for *steps, name in client.image_fields() if image else []:
        holder = debug_args.debug_mgr
        for step in steps:
            holder = holder[step] if step == "worker" else getattr(holder, step)
        if getattr(holder, name) not in ("", image, *own_images):
            replaced.append(".".join(["debug_mgr", *steps, name]))
        setattr(holder, name, image)
    set_switches(debug_args, switches_for_image(skips_mount))
    return replaced


def describe_changes(client: Client, dropped: list[str], replaced: list[str]) -> list[dict[str, str]]:
    findings = [
        {
            "code": "debug-arg-dropped",
            "message": f"client {client.version()} has no debug arg `{path}`, so the job runs without it",
            "hint": "check its spelling, or take it out",
        }
        for path in dropped
        if path != FLAG_PATH
    ]
    return findings + [
        {
            "code": "debug-arg-replaced",
            "message": f"the pre-step sets the debug arg `{path}`, so your value is not used",
            "hint": "take it out; `--image` names an image to use in place of a build",
        }
        for path in replaced
    ]


def merge_file(file: str, debug_args: Any) -> list[str]:
    try:
        return merge_text(outline_of(read_text(file)), debug_args)
    except Refusal as refusal:
        raise Refusal(f"`{file}`: {refusal.message}", refusal.hint) from None
    except OSError as error:
        raise Refusal(f"cannot read `{file}`: {error.strerror}", "`cswbuild debug-args FILE` makes one") from None


def ask_client(files: list[str]) -> dict[str, Any] | None:
    """The client's facts, and the fields of the files that it does not know. Refuses a file that it cannot read."""
    client = Client.find()
    if client is None:
        return None
    unknown = {path for file in files for path in merge_file(file, client.new_debug_args())}
    return {**client.facts(), "unknown_fields": sorted(unknown)}


def derive(file: str, image: str, keep_venv_mount: bool) -> dict[str, Any]:
    """The copy of a debug args file that a job is given.

    It forbids the mount. A client that cannot obey that refuses to run, unless the adapter is there to lift it.
    """
    from google.protobuf import text_format

    client = Client.find()
    assert client
    debug_args = client.new_debug_args()
    dropped = merge_file(file, debug_args)
    replaced = impose(debug_args, client, image, [], skips_mount=not keep_venv_mount)
    if FLAG in debug_args.debug_mgr.labels:
        debug_args.debug_mgr.labels[FLAG] = "false"
    text = COPY_MARK + text_format.MessageToString(debug_args)
    return {"text": text, "findings": describe_changes(client, dropped, replaced)}
