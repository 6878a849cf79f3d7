"""Seeded changes to a venv, of the kinds that fool a cache. After each, a warm build must agree with a cold one."""

import os
import random
import shutil
import signal
from collections import Counter

from rig.bases import tar_of
from rig.commands import run
from rig.images import write_layout
from rig.pauses import stopped_pip
from rig.venvs import Venv
from rig.wheels import make_wheel

MODULE = '"""About it."""\nVALUE = {}\nassert VALUE + 1, "a message"\n'
OPTIONS = [[], ["-O"], ["-OO"], ["-X", "no_debug_ranges"]]


class Churn:
    def __init__(self, cswbuild, folder, seed):
        self.cswbuild, self.folder, self.chance = cswbuild, folder, random.Random(seed)
        self.names = [f"{package}/m{n}.py" for package in ("one", "two") for n in range(3)]
        files = {name: MODULE.format(1) for name in self.names}
        wheels = [
            make_wheel(folder / "wheels", package, files={n: t for n, t in files.items() if n.startswith(package)})
            for package in ("one", "two")
        ]
        self.venv = Venv.make(folder / "venv", *wheels)
        self.outside = [folder / f"outside{n}.py" for n in (1, 2)]
        for n, file in enumerate(self.outside):
            file.write_text(MODULE.format(n))
        base = write_layout(folder / "base", [tar_of({"file": b"small"})])
        self.options = ["--base", base, "--allow=base-no-python", "--output", f"oci:{folder}/layout"]
        self.installs = 0
        self.tally = Counter()

    def module(self):
        return self.chance.choice([self.venv.site / name for name in self.names] + self.outside)

    def edit_within_the_second(self, file=None):
        file = file or self.module()
        before = file.stat()
        with file.open("r+") as stream:
            stream.write(MODULE.format(self.chance.randrange(10)))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns + self.chance.choice([0, 1])))

    def edit_import_and_undo(self):
        file = self.module()
        backup = file.rename(self.folder / "backup")
        shutil.copy2(backup, file)
        self.edit_within_the_second(file)
        self.compile(file)
        backup.replace(file)

    def compile(self, file=None):
        """Under the plain name, whatever the options, as `py_compile` and a changed `sys.flags` can."""
        code = "import importlib.util as u, py_compile, sys\n"
        code += "py_compile.compile(sys.argv[1], u.cache_from_source(sys.argv[1], optimization=''))"
        run(self.venv.python, "-I", *self.chance.choice(OPTIONS), "-c", code, file or self.module())

    def import_afresh(self):
        shutil.rmtree(self.venv.site / "one/__pycache__", ignore_errors=True)
        run(self.venv.python, "-I", *self.chance.choice(OPTIONS), "-c", "import one.m0, one.m1, one.m2")

    def hard_link(self):
        (self.folder / "hard").unlink(missing_ok=True)
        os.link(self.module(), self.folder / "hard")

    def point_a_link(self):
        link = self.venv.site / f"link{self.chance.randrange(2)}.py"
        link.unlink(missing_ok=True)
        link.symlink_to(self.module())

    def point_a_link_outside(self):
        """The venv does not change at all."""
        hop = self.folder / "hop.py"
        hop.unlink(missing_ok=True)
        hop.symlink_to(self.chance.choice(self.outside))
        if not (self.venv.site / "hop.py").is_symlink():
            (self.venv.site / "hop.py").symlink_to(hop)

    def pause_an_install(self):
        self.installs += 1
        files = {f"many/m{n}.py": MODULE.format(self.installs) for n in range(40)}
        wheel = make_wheel(self.folder / "wheels", "many", f"{self.installs}.0", files)
        with stopped_pip(self.venv, wheel, f"many/m{self.chance.randrange(1, 40)}.py") as pip:
            assert self.build(status=3).findings("unfinished-install", "error")
            pip.send_signal(signal.SIGCONT)
            assert pip.wait() == 0

    def cap_memory(self):
        (self.venv.site / "long.py").write_text(f"X = {self.chance.random()}\n" + "X = [X, 1]\n" * 20_000)
        self.agree(under=["prlimit", f"--as={self.chance.randrange(60, 200) << 20}"], may_fail=True)

    def build(self, *arguments, venv=None, **options):
        """Unlike the other tests' builds, it gives the files no time to settle."""
        return self.cswbuild("--venv", venv or self.venv, "--json", *self.options, *arguments, **options)

    def agree(self, may_fail=False, **options):
        warm = self.build(status=None if may_fail else 0, **options)
        self.tally["refused" if warm.status else "agreed"] += 1
        if warm.status == 0:
            fresh = self.folder / "fresh"
            shutil.rmtree(fresh, ignore_errors=True)
            shutil.copytree(self.venv, fresh, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
            for link in Venv(fresh).site.glob("link*.py"):
                target = os.readlink(link).replace(str(self.venv), str(fresh))
                link.unlink()
                link.symlink_to(target)
            assert warm.report["digest"] == self.build("--no-cache", venv=fresh).report["digest"], self.tally

    def run(self, steps):
        """Every 23 steps hold each kind of change."""
        quick = [self.edit_within_the_second, self.edit_import_and_undo, self.compile, self.import_afresh]
        quick += [self.hard_link, self.point_a_link, self.point_a_link_outside]
        deck = []
        for _ in range(steps):
            if not deck:
                deck = [*quick * 3, self.pause_an_install, self.cap_memory]
                self.chance.shuffle(deck)
            change = deck.pop()
            self.tally[change.__name__] += 1
            change()
            self.agree()
        return self.tally
