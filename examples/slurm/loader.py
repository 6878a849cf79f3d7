"""A loader to try `cswbuild analyze` on. From this folder:

cswbuild analyze --loader loader:batches --available-nodes 4
"""

from __future__ import annotations

import hashlib
from typing import Any, Iterator


def batches(params: dict[str, Any] | None = None) -> Iterator[list[bytes]]:
    """Each sample costs CPU time, as decoding or tokenizing would. `--params FILE` may set `batch_size`."""
    size = (params or {}).get("batch_size", 32)
    for start in range(0, 100_000, size):
        yield [hashlib.pbkdf2_hmac("sha256", b"%d" % i, b"example", 2000) for i in range(start, start + size)]
