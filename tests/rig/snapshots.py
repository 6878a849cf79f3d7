"""Reads and runs snapshots."""

import json
import shutil
from pathlib import Path

from rig.cluster.worker import SCRATCH
from rig.wheels import make_wheel

# In the shape that setuptools gives it.
FINDER = """\
import sys
from importlib.machinery import PathFinder
from os.path import dirname
MAPPING: dict[str, str] = {mapping!r}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [dirname(MAPPING[name])]) if name in MAPPING else None
def install():
    sys.meta_path.append(Finder)
"""


def unpack(venv, name, files, source=None):
    if source:
        url = json.dumps({"url": source.as_uri(), "dir_info": {"editable": True}})
        files = files | {f"{name}-1.0.dist-info/direct_url.json": url}
    shutil.unpack_archive(make_wheel(venv.path.parent / "wheels", name, files=files), venv.site, "zip")


def files_of_snapshot(folder):
    """Each path that leads to a file, by its name in the snapshot. Links into its parts are followed."""
    found = {}
    for path in Path(folder).iterdir():
        is_own_link = path.is_symlink() and not str(path.readlink()).startswith("../../") and path.is_dir()
        if path.is_dir() and not is_own_link and path.name not in ("cswbuild-parts", "cswbuild-packs"):
            found |= {f"{path.name}/{name}": file for name, file in files_of_snapshot(path).items()}
        elif path.is_file():
            found[path.name] = path
    return found


def run_on_worker(podman, image, report, code, options=()):
    """What the code prints in the image's own Python, which has only the mounts and the paths that a build printed."""
    options = [SCRATCH, "--env=PYTHONPATH=" + ":".join(report["python_paths"]), *options]
    options += [f"--volume={folder}:{folder}:ro" for folder in report["mount_dirs"]]
    return podman.run(image, "/usr/bin/python3", "-c", code, options=options).stdout.strip()
