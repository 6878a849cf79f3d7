"""Tiny wheels, made on the spot."""

import base64
import hashlib
import platform
import random
import sys
import sysconfig
import warnings
import zipfile

from rig.commands import run

EXTENSION = """
#include <Python.h>
static PyObject* twice(PyObject* self, PyObject* number) { return PyNumber_Add(number, number); }
static PyMethodDef methods[] = {{"twice", twice, METH_O, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "NAME", NULL, -1, methods};
PyMODINIT_FUNC PyInit_NAME(void) { return PyModule_Create(&module); }
"""

NEEDS_GLIBC_2_36 = "#include <stdlib.h>\nvoid* used = arc4random;"

GREETER = """
import sys

GREETING = "hello"


def main():
    print(GREETING, *sys.argv[1:])
"""


def record_row(path, content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(content)}"


def make_wheel(folder, name, version="1.0", files=None, *, scripts=None, requires=(), tag="py3-none-any"):
    """`files` maps paths to text or bytes, by default one module. `scripts` maps names to `module:function`."""
    stem = name.replace("-", "_")
    info = f"{stem}-{version}.dist-info"
    members = dict(files or {f"{stem}.py": f"VERSION = {version!r}\n"})
    needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    members[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
    pure = str(tag.endswith("-any")).lower()
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: {pure}\nTag: {tag}\n"
    if scripts:
        rows = "".join(f"{script} = {target}\n" for script, target in scripts.items())
        members[f"{info}/entry_points.txt"] = f"[console_scripts]\n{rows}"
    members = {path: content.encode() if isinstance(content, str) else content for path, content in members.items()}
    record = [*(record_row(*member) for member in members.items()), f"{info}/RECORD,,\n"]
    members[f"{info}/RECORD"] = "\n".join(record).encode()

    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{stem}-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, content in members.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return wheel


def make_extension_wheel(folder, name, version="1.0", link=()):
    """A compiled module with one function, `twice`. `link` holds more options for the linker."""
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / (name + sysconfig.get_config_var("EXT_SUFFIX"))
    compiler = ["gcc", "-shared", "-fPIC", "-I", sysconfig.get_path("include"), "-x", "c", "-", "-o", library]
    run(*compiler, "-Wl,--no-as-needed", *link, input=EXTENSION.replace("NAME", name))
    files = {library.name: library.read_bytes()}
    library.unlink()
    python = f"cp3{sys.version_info.minor}"
    return make_wheel(folder, name, version, files, tag=f"{python}-{python}-linux_{platform.machine()}")


def rewrite(wheel, change=lambda members: members):
    """Packs the (name, bytes) pairs anew as real tools do: deflated, with modes and an entry for a folder."""
    with zipfile.ZipFile(wheel) as archive:
        members = change([(name, archive.read(name)) for name in archive.namelist()])
    with zipfile.ZipFile(wheel, "w") as archive, warnings.catch_warnings(action="ignore"):
        archive.writestr("folder/", "")
        for name, content in members:
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if name.endswith(".sh") else 0o100644) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return wheel


def native_wheel(folder, manylinux, source="", link=()):
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / f"fast{sysconfig.get_config_var('EXT_SUFFIX')}"
    compiler = ["gcc", "-shared", "-fPIC", "-I", sysconfig.get_path("include"), "-x", "c", "-", "-o", library]
    run(*compiler, "-Wl,--no-as-needed", *link, input=EXTENSION.replace("NAME", "fast") + source)
    files = {"native/__init__.py": f"BUILD = {manylinux!r}\n", f"native/{library.name}": library.read_bytes()}
    python = f"cp3{sys.version_info.minor}"
    tag = f"{python}-{python}-manylinux_{manylinux}_{platform.machine()}"
    return rewrite(make_wheel(folder, "native", files=files, tag=tag))


def make_samples(folder):
    """By name: a package with a console script, an extension that needs a system library, and a data package."""
    table = random.Random(0).randbytes(100_000)
    return {
        "greeter": make_wheel(
            folder, "greeter", files={"greeter/__init__.py": GREETER}, scripts={"greet": "greeter:main"}
        ),
        "doubler": make_extension_wheel(folder, "doubler", link=["-lstdc++"]),
        "word-table": make_wheel(
            folder, "Word_Table", "2.5", {"word_table/__init__.py": "", "word_table/table.bin": table}
        ),
    }
