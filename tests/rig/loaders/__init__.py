"""Small data loaders that all work on the user node: 30 that a worker cannot run, and 15 that only look that way.

They are written from what a worker is, and not from how cswbuild rehearses. A worker is a fresh Python on a system that
has a shell, `env`, glibc, libstdc++ and zlib. It has the venv's packages and editables, read-only and at another path,
the job's mounts and Python paths, and a `/tmp` and `/dev/shm` of its own. It has none of the user's variables, an empty
home, another working folder, no internet, and nothing of the user node's loopback.
"""

from rig.loaders.case import Case, Scene
from rig.loaders.failing import FAILING
from rig.loaders.working import WORKING

__all__ = ["FAILING", "WORKING", "Case", "Scene"]
