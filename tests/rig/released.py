"""The released programs, and a record of what each stores, takes and prints.

`record` makes that record in a folder. tests/released/ keeps one for each release, which running this module writes:

    scripts/prepare-rig && cd tests && ../build/rig/tools/bin/python -m rig.released VERSION [PROGRAM]

Without PROGRAM it builds the release's commit.
"""

import fcntl
import json
import os
import re
import shutil
import struct
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rig.bases import tar_of
from rig.commands import PYTHON, RIG_CACHE, ROOT, run
from rig.images import write_layout
from rig.index import serving_index
from rig.podman import Podman
from rig.product import Cswbuild, settle
from rig.registry import Registry
from rig.usage import commands_of, options_of
from rig.venvs import Venv, plain_editable
from rig.wheels import make_wheel

COMMITS = {"0.1": "4290219309cf5a18f80bb4b4887dcf16537e1b6c", "0.2": "bbb6bedb4577188a0555e7703685c997093d502a"}
KEPT = ROOT / "tests/released"

# Stands for the program's path in a stored hook.
INSTALLED = "/usr/local/bin/cswbuild"

# The tiny base only looks as if it had a Python. With these mounts it has this machine's.
PYTHON_MOUNTS = [folder for folder in ("/usr/bin", "/usr/lib", "/lib", "/lib64") if Path(folder).exists()]

# For each name that the help gives a value, one that is valid. A path starts at a home that `furnish` has filled.
VALUES = {
    "CODE": "missing-library",
    "CODE[:PACKAGE]": "missing-library:greeter",
    "DAYS": "30",
    "DEST": "oci:images",
    "DIR": "folder",
    "DIR,DIR": "folder,other",
    "FILE": "file",
    "HOST[:PORT]/REPO": "registry.example/team/worker",
    "IMAGE": "oci:base",
    "MODULE": "greeter",
    "MODULE:FUNCTION": "app:batches",
    "N": "7",
    "NAME": "greeter",
    "NAME=VALUE": "THREADS=4",
    "NODE": "wafer",
    "PATH": "/usr/bin/env",
    "PROGRAM": "podman",
    "REPO": "registry.example/site/shared",
    "SECONDS": "90",
    "SIZE": "1GB",
    "SONAME": "libz.so.1",
    "SRC[:DEST]": "file:/srv/file",
    "TAG": "june",
    "URL": "file:///srv/simple",
}


def released_program(version):
    """It is built once, and kept."""
    program = RIG_CACHE / f"released-{COMMITS[version][:7]}/cswbuild"
    with (RIG_CACHE / "released.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            with tempfile.TemporaryDirectory(prefix="released-", dir=RIG_CACHE) as source:
                build = Path(source, "build")
                run("git", "archive", f"--output={source}/source.tar", COMMITS[version], cwd=ROOT)
                run("tar", "-xf", "source.tar", cwd=source)
                cheapest = ["-DCMAKE_UNITY_BUILD=ON", "-DBUILD_TESTING=OFF", "-DCMAKE_CXX_FLAGS_DEBUG=-O0"]
                run("cmake", "-S", source, "-B", build, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Debug", *cheapest)
                cores = len(os.sched_getaffinity(0))
                run("cmake", "--build", build, "--target", "cswbuild", "--parallel", cores, timeout=3600)
                program.parent.mkdir(exist_ok=True)
                (build / "cswbuild").rename(program)
    return program


def tiny_base(folder):
    """A few hundred bytes that pass for Debian with this machine's Python."""
    python = PYTHON.resolve()
    identity, machine = struct.unpack("<16s2xH", python.read_bytes()[:20])
    program = struct.pack("<16sHHIQQQI6H", identity, 2, machine, 1, 0, 64, 0, 0, 64, 56, 1, 64, 0, 0)
    program += struct.pack("<II6Q", 1, 5, 0, 0, 0, 120, 120, 4096)  # One segment: the file itself.
    files = {
        f"usr/bin/{python.name}": program,
        f"usr/lib/{python.name}/os.py": b"",
        f"usr/lib/{python.name}/site.py": b'# "local/lib", "dist-packages"\n',
    }
    return write_layout(folder, [tar_of(files)], {"Env": ["PATH=/usr/bin:/bin"]})


@dataclass
class Inputs:
    """A venv with a published package, an edited one, a private one, an editable and a file that nothing owns."""

    venv: Venv
    base: str
    published: list

    @classmethod
    def make(cls, folder):
        def wheel(name, requires=()):
            return make_wheel(folder / "wheels", name, files={f"{name}.py": f"WORD = {name!r}\n"}, requires=requires)

        wheels = [wheel("greeter", requires=["tokens"]), wheel("tokens"), wheel("private")]
        venv = Venv.make(folder / "venv")
        for each in wheels:
            shutil.unpack_archive(each, venv.site, "zip")
        venv.edit("tokens.py", "tokens", "edited")
        (venv.site / "stray.py").write_text("WORD = 'stray'\n")
        (folder / "project").mkdir()
        (folder / "project/app.py").write_text("WORD = 'app'\ndef batches():\n    return [[1, 2]]\n")
        plain_editable(venv, folder / "project")
        settle()
        return cls(venv, tiny_base(folder / "base"), wheels[:2])

    @property
    def options(self):
        return ["--venv", self.venv, "--base", self.base]


def images_in(stored, registry):
    """The names of the one image that `store` put in four places. `registry` serves `stored / "registry"`."""
    return {
        "registry": f"{registry.host}/team/worker:june",
        "layout": f"oci:{stored}/layout:june",
        "archive": f"oci-archive:{stored}/oci.tar:june",
        "docker-archive": f"docker-archive:{stored}/docker.tar:team/worker:june",
    }


def account_of(cswbuild, image):
    """What the program says of an image, less the name that it was given."""
    report = cswbuild("inspect", image, "--json").report
    del report["image"]
    return {"inspect": report, "sbom": cswbuild("sbom", image).report}


def store(cswbuild, inputs, stored):
    """Has the program store one of everything, and returns what it says of each image."""
    cswbuild.env["CSWBUILD_CACHE_DIR"] = stored / "cache"
    with Registry(stored / "registry") as registry:
        images = images_in(stored, registry)
        for place, image in images.items():
            sbom = [] if place == "docker-archive" else ["--sbom"]
            cswbuild(*inputs.options, "--registry" if place == "registry" else "--output", image, *sbom)
        accounts = {place: account_of(cswbuild, image) for place, image in images.items()}
    for file in stored.glob("registry/*.*"):  # The server's settings and logs.
        file.unlink()

    cswbuild(*inputs.options, "--output", f"sif:{stored}/worker.sif")
    cswbuild(*inputs.options, "--output", f"dir:{stored}/packages")
    with serving_index(cswbuild.home / "index") as index:
        index.publish(*inputs.published)
        cswbuild("mirror", *inputs.options, "--repack", "--wheel-cache", stored / "wheels", index=index.url)
    cswbuild(*inputs.options, "--wheel-cache", stored / "wheels", "--verify")

    hooked = Venv.make(cswbuild.home / "hooked")
    cswbuild("hook", "install", "--venv", hooked)
    hook = (hooked.site / "cswbuild_hook.pth").read_text()
    (stored / "cswbuild_hook.pth").write_text(hook.replace(str(cswbuild.program), INSTALLED))
    return accounts


def usage_of(cswbuild):
    """From the help: the long flags of each command, and each flag's short form and the name of its value."""
    commands, options = {}, {}
    for command in commands_of(cswbuild):
        commands[command] = sorted(options_of(cswbuild, command))
        rows = re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)(?: (\S+))? ", cswbuild(command, "--help").stdout, re.MULTILINE)
        options |= {flag: {"short": short, "value": value} for short, flag, value in rows}
    assert {flag for flags in commands.values() for flag in flags} == set(options)
    return {"commands": commands, "options": options}


def values_for(option):
    return [VALUES[name] if name.isupper() else name for name in option["value"].split("|")]


def furnish(home):
    (home / "folder").mkdir(exist_ok=True)
    (home / "file").write_text("")


def settings_file(options):
    """Sets every option but the one that names a further file."""
    return "".join(
        f"{flag.removeprefix('--')}: {values_for(option)[-1] if option['value'] else 'true'}\n"
        for flag, option in options.items()
        if flag not in ("--help", "--version", "--config")
    )


def settings_from(cswbuild, text):
    """The values that the program reads from a settings file with this text."""
    furnish(cswbuild.home)
    cswbuild.config.write_text(text)
    report = cswbuild("config", "--json", "--no-check", env={"CSWBUILD_OFFLINE": None}).report
    cswbuild.config.unlink()
    return {
        each["name"]: [value.replace(str(cswbuild.home), "~") for value in each["values"]]
        for each in report["settings"]
        if each["source"]
    }


def fields_of(value, path=""):
    """Each path in a JSON value with its type, such as `.layers[].size: int`."""
    fields = {f"{path}: {type(value).__name__}"} if path else set()
    if isinstance(value, dict):
        fields.update(*(fields_of(each, f"{path}.{key}") for key, each in value.items()))
    elif isinstance(value, list):
        fields.update(*(fields_of(each, f"{path}[]") for each in value))
    return fields


def printed_fields(cswbuild, podman):
    """Makes a fixed series of calls with `--json`, and returns the fields of each. A name starts with the command."""
    home, printed = cswbuild.home, {}
    inputs = Inputs.make(home / "inputs")
    cswbuild.env |= {"CSWBUILD_VENV": inputs.venv, "CSWBUILD_BASE": inputs.base, "SLURM_JOB_ID": "1"}

    def call(name, *arguments, **options):
        report = cswbuild(name.split()[0], "--json", *arguments, **options).report
        printed[name] = sorted(fields_of(report))
        return report

    with Registry(home / "registry") as registry, serving_index(home / "index") as index:
        index.publish(*inputs.published)
        repository = registry.new_repository()
        image = call("build to a registry", "--registry", repository, "--sbom", "--verify", index=index.url)["image"]
        call("build to the default layout")
        call("build to a SIF", "--output", "sif:worker.sif")
        call("build to a folder", "--output", "dir:packages")
        call("build that is called wrongly", "--venv", "absent", status=2)
        call("check", index=index.url)
        call("check that fails", "--exclude", "tokens", status=3)
        call("scan")
        call("mirror", "--wheel-cache", "wheels", "--repack", index=index.url)
        call("copy", image, "oci:copy")
        call("inspect", image)
        call("sbom", image)
        call("config with a check", "--check", "--registry", repository, index=index.url)
        (home / "admin.yaml").write_text("mgmt_address: 127.0.0.1:9000\nmount_dirs: [/data]\n")
        call("config", "--admin-defaults", "admin.yaml")
        call("exec", "--dry-run", "--runtime", "singularity", "--", "python")
        measuring = ["--loader", "app:batches", "--duration", "0.1", "--target-rate", "1000000000"]
        call("analyze", *measuring, "--runtime", podman.as_runtime(), "--mount-dirs", ",".join(PYTHON_MOUNTS))
        inputs.venv.edit("greeter.py", "greeter", "later")
        call("diff", image, inputs.venv)
    call("debug-args", "on.out")
    call("launch that fails", "--", inputs.venv.python, "run.py", "CSX", "--debug_args_path", "on.out", status=2)
    for action in ("install", "status", "remove"):
        call(f"hook {action}", action)
    if "images" in commands_of(cswbuild):
        call("images")
    for action in ("info", "prune"):
        call(f"cache {action}", action)
    return printed


@dataclass
class Release:
    inputs: Inputs
    stored: Path  # What the program stored from `inputs`.
    said: dict  # What it takes and prints.
    bases: list  # Those that it built on, with its cache in `stored`.


def record(program, folder, podman, host_base=True):
    """From a released program itself. The `host` base makes a cache that is too large to commit."""

    def released(home):
        cswbuild = Cswbuild(folder / home)
        cswbuild.program = program
        return cswbuild

    inputs, stored = Inputs.make(folder / "inputs"), folder / "stored"
    storing = released("storing")
    said = {"images": store(storing, inputs, stored)} | usage_of(storing)
    if host_base:
        storing("--venv", inputs.venv, "--base", "host")
    (stored / "config.yaml").write_text(settings_file(said["options"]))
    said["settings"] = settings_from(released("setting"), (stored / "config.yaml").read_text())
    said["fields"] = printed_fields(released("printing"), podman)
    return Release(inputs, stored, said, [inputs.base, "host"] if host_base else [inputs.base])


def kept_record(version, folder):
    """From the files in tests/released/."""
    run("tar", "--no-same-owner", "-xpf", KEPT / version / "stored.tar.gz", "-C", folder)
    for file in folder.glob("stored/cache/**/*"):
        os.utime(file)  # A build drops old files from its cache.
    inputs = Inputs.make(folder / "inputs")
    return Release(inputs, folder / "stored", json.loads((KEPT / version / "said.json").read_text()), [inputs.base])


def keep_record(version, program=None):
    # A cache and a snapshot hold absolute paths, so they are made where the path tells nothing of the machine.
    folder = Path("/tmp/cswbuild-release")
    os.umask(0o022)
    (KEPT / version).mkdir(exist_ok=True)
    folder.mkdir()
    try:
        program = Path(shutil.copy(program or released_program(version), folder / "cswbuild"))
        os.environ["CSWBUILD_TEST_BIN"] = str(program)
        with Podman() as podman:
            release = record(program, folder, podman, host_base=False)
        (KEPT / version / "said.json").write_text(json.dumps(release.said, indent=1) + "\n")
        plain = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--clamp-mtime", "--mtime=@946684800"]
        run("tar", *plain, "-czf", KEPT / version / "stored.tar.gz", "-C", folder, "stored")
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    keep_record(*sys.argv[1:])
