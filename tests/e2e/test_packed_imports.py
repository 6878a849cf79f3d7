"""A worker imports from a snapshot's packs with few calls, and as from the venv. A trial runs real test suites."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from rig.clients import TO_RUN, client_venv_at
from rig.commands import PYTHON, ROOT, run
from rig.conda import conda_python
from rig.jobs import Submitter
from rig.natives import library
from rig.snapshots import unpack
from rig.venvs import Venv

PROBE = ROOT / "tests/rig/import_probe.py"
AISLES = 100
FILES = {
    "shop/__init__.py": "",
    "shop/till.py": "def ring():\n    return __debug__\n",
    "shop/back/__init__.py": "",
    "shop/back/room.py": "",
    "shop/café.py": "",
    "shop/raises.py": "import shop.till\nraise ValueError(shop.till.ring())\n",
    "shop/broken.py": "print 'old'\n",
    "shop/hooked.py": "VOICE = 'quiet'\n",
    "shop/cake.recipe": "VOICE = 'quiet cake'\n",
    "shop/prices.txt": "1",
    "market/stall.py": "",
    "kiosk.py": "",
    "mall/__init__.py": "",
    **{f"mall/aisle{n}/{name}.py": f"N = {n}\n" for n in range(AISLES) for name in ("__init__", "shelf")},
}
WALK_THE_MALL = f"""
import importlib.metadata, inspect
print(sum(importlib.import_module(f"mall.aisle{{n}}.shelf").N for n in range({AISLES})))
inspect.stack()  # It looks at the file of every module.
importlib.metadata.entry_points()
"""
TOTAL = f"{sum(range(AISLES))}\n"


@dataclass
class Shop:
    venv: Venv
    python: Path
    report: dict

    @classmethod
    def build(cls, cswbuild, folder, python=PYTHON):
        venv = Venv.make(folder / "venv", python=python)
        unpack(venv, "shop", FILES)
        subprocess.run([venv.python, "-m", "compileall", "-qq", venv.site], check=False)  # One does not compile.
        return cls(venv, python, cswbuild.build(venv, "--output", f"dir:{folder}/out").report)

    @property
    def snapshot(self):
        return Path(self.report["snapshot"]["path"])

    @property
    def packs(self):
        """Those of its parts, and their indexes."""
        return sorted(self.snapshot.glob("cswbuild-parts/*/cswbuild-packs/*"))

    def on_worker(self, *words, under=()):
        return run(*under, self.python, "-B", *words, env={"PYTHONPATH": ":".join(self.report["python_paths"])})

    def assert_as_in_the_venv(self, *options):
        live = run(self.venv.python, "-B", *options, PROBE, env={}).replace(str(self.venv), str(self.snapshot))
        assert json.loads(self.on_worker(*options, PROBE)) == json.loads(live)

    def calls_to_walk_the_mall(self):
        """The calls that name something in the package, or its entry points."""
        log = self.venv.path.parent / "calls"
        assert (
            self.on_worker("-c", WALK_THE_MALL, under=["strace", "-f", "--seccomp-bpf", "-e", "trace=%file", "-o", log])
            == TOTAL
        )
        return [call for call in log.read_text().splitlines() if re.search(r'/mall[/"]|shop-1.0.dist-info/entry', call)]


@pytest.fixture
def shop(cswbuild, tmp_path):
    return Shop.build(cswbuild, tmp_path)


def test_a_worker_asks_nothing_about_a_module_and_finds_all_as_in_the_venv(shop):
    assert shop.calls_to_walk_the_mall() == []
    for options in ([], ["-O"], ["--check-hash-based-pycs", "always"]):
        shop.assert_as_in_the_venv(*options)


@pytest.mark.conda
def test_so_does_python_3_8_which_also_runs_another_versions_snapshot(cswbuild, shop, tmp_path):
    old = Shop.build(cswbuild, tmp_path / "old", conda_python("3.8"))
    assert old.calls_to_walk_the_mall() == []
    old.assert_as_in_the_venv()
    shop.python = old.python
    assert shop.on_worker("-c", WALK_THE_MALL) == TOTAL


def test_with_any_damage_python_imports_in_its_usual_way(shop):
    damages = [
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"shelf", b"shelv"),
        lambda data: data.replace(b"cswbuild-index 1", b"cswbuild-index 2") if b"index" in data[:16] else b"",
        None,
    ]
    for is_index in (True, False):
        files = {file: file.read_bytes() for file in shop.packs if (file.name == "index") == is_index}
        for damage in [*damages, lambda data: data]:
            for file, data in files.items():
                file.parent.chmod(0o755)
                file.unlink(missing_ok=True)
                if damage:
                    file.write_bytes(damage(data))
            assert (len(shop.calls_to_walk_the_mall()) >= AISLES / 2) == (damage in damages)


def test_a_program_may_close_the_packs_and_use_their_descriptors(shop):
    reuse = "import mall, os; os.closerange(3, 99); files = [open(os.__file__) for _ in range(9)]\n"
    check = "assert all(file.tell() == 0 for file in files)"
    assert shop.on_worker("-c", reuse + WALK_THE_MALL + check) == TOTAL


def test_an_edit_writes_one_pack_and_reaches_the_worker(cswbuild, shop, tmp_path):
    before = {file.stat().st_ino for file in shop.packs}
    shop.venv.edit("mall/aisle1/shelf.py", "N = 1", "N = 2")
    shop.report = cswbuild.build(shop.venv, "--output", f"dir:{tmp_path}/out").report
    new = [file for file in shop.packs if file.stat().st_ino not in before and file.name != "index"]
    assert len(new) == 1 < len(shop.packs) - 1
    assert int(shop.on_worker("-c", WALK_THE_MALL)) == int(TOTAL) + 1


def test_a_jobs_workers_read_ahead_the_pages_that_its_rehearsal_touched(cswbuild, tmp_path):
    user = Submitter(cswbuild, client_venv_at(tmp_path / "venv", TO_RUN), rehearses=True)
    size = 16 << 20
    code = f"const char table[{size}] = {{1}}; int middle(void) {{ return *(volatile char*)&table[{size // 2}]; }}"
    files = {
        "tables/__init__.py": "import ctypes\nWORD = ctypes.CDLL(__path__[0] + '/libtable.so').middle()\n",
        "tables/libtable.so": library(tmp_path / "libtable.so", code).read_bytes(),
    }
    unpack(user.venv, "tables", files)
    (user.source / "zoo/loader.py").write_text("import tables\ndef batches(): return [[tables.WORD]]")
    user.install_hook("--always")
    (execution,) = user.submit(volume=user.home).executions

    def advised(code):
        strace = ["strace", "-f", "--seccomp-bpf", "-y", "-e", "trace=/fadvise", "-o", tmp_path / "calls"]
        run(*strace, PYTHON, "-B", "-c", code, env={"PYTHONPATH": ":".join(execution.python_paths)})
        spans = re.findall(r"libtable.so>, (\d+), (\d+)", (tmp_path / "calls").read_text())
        return [range(int(start), int(start) + int(length)) for start, length in spans]

    spans = advised("import tables")
    assert any(size // 2 + 8192 in span for span in spans)
    assert sum(map(len, spans)) < size / 2
    child = "import multiprocessing as m; p = m.get_context('spawn').Process(target=exec, args=['import tables'])"
    assert advised(f"{child}; p.start(); p.join(); assert p.exitcode == 0") == advised("import tokens") == []

    listed = Path(execution.python_paths[0]).parents[2] / "read-ahead"
    listed.write_text(listed.read_text().replace("-", "+").replace("cswbuild+read+ahead", "cswbuild-read-ahead"))
    assert advised("import tables") == []


READS_ITSELF = """
import os

class Tools:
    open, listdir = open, os.listdir  # A function of Python's would become a method here.

TEXTS = {}
for name in Tools().listdir(f"{__path__[0]}/pages"):
    path = f"{__path__[0]}/pages/{name}"
    assert os.path.isfile(path) and not os.path.isdir(path)
    with Tools().open(path, encoding="utf-8") as page:
        TEXTS[name] = page.read()
        assert (page.name, os.fstat(page.fileno()).st_size) == (path, len(TEXTS[name].encode()))
"""
AFTER_THE_IMPORT = """
import book, builtins, grpc._cython.cygrpc as new, io, os, posix, psutil._psutil_linux as old, sys
assert (builtins.open, os.listdir) == (io.open, posix.listdir)
assert book.TEXTS == {f"{n}.txt": f"caf\\xe9 {n}" for n in range(40)}
assert all(each.__file__ == each.__spec__.origin and each.__file__.startswith(sys.prefix) for each in (new, old))
"""


def test_files_that_a_package_reads_as_it_is_imported_are_fetched_many_at_once(cswbuild, tmp_path):
    user = Submitter(cswbuild, client_venv_at(tmp_path / "venv", TO_RUN), rehearses=True)
    pages = {f"book/pages/{n}.txt": f"caf\xe9 {n}" for n in range(40)}
    unpack(user.venv, "book", {"book/__init__.py": READS_ITSELF, **pages})
    (user.source / "zoo/loader.py").write_text("import book\ndef batches(): return [[len(book.TEXTS)]]")
    user.install_hook("--always")
    (execution,) = user.submit(volume=user.home).executions

    strace = ["strace", "-f", "-e", "trace=%file", "-o", tmp_path / "calls"]
    run(*strace, PYTHON, "-B", "-c", AFTER_THE_IMPORT, env={"PYTHONPATH": ":".join(execution.python_paths)})
    calls = [call.split() for call in (tmp_path / "calls").read_text().splitlines() if "/book/pages" in call]
    assert len(calls) == len(pages)
    assert len({thread for thread, *_ in calls}) > 1
