"""The venvs that are measured, changes to them, and an index that lists their packages."""

import os
import random
import re
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from rig.commands import PYTHON, ROOT, run
from rig.venvs import Venv, plain_editable
from rig.wheels import record_row

PIP_OPTIONS = {"cerebras-2.10": [], "loader": [], "torch": ["--no-deps"]}


def site_of(venv: Path) -> Path:
    return next(venv.glob("lib/python3*/site-packages"))


def install(name: str, venv: Path) -> None:
    run(PYTHON, "-m", "venv", venv)
    requirements = ROOT / f"tests/workloads/{name}.txt"
    run(venv / "bin/pip", "install", *PIP_OPTIONS[name], "-r", requirements, timeout=3600)


def replace(file: Path, content: bytes) -> None:
    """Never writes into the file, which may be a hard link to the user's."""
    if content != file.read_bytes():
        mode = file.stat().st_mode
        file.unlink()
        file.write_bytes(content)
        file.chmod(mode)


def edit(file: Path) -> None:
    replace(file, file.read_bytes() + f"\n# {uuid.uuid4()}\n".encode())


def relocate(venv: Path, moved: Mapping[Path, Path]) -> None:
    """Has a copy's scripts, its editables and their rows in RECORD name the new places of what has moved."""
    site, rows = site_of(venv), {}
    editables = ["*.pth", "*.egg-link", "__editable__*.py", "*.dist-info/direct_url.json"]
    for file in [venv / "pyvenv.cfg", *venv.glob("bin/*"), *(file for each in editables for file in site.glob(each))]:
        if file.is_file() and not file.is_symlink() and b"\0" not in (before := file.read_bytes()):
            after, name = before, os.path.relpath(file, site)
            for old, new in moved.items():
                after = after.replace(bytes(old), bytes(new))
            replace(file, after)
            rows[record_row(name, before).encode()] = record_row(name, after).encode()
    for record in site.glob("*.dist-info/RECORD"):
        replace(record, re.sub(rb"[^\r\n]+", lambda row: rows.get(row[0], row[0]), record.read_bytes()))


def link_copy(source: Path, venv: Path) -> None:
    venv.parent.mkdir(parents=True, exist_ok=True)
    run("cp", "--archive", "--link", "--no-dereference", source, venv)
    relocate(venv, {source: venv})


def copy_venv(source: Path, venv: Path, moved: Mapping[Path, Path] | None = None) -> None:
    """Unlike hard links, a copy leaves even the stat data of the source alone."""
    venv.parent.mkdir(parents=True, exist_ok=True)
    run("cp", "--archive", "--reflink=auto", source, venv, timeout=3600)
    relocate(venv, {source: venv, **(moved or {})})


def add_editable(venv: Path, source: Path) -> Path:
    """Installs a copy of a project's `src` as pip's `-e` would, and returns the copy."""
    project = venv.parent / "project"
    shutil.copytree(source, project / "src")
    plain_editable(Venv(venv), project)
    replace(site_of(venv) / "app.pth", bytes(project / "src"))
    return project / "src"


def preread(venv: Path) -> tuple[int, int]:
    """Brings the venv into the page cache, and returns how many files and bytes it has."""
    sizes = [int(size) for size in run("find", venv, "-type", "f", "-printf", "%s\n").split()]
    run("sh", "-c", 'find "$1" -type f -exec cat {} + >/dev/null', "-", venv)
    return len(sizes), sum(sizes)


def python_file(venv: Path, package: str) -> Path | None:
    site = site_of(venv)
    for info in site.glob("*.dist-info"):
        if canonicalize_name(info.name.partition("-")[0]) == package:
            names = re.findall(r"(?m)^(\w[^,\n]*\.py),", (info / "RECORD").read_text())
            return site / names[len(names) // 2] if names else None
    return None


def add_package(venv: Path, name: str, files: int = 10, size: int = 2000) -> None:
    """Installs `files` seeded data files of `size` bytes, which compress to about half."""
    site, info, chance = site_of(venv), f"{name}-1.0.dist-info", random.Random(name)
    contents = {f"{name}/{n // 50}/{n}.txt": chance.randbytes(size // 2).hex() for n in range(files)}
    contents[f"{name}/__init__.py"] = ""
    contents[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
    contents[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    rows = [record_row(path, text.encode()) for path, text in contents.items()]
    contents[f"{info}/RECORD"] = "\n".join([*rows, f"{info}/RECORD,,\n"])
    for path, text in contents.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)


def synthesize(venv: Path, packages: int, files: int, size: int) -> None:
    run(PYTHON, "-m", "venv", "--without-pip", venv)
    for n in range(packages):
        add_package(venv, f"synthetic{n}", files, size)


def publish(venv: Path, index: Path) -> None:
    """Writes a page for each package that names the wheel of its version."""
    for wheel in site_of(venv).glob("*.dist-info/WHEEL"):
        release = wheel.parent.name.removesuffix(".dist-info")
        names = [f"{release}-{tag}.whl" for tag in re.findall(r"(?m)^Tag: *(\S+)", wheel.read_text())]
        project = index / "simple" / canonicalize_name(release.partition("-")[0])
        project.mkdir(parents=True, exist_ok=True)
        (project / "index.html").write_text("".join(f'<a href="{name}">{name}</a>\n' for name in names))
