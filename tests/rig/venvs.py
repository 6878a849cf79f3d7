"""Venvs that are quick to make and to copy."""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from rig.commands import PYTHON, ROOT, run
from rig.wheels import make_wheel, record_row


@dataclass
class Venv:
    path: Path

    @classmethod
    def make(cls, path, *wheels, python=PYTHON):
        """It has no pip of its own, which would take seconds to install and to pack."""
        run(python, "-m", "venv", "--without-pip", path)
        venv = cls(path)
        if wheels:
            venv.install(*wheels)
        return venv

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    @property
    def python(self):
        return self.path / "bin/python"

    @property
    def site(self):
        return next(self.path.glob("lib/python3*/site-packages"))

    def pip(self, *arguments, **options):
        return run(
            sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", self.python, *arguments, **options
        )

    def install(self, *wheels):
        """By name and version, as from an index: a path would leave a `direct_url.json`."""
        pins = ["==".join(wheel.name.split("-")[:2]) for wheel in wheels]
        links = {f"--find-links={wheel.parent}" for wheel in wheels}
        self.pip("install", "--isolated", "--no-index", "--no-deps", "--no-cache-dir", *links, *pins)

    def edit(self, name, old, new):
        """A hand edit, in place, of a file in site-packages."""
        file = self.site / name
        text = file.read_text()
        assert old in text
        file.write_text(text.replace(old, new))

    def copy(self, path):
        """The same venv as if made at `path`: its scripts, and their rows in RECORD, name the new place."""
        shutil.copytree(self.path, path, symlinks=True)
        copy = Venv(path)
        rows = {}
        for file in [path / "pyvenv.cfg", *path.glob("bin/*")]:
            if file.is_file() and not file.is_symlink():
                before = file.read_bytes()
                after = before.replace(os.fsencode(self.path), os.fsencode(path))
                file.write_bytes(after)
                name = os.path.relpath(file, copy.site)
                rows[record_row(name, before).encode()] = record_row(name, after).encode()
        for record in copy.site.glob("*.dist-info/RECORD"):
            record.write_bytes(b"".join(rows.get(row, row) + b"\r\n" for row in record.read_bytes().splitlines()))
        return copy

    def snapshot(self):
        """Differs after any write to the venv, even one that was undone."""
        stats = {path: path.lstat() for path in [self.path, *self.path.rglob("*")]}
        return {path: (stat.st_ino, stat.st_size, stat.st_ctime_ns) for path, stat in stats.items()}


def plain_editable(venv, source):
    """As hatchling, flit, poetry and pdm leave it."""
    url = json.dumps({"url": source.as_uri(), "dir_info": {"editable": True}})
    files = {"app.pth": str(source), "app-1.0.dist-info/direct_url.json": url}
    shutil.unpack_archive(make_wheel(venv.path.parent / "wheels", "app", files=files), venv.site, "zip")


def loader_venv(path):
    """The trials' data loader venv of about 1 GB: a copy of the one that TRIAL_VENV names, else a new one."""
    if existing := os.environ.get("TRIAL_VENV"):
        return Venv(Path(existing).resolve()).copy(path)
    run(PYTHON, "-m", "venv", path)
    run(path / "bin/pip", "install", "-r", ROOT / "tests/workloads/loader.txt", timeout=3600)
    return Venv(path)
