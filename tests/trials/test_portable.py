"""The release in dist/, on machines that have next to nothing.

scripts/build-portable && sudo scripts/pytest tests/trials/test_portable.py
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from rig.clients import TO_RUN, client_venv_at
from rig.cluster import first_batch
from rig.commands import RIG_CACHE, ROOT, run
from rig.conda import conda_program
from rig.images import read_image
from rig.installers import uv_venv
from rig.installs import check_files, check_image, check_packs_its_own_venv, git_url, install_from_source
from rig.jobs import SUBMITTED, Submitter
from rig.natives import library
from rig.wheels import make_wheel

USER = "4242:4242"
BUBBLEWRAP = "libexec/cswbuild/bwrap"

# The mounts end with the namespace. The folder becomes its root, since no user namespace can be made in a chroot.
ENTER = f"""
mount --bind "$0" "$0"
for folder in dev proc; do mount --rbind "/$folder" "$0/$folder"; done
cd "$0"
mount --move . /
exec chroot --userspec={USER} . env -i -C /home/user HOME=/home/user PATH=/usr/bin:/bin sh -ec "$@"
"""


def released(pattern):
    found = list(ROOT.glob(f"dist/cswbuild-{pattern}"))
    assert len(found) == 1, "run scripts/build-portable first"
    return found[0]


@pytest.fixture(scope="module")
def wheel():
    return released("*.whl")


@pytest.fixture(scope="module")
def sdist():
    return released("*.[0-9].tar.gz")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    run("tar", "-xf", released("*-linux-*.tar.gz"), "-C", folder, "--strip-components=1")
    return folder


@pytest.fixture
def portable(cold_cswbuild, unpacked):
    cold_cswbuild.program = unpacked / "bin/cswbuild"
    return cold_cswbuild


@pytest.fixture
def push(tls_registry):
    return ["--registry", tls_registry.new_repository(), "--ca-cert", tls_registry.certificate.path]


@pytest.fixture(scope="module")
def bare_root(tmp_path_factory):
    """Python and what it cannot do without: no compiler, no libstdc++, no libcurl, and no certificates."""
    assert os.geteuid() == 0, "making and entering a root needs root"
    root = tmp_path_factory.mktemp("bare") / "root"
    run(ROOT / "scripts/debian-root", root, "--variant=essential", "--include=python3-venv", timeout=1800)
    assert not [path for name in ("stdc++", "curl", "archive", "isal") for path in root.glob(f"usr/lib/*/lib{name}.*")]
    shutil.rmtree(root / "etc/ssl")
    for folder in ("home/user", "wheels"):
        (root / folder).mkdir()
    run("chown", USER, root / "home/user")
    return root


def as_user(root, script, *arguments, status=0):
    command = ["unshare", "--mount", "--propagation=private", "sh", "-ec", ENTER, root, script, "sh", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def test_a_user_with_only_python_installs_the_wheel_and_pushes(bare_root, wheel, wheels, tls_registry, podman):
    for file in (wheel, wheels["greeter"]):
        shutil.copy(file, bare_root / "wheels")
    as_user(bare_root, "python3 -m venv venv; venv/bin/pip install --no-index --find-links=/wheels cswbuild greeter")
    job = ['. venv/bin/activate; cswbuild --offline --registry "$1"', tls_registry.new_repository()]
    assert "certificate" in as_user(bare_root, *job, status=1).stderr

    red_hat_bundle = bare_root / "etc/pki/tls/certs/ca-bundle.crt"
    red_hat_bundle.parent.mkdir(parents=True)
    shutil.copy(tls_registry.certificate.path, red_hat_bundle)
    check_image(podman, as_user(bare_root, *job).stdout.strip())


def test_a_user_with_only_python_is_told_not_to_build_it(bare_root, sdist):
    run(sys.executable, "-m", "pip", "download", "-d", bare_root / "source", "scikit-build-core", "cmake", "ninja")
    shutil.copy(sdist, bare_root / "source")
    shutil.copy(run("g++", "-print-file-name=libstdc++.so.6").strip(), bare_root / "source")  # CMake's wheel needs it.
    script = "python3 -m venv other; LD_LIBRARY_PATH=/source other/bin/pip install --no-index -f /source cswbuild"
    told = as_user(bare_root, script, status=1).stderr
    assert told.count("CMake Error") == 1, told
    assert "a C++20 compiler" in told and "Install the portable wheel" in told


def test_it_rehearses_and_leaves_out_gpu_code(portable, venv, tmp_path, push, podman):
    fatbin = '__attribute__((section(".nv_fatbin"))) const char device[8 << 20] = {1}; int ncclInit(void) { return 0; }'
    files = {"nccl/libnccl.so.2": library(tmp_path / "libnccl.so.2", fatbin).read_bytes()}
    files["nccl/__init__.py"] = "import ctypes; ctypes.CDLL(__path__[0] + '/libnccl.so.2'); ctypes.CDLL('libzstd.so.1')"
    venv.install(make_wheel(tmp_path, "nvidia-nccl", files=files))
    built = portable.build(venv, *push, "--cpu-only", "--add-needed", "--runtime", podman.as_runtime())
    assert "1 file with stand-ins" in built.findings("gpu-code")[0]["message"]
    assert built.report["rehearsal"]["runtime"]
    assert podman.python(built.image, "import nccl; print('loaded')") == "loaded"


def test_it_isolates_a_rehearsal_with_its_own_bubblewrap(bare_root, wheel, wheels):
    assert not list(bare_root.glob("usr/bin/bwrap"))
    for file in (wheel, wheels["greeter"]):
        shutil.copy(file, bare_root / "wheels")
    as_user(bare_root, "python3 -m venv own; own/bin/pip install --no-index --find-links=/wheels cswbuild greeter")
    may_isolate = as_user(bare_root, "unshare --user true && echo yes || echo no").stdout == "yes\n"
    checked = as_user(bare_root, ". own/bin/activate; cswbuild check --offline --import all --json")
    assert (json.loads(checked.stdout)["rehearsal"]["runtime"] == "bubblewrap") == may_isolate


def test_a_job_with_no_set_up_gets_its_batch_and_is_restored(cold_cswbuild, wheel, tmp_path, podman, debian_base):
    venv = client_venv_at(tmp_path / "venv", TO_RUN)
    venv.install(wheel)
    cold_cswbuild.program = venv.path / "bin/cswbuild"
    cold_cswbuild.env = {
        name: cold_cswbuild.env[name] for name in ("PATH", "HOME", "PIP_CONFIG_FILE", "CSWBUILD_OFFLINE")
    }
    user = Submitter(cold_cswbuild, venv, rehearses=True)
    user.install_hook("--always")
    job = user.submit(volume=user.home)
    user.assert_only_a_snapshot(job, user.home / ".local/share/cswbuild/packages", [user.home])
    assert "in the snapshot with bubblewrap" in job.stderr
    user.edit_both()
    assert first_batch(podman, job.executions[0], debian_base) == SUBMITTED
    old = cold_cswbuild("restore", "model_dir", "old").stdout.strip()
    assert run(f"{old}/bin/python", "-c", "import zoo.loader; print(zoo.loader.batches())") == f"{[SUBMITTED]}\n"


def test_auditwheel_confirms_the_oldest_glibc(wheel):
    shown = " ".join(run(ROOT / "build/portable/python/bin/auditwheel", "show", wheel).split())
    assert 'consistent with the following platform tag: "manylinux_2_17_x86_64"' in shown
    assert re.search(r"-py3-none-.*manylinux_2_17_x86_64", wheel.name)


def test_the_wheel_stays_out_of_the_image(cold_cswbuild, wheel, venv, sample_venv, tls_registry, podman):
    venv.install(wheel)
    check_packs_its_own_venv(cold_cswbuild, venv, sample_venv, tls_registry, podman)


def test_uv_installs_the_wheel(wheel, tmp_path):
    venv = uv_venv(tmp_path / "venv", "--no-index", wheel, cache=tmp_path / "cache")
    check_files(venv.path)
    assert run(venv.path / BUBBLEWRAP, "--version").startswith("bubblewrap ")
    assert run(venv.path / "bin/cswbuild", "--version").startswith("cswbuild ")


@pytest.mark.parametrize("source", ["git", "sdist"])
def test_pip_builds_it_from_source(cold_cswbuild, source, sdist, venv, sample_venv, tls_registry, podman, tmp_path):
    install_from_source(venv, sdist if source == "sdist" else git_url(tmp_path / "cswbuild.git"))
    check_packs_its_own_venv(cold_cswbuild, venv, sample_venv, tls_registry, podman)


def test_the_tarball_has_the_wheels_program_and_every_licence(unpacked, wheel):
    check_files(unpacked)
    with zipfile.ZipFile(wheel) as archive:
        [program] = [name for name in archive.namelist() if name.endswith("/scripts/cswbuild")]
        assert archive.read(program) == (unpacked / "bin/cswbuild").read_bytes()
    licences = unpacked / "share/doc/cswbuild/linked"
    pins = "".join(path.read_text() for path in ROOT.glob("portable/*-libraries.txt"))
    expected = {"gcc", *re.findall(r"(?m)^([\w-]+)=", pins)}
    assert {path.parent.name for path in licences.glob("*/*") if path.stat().st_size} == expected
    assert "LESSER GENERAL PUBLIC LICENSE" in (licences / "elfutils/COPYING-LGPLV3").read_text()
    assert re.search(r"elfutils_[\d.]+\.orig\.tar", run("tar", "-tf", released("*-libelf-source.tar")))
    assert "LESSER GENERAL PUBLIC LICENSE" in (licences / "bubblewrap/COPYING").read_text()
    sources = run("tar", "-tf", released("*-bubblewrap-source.tar"))
    assert set(re.findall(r"(\w+)_[\d.]+\.orig\.tar", sources)) == {"bubblewrap", "libcap2"}


@pytest.mark.parametrize("version", ["2.17", "2.28"])
def test_it_runs_on_an_old_glibc(portable, unpacked, sample_venv, push, podman, version):
    prefix = RIG_CACHE / f"glibc-{version}"
    if not prefix.exists():
        run("micromamba", "create", "-y", "-p", prefix, "--channel", "conda-forge", f"sysroot_linux-64={version}")
    [folder] = prefix.glob("x86_64-conda-linux-gnu/sysroot/lib64")
    # A copy names that loader. Started by hand, the loader of 2.17 would run a program's constructors twice.
    portable.program = shutil.copy(portable.program, portable.home)
    loader = ["--set-interpreter", folder / "ld-linux-x86-64.so.2"]
    run(conda_program("patchelf"), *loader, "--force-rpath", "--set-rpath", folder, portable.program)
    loaded = re.findall(r"=> (/\S+)", run(portable.program, env={"LD_TRACE_LOADED_OBJECTS": "1"}))
    assert {Path(path).parent for path in loaded} == {folder}
    assert (folder / "libc.so.6").resolve().name == f"libc-{version}.so"
    check_image(podman, portable.build(sample_venv, *push).image)
    old_bubblewrap = [folder / "ld-linux-x86-64.so.2", "--library-path", folder, unpacked / BUBBLEWRAP]
    assert run(*old_bubblewrap, "--unshare-all", "--ro-bind", "/", "/", "echo", "isolated") == "isolated\n"


@pytest.mark.parametrize(("processor", "compression"), [("qemu64", "gzip"), ("qemu64", "zstd"), ("Haswell", "gzip")])
def test_it_runs_on_an_old_processor(portable, sample_venv, push, processor, compression):
    options = [*push, "--no-cache", "--compression", compression]
    emulated = portable.build(sample_venv, *options, under=["qemu-x86_64", "-cpu", processor])
    native = portable.build(sample_venv, *options)
    assert read_image(emulated.image).config["rootfs"] == read_image(native.image).config["rootfs"]


def test_it_asks_for_no_file_of_the_machine_that_built_it(portable, sample_venv, push, tmp_path):
    log = tmp_path / "calls"
    portable.build(sample_venv, *push, under=["strace", "-f", "--seccomp-bpf", "--trace=%file", "-o", log])
    paths = set(re.findall(r'"(/[^"]*)"', log.read_text()))
    assert {path for path in paths if path.endswith("/openssl.cnf")} == {"/nonexistent/ssl/openssl.cnf"}
    assert {path for path in paths if path.startswith((str(ROOT), "/home/conda"))} == set()
