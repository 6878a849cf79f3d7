"""Describes a batch, so that one from the job and one from a rehearsal can be compared. Standard library only."""

# A batch can be of any type.
# ruff: noqa: ANN401
from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

LONGEST_STRUCTURE = 2000


def bytes_of(array: Any) -> bytes:
    if hasattr(array, "detach"):  # NumPy lacks some of PyTorch's types.
        import torch

        array = array.detach().contiguous().reshape(-1).view(torch.uint8).numpy()
    return bytes(repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes())


def structure_of(part: Any, values: Any, sizes: list[int]) -> str:
    """Adds the values to a hash, and the first dimension of each array to `sizes`."""
    if hasattr(part, "shape") and hasattr(part, "dtype"):
        values.update(bytes_of(part))
        sizes += part.shape[:1]
        return f"{'str' if getattr(part.dtype, 'kind', '') in ('S', 'U') else part.dtype}{list(part.shape)}"
    if hasattr(part, "__dataclass_fields__"):
        part = {name: getattr(part, name) for name in part.__dataclass_fields__}
    if isinstance(part, Mapping):
        fields = (f"{key}: {structure_of(part[key], values, sizes)}" for key in sorted(part, key=str))
        return "{" + ", ".join(fields) + "}"
    if isinstance(part, (list, tuple)):
        items = [structure_of(item, values, sizes) for item in part]
        return f"[{items[0]}, ...]" if len(set(items)) == 1 else f"[{', '.join(items)}]"
    if isinstance(part, (int, float, str, bytes)):
        values.update(f"{part!r},".encode())
    return type(part).__name__


def describe_batch(batch: Any) -> dict[str, Any]:
    """Its keys, types and shapes in words, and a hash of its values. Both are empty if it cannot be read."""
    values = hashlib.sha256()
    sizes: list[int] = []
    try:
        structure = structure_of(batch, values, sizes)
    except Exception:
        return {"structure": "", "values": "", "size": 1}
    return {"structure": structure[:LONGEST_STRUCTURE], "values": values.hexdigest(), "size": int([*sizes, 1][0])}
