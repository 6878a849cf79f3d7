"""Draws an environment, options and an output from a seed, and checks what must hold for any such build.

Each feature changes a `Combination`: what is on the disk, the options, and what a user would then expect to ship.
"""

import csv
import io
import json
import os
import random
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

from rig.commands import run
from rig.images import copy_image, unpacked
from rig.natives import library, program
from rig.released import tiny_base
from rig.venvs import Venv, plain_editable
from rig.wheels import make_wheel, record_row

PREFIX = "opt/cswbuild"
SITE = "lib/python3.11/site-packages"
OUTPUTS = ["oci", "dir", "registry", "sif"]
CUBLAS = "nvidia/lib/libcublas.so.12"


def make_binaries(folder):
    """They need no C library, which the tiny base lacks."""
    device_code = '__attribute__((section(".nv_fatbin"))) const char device[8 << 20] = {1};'
    bulk = "const char bulk[4 << 20] = {1};"
    cublas = library(folder / "libcublas.so.12", "int cublasCreate_v2(void) { return 0; }" + bulk, "-nostdlib")
    link = ["-nostdlib", "-Wl,--no-as-needed,-rpath,$ORIGIN/../nvidia/lib", cublas]
    library(folder / "libtorch_cuda.so", "int on_cpu(void) { return 7; }" + device_code, *link)
    program(folder / "decode", "void _start(void) {}", "-nostdlib", "-static")
    return folder


class Combination:
    def __init__(self, folder, seed, binaries):
        self.folder, self.binaries, self.chance = folder, binaries, random.Random(seed)
        self.output = OUTPUTS[seed % len(OUTPUTS)]
        self.venv = Venv.make(folder / "venv")
        self.options = ["--base", tiny_base(folder / "base")]
        self.env = {}
        self.sites = {}  # For each package that must ship, the folder that it is installed in.
        self.left_out = set()
        self.relocated, self.cut_for_cpu = set(), set()  # Files that ship with other bytes than they have here.
        self.edited, self.deleted = set(), set()  # Of (package, file).
        self.loose = {}  # What must ship though no RECORD lists it: the bytes, by the end of the path.
        self.additions = set()
        self.install("greeter", requires=["tokens"])
        self.install("tokens")
        self.install("spare")
        self.drawn = []
        for feature in (self.editable, self.outside_package, self.gpu_library, self.exclusion, *self.changes):
            self.maybe(feature)
        for feature in (self.added_file, self.added_code, self.added_program, self.added_variable, self.packing):
            self.maybe(feature)

    def __str__(self):
        return f"{self.output}: {', '.join(self.drawn)}: {' '.join(map(str, self.options))}"

    @property
    def changes(self):
        return [self.hand_edit, self.hand_edit, self.deleted_file, self.unowned_file]

    def maybe(self, feature):
        if self.chance.random() < 0.6:
            self.drawn.append(feature.__name__)
            feature()

    def install(self, name, site=None, files=None, requires=()):
        own = {f"{name.replace('-', '_')}/{file}": f"# {name}\n" for file in ("__init__.py", "a.py", "words.txt")}
        wheel = make_wheel(self.folder / "wheels", name, files=own | (files or {}), requires=requires)
        self.sites[name] = site or self.venv.site
        shutil.unpack_archive(wheel, self.sites[name], "zip")

    def leave_out(self, name):
        del self.sites[name]
        self.left_out.add(name)

    def write(self, path, shipped_as):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.loose[shipped_as] = f"N = {self.chance.randrange(1000, 10000)}\n".encode()
        path.write_bytes(self.loose[shipped_as])

    def editable(self):
        self.write(self.folder / "project/app.py", "src/app/app.py")
        plain_editable(self.venv, self.folder / "project")
        self.sites["app"] = self.venv.site
        self.relocated |= {"app.pth", "app-1.0.dist-info/direct_url.json"}

    def outside_package(self):
        site = self.folder / "module" / SITE
        self.install("trainer", requires=["codec"])
        self.install("codec", site)
        self.install("plots", site)
        self.env["PYTHONPATH"] = site
        choice = self.chance.choice(["needed", "all", "codec"])
        self.options += ["--inherit", choice]
        if choice != "all":
            self.leave_out("plots")

    def gpu_library(self):
        """Where a module has the GPU's packages, they may be inherited too."""
        site = self.env.get("PYTHONPATH") if self.chance.random() < 0.5 else None
        self.install("nvidia-cublas", site, {CUBLAS: (self.binaries / "libcublas.so.12").read_bytes()})
        self.install("triton", site, {"triton/bin/ptxas": "The assembler marks a compiler for GPUs."})
        files = {"torch/libtorch_cuda.so": (self.binaries / "libtorch_cuda.so").read_bytes()}
        self.install("torch", site, files, requires=["nvidia-cublas", 'triton; platform_system == "Linux"'])
        self.options += ["--inherit", "torch"] if site else []
        if self.chance.random() < 0.7:
            self.options.append("--cpu-only")
            self.leave_out("triton")
            self.additions.add("variable")  # It empties `CUDA_VISIBLE_DEVICES`.
            self.cut_for_cpu |= {CUBLAS, *files, "torch-1.0.dist-info/METADATA"}

    def exclusion(self):
        name = self.chance.choice(sorted({"spare", "greeter", "app", "plots"} & set(self.sites)))
        self.options += ["--exclude", name]
        self.leave_out(name)
        if name == "app":
            del self.loose["src/app/app.py"]

    def some_file(self, *names):
        package = self.chance.choice(sorted(set(self.sites) - {"app"}))
        return package, f"{package.replace('-', '_')}/{self.chance.choice(names)}"

    def hand_edit(self):
        package, file = self.some_file("__init__.py", "a.py", "words.txt")
        if (package, file) not in self.deleted:
            (self.sites[package] / file).write_text(f"N = {self.chance.randrange(1000, 10000)}\n")
            self.edited.add((package, file))

    def deleted_file(self):
        package, file = self.some_file("a.py", "words.txt")
        (self.sites[package] / file).unlink(missing_ok=True)
        self.edited.discard((package, file))
        self.deleted.add((package, file))
        self.options += ["--allow", "missing-module"] if file.endswith(".py") else []

    def unowned_file(self):
        name = self.chance.choice(["stray.py", "tokens/stray.py", "loose/words.txt"])
        self.write(self.venv.site / name, f"{SITE}/{name}")

    def added_file(self):
        if self.output != "dir":  # Only a job can put it in its place.
            self.write(self.folder / "vocabulary", "srv/vocabulary")
            self.options += ["--add-file", f"{self.folder}/vocabulary:/srv/vocabulary"]
            self.additions.add("file")

    def added_code(self):
        self.write(self.folder / "code/mine.py", "/mine.py")
        self.options += ["--include", self.folder / "code"]
        self.additions.add("code")

    def added_program(self):
        self.loose["/decode"] = (self.binaries / "decode").read_bytes()
        self.options += ["--add-program", self.binaries / "decode"]
        self.additions.add("program")

    def added_variable(self):
        self.options += ["--env", "THREADS=4"]
        self.additions.add("variable")

    def packing(self):
        self.options += self.chance.choice([["--compression", "zstd"], ["--max-layers", "12"], ["--jobs", "1"]])

    def change_once_more(self):
        change = self.chance.choice(self.changes)
        self.drawn.append(f"then {change.__name__}")
        change()


def files_under(folder, prefix=""):
    found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {prefix + str(path.relative_to(folder)): path.read_bytes() for path in found if not path.is_symlink()}


def files_of_image(name, folder):
    """No file may be in two layers, where one copy would hide the other."""
    copy_image(name, f"oci:{folder}:copy")

    def blob(descriptor):
        return folder.joinpath("blobs", *descriptor["digest"].split(":"))

    [entry] = json.loads((folder / "index.json").read_text())["manifests"]
    files = {}
    for layer in json.loads(blob(entry).read_text())["layers"]:
        with tarfile.open(fileobj=io.BytesIO(unpacked(blob(layer).read_bytes(), layer["mediaType"]))) as tar:
            more = {member.name: tar.extractfile(member).read() for member in tar if member.isfile() or member.islnk()}
        assert not set(more) & set(files)
        files |= more
    return files


def shipped_files(output, result, folder):
    """The bytes of each regular file, by its path in an image. `folder` is for unpacking."""
    if output == "dir":
        snapshot = Path(result.report["snapshot"]["path"])
        files = {}
        for tree in [*snapshot.glob("cswbuild-parts/*"), snapshot]:
            files |= files_under(tree.resolve(), f"{PREFIX}/")
        files = {path: content for path, content in files.items() if "/sitecustomize." not in path}  # Its start-up.
        originals = [path for path in files if path.startswith(f"{PREFIX}/cswbuild-originals/")]
        files |= {
            path.replace("cswbuild-originals/", "").removesuffix(".original"): files.pop(path) for path in originals
        }
        return files
    if output == "sif":
        sif = Path(result.image.removeprefix("sif:"))
        run("unsquashfs", "-offset", sif.read_bytes().index(b"hsqs"), "-dest", folder, sif)
        return files_under(folder)
    return files_of_image(result.image, folder)


def in_site_folders(files):
    """By their paths in the venv's site folder, or in that of inherited packages."""
    found = [(path.partition("/site-packages/")[2], each) for path, each in files.items() if "/site-packages/" in path]
    assert len(dict(found)) == len(found)
    return dict(found)


def check_row(case, package, file, row, content):
    """Only a file that is as it was installed may match its row, so that no change hides in the image."""
    if file in case.cut_for_cpu:
        assert row in (f"{file},,", f"{file},,{len(content)}", record_row(file, content)), row
    else:
        assert (row == record_row(file, content)) != ((package, file) in case.edited), row


def check_files(case, files):
    """The packages' files are those on the disk, and each RECORD lists its package's."""
    site = in_site_folders(files)
    listed = set()
    for package, home in case.sites.items():
        info = f"{package.replace('-', '_')}-1.0.dist-info"
        rows = {row[0]: ",".join(row) for row in csv.reader(site[f"{info}/RECORD"].decode().splitlines())}
        installed = {row[0] for row in csv.reader((home / info / "RECORD").read_text().splitlines())}
        assert set(rows) | {file for owner, file in case.deleted if owner == package} == installed | {
            f"{info}/INSTALLER"
        }
        for file, row in rows.items():
            if (package, file) in case.deleted:
                assert file not in site
            elif not file.endswith("/RECORD"):
                check_row(case, package, file, row, site[file])
                if file in installed - case.relocated - case.cut_for_cpu:
                    assert site[file] == (home / file).read_bytes(), file
        listed |= set(rows) - {file for _, file in case.deleted}

    unowned = {path.removeprefix(f"{SITE}/") for path in case.loose if path.startswith(SITE)}
    bytecode = {file for file in site if file.endswith(".pyc")}
    assert {file for file in set(site) - listed - bytecode if not re.fullmatch(r"[^/]*\.pth", file)} == unowned
    modules = [Path(file) for file in site if file.endswith(".py")]
    assert bytecode == {str(file.parent / f"__pycache__/{file.stem}.cpython-311.pyc") for file in modules}
    for ending, content in case.loose.items():
        assert content in [files[path] for path in files if path.endswith(ending)], ending
    assert any("/src/app/" in path for path in files) == ("app" in case.sites)
    if CUBLAS in site:
        is_small = [len(site[file]) < 100_000 for file in (CUBLAS, "torch/libtorch_cuda.so")]
        assert is_small == ["--cpu-only" in case.options] * 2
    for path, content in files.items():
        assert os.fsencode(case.venv.path) not in content, path


def edits_in(result):
    return {(name, file) for name, package in result.packages.items() for file in package["modified"]}


def check_report(case, result):
    assert set(result.packages) == set(case.sites)
    assert edits_in(result) == case.edited
    for name, package in result.packages.items():
        assert (package["place"] == "venv") == (case.sites[name] == case.venv.site), name

    def told(*codes):
        found = [finding for code in codes for finding in result.findings(code)]
        return {(each["package"], file) for each in found for file in re.findall(r"`([^`]+/[^`]+)`", each["message"])}

    assert told("modified-files") == case.edited
    assert told("missing-files", "missing-module") == case.deleted
    assert not {finding["package"] for finding in result.findings(level="warning")} & case.left_out
    earned = {"modified-files", "missing-files", "missing-module", "system-site-packages", "snapshot-private"}
    assert [finding for finding in result.findings(level="warning") if finding["code"] not in earned] == []


def check_inventory(case, inspected, files):
    assert set(inspected.packages) == set(case.sites)
    assert edits_in(inspected) == case.edited
    assert {addition["kind"] for addition in inspected.report.get("additions", [])} == case.additions
    assert ("cpu_only" in inspected.report) == ("--cpu-only" in case.options)
    in_layers = {name for layer in inspected.report["layers"] for name in layer["packages"]}
    assert in_layers == (set() if case.output == "dir" else set(case.sites))
    site = in_site_folders(files)
    for name in set(case.sites) - {"app"}:
        record = site[f"{name.replace('-', '_')}-1.0.dist-info/RECORD"].decode()
        shipped = {row[0] for row in csv.reader(record.splitlines())} & set(site)
        assert inspected.packages[name]["files"] == len(shipped), name


def check_combination(cswbuild, folder, seed, binaries, repository):
    """Builds, changes the environment, and builds again: with the cache of the first build, and with none."""
    case = Combination(folder, seed, binaries)

    def build(*more):
        place = ["--registry", repository] if case.output == "registry" else ["-o", f"{case.output}:{folder}/out"]
        result = cswbuild.build(case.venv, *case.options, *place, *more, env=case.env)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            files = shipped_files(case.output, result, Path(scratch, "files"))
        check_files(case, files)
        check_report(case, result)
        if case.output != "sif":
            name = f"dir:{folder}/out" if case.output == "dir" else result.image
            check_inventory(case, cswbuild("inspect", name, "--json"), files)
        return result, files

    try:
        build()
        case.change_once_more()
        warm, warm_files = build()
        (folder / "out").touch()
        (folder / "out").rename(folder / "warm")  # A snapshot holds its own path, so the cold one takes this place.
        cold, cold_files = build("--no-cache")
        assert (warm.report.get("digest"), warm.packages) == (cold.report.get("digest"), cold.packages)
        assert warm.findings() == cold.findings()
        assert set(warm_files) == set(cold_files)
        assert [path for path in warm_files if warm_files[path] != cold_files[path]] == []
    except AssertionError as error:
        error.add_note(f"The combination was {case}")
        raise
