"""The checks of the base and of native code: what they predict does happen, and what works is let through."""

import platform
import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from rig.bases import Layout, debian_files, derive_base, whiteout
from rig.commands import run
from rig.images import read_image
from rig.venvs import Venv
from rig.wheels import EXTENSION, make_wheel

PYTHON = "usr/bin/python3.11"
NEW_GLIBC = "#include <dlfcn.h>\n#include <stdlib.h>\nvoid* used[] = {dlopen, arc4random};"
NEW_LIBSTDCXX = """
extern void wait_for(void) __asm__("_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");
void* also_used = wait_for;
"""


def compile_to(path, source, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = ["-shared", "-fPIC", "-I", sysconfig.get_path("include")] if ".so" in path.name else []
    run("gcc", *kind, "-x", "c", "-", "-x", "none", "-o", path, "-Wl,--no-as-needed", *options, input=source)
    return path


def library(path, source="int answer;", *options):
    return compile_to(path, source, f"-Wl,-soname,{path.name}", *options)


def extension(venv, name, *options, source=""):
    return compile_to(venv.site / f"native/{name}.so", EXTENSION.replace("NAME", name) + source, *options)


@pytest.fixture(scope="module")
def pure_venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pure")
    return Venv.make(folder / "venv", make_wheel(folder, "native", files={"native/__init__.py": ""}))


@pytest.fixture
def venv(tmp_path, pure_venv):
    """It has one package, `native`, for a test to compile files into."""
    return pure_venv.copy(tmp_path / "venv")


def own(venv):
    """Lists the files in `native/` in that package's RECORD."""
    files = [path.relative_to(venv.site) for path in (venv.site / "native").rglob("*") if path.is_file()]
    with (venv.site / "native-1.0.dist-info/RECORD").open("a") as record:
        record.writelines(f"{path},,\n" for path in files if path.suffix not in (".py", ".pyc"))


@pytest.fixture
def refused(cswbuild, registry):
    """Sees a build stop for `code` alone and publish nothing. Gives the findings, and the image under `--allow`."""

    def build(venv, base, code, **options):
        own(venv)
        repository = registry.new_repository()
        arguments = ["--base", base, "--registry", repository]
        registry.take_requests()
        stopped = cswbuild.build(venv, *arguments, status=3, **options)
        assert {each["code"] for each in stopped.findings(level="error")} - {"checks-failed"} == {code}
        assert not any(request.sends_blob or request.puts_manifest for request in registry.take_requests())
        allowed = cswbuild.build(venv, *arguments, "--allow", code, **options)
        assert len(allowed.findings(code, "warning")) == len(stopped.findings(code))
        return stopped.findings(code), allowed.image

    return build


@pytest.fixture
def import_error(podman):
    """What an import that works in `venv` prints as it fails in `image`."""

    def attempt(venv, image, module):
        run(venv.python, "-B", "-c", f"import {module}")
        result = podman.run(image, "python3", "-c", f"import {module}", status=None)
        assert result.status != 0
        return result.stderr

    return attempt


def test_a_base_without_python(venv, tmp_path, debian_layout, refused, import_error):
    [finding], image = refused(venv, derive_base(tmp_path / "base", debian_layout, whiteout(PYTHON)), "base-no-python")
    assert "needs Python 3.11" in finding["message"]
    assert "not found" in import_error(venv, image, "native")


def test_a_base_with_other_pythons(venv, tmp_path, debian_layout, refused, podman):
    program = debian_files(PYTHON)[PYTHON]
    files = whiteout(PYTHON)
    for name in ("python3.9", "python3.11t"):
        files |= {f"usr/bin/{name}": program, f"usr/lib/{name}/os.py": b""}
    [finding], image = refused(venv, derive_base(tmp_path / "base", debian_layout, files), "base-python-version")
    assert finding["message"].endswith("has only Python 3.9, free-threaded Python 3.11")
    assert "No module named 'native'" in podman.run(image, "python3.9", "-c", "import native", status=1).stderr


def test_a_free_threaded_python_does_not_hide_the_usual_one(cswbuild, venv, tmp_path, debian_layout):
    files = {"usr/local/bin/python3.11t": debian_files(PYTHON)[PYTHON], "usr/local/lib/python3.11t/os.py": b""}
    base = derive_base(tmp_path / "base", debian_layout, files, env=["PATH=/usr/local/bin:/usr/bin"])
    cswbuild("check", "--venv", venv, "--base", base)


def test_a_base_for_another_architecture(venv, tmp_path, debian_layout, refused, import_error):
    program = debian_files(PYTHON)[PYTHON]
    for_riscv = program[:18] + (243).to_bytes(2, "little") + program[20:]
    base = derive_base(tmp_path / "base", debian_layout, {PYTHON: for_riscv}, architecture="riscv64")
    [finding], image = refused(venv, base, "base-platform")
    assert "is for `linux/riscv64`" in finding["message"]
    assert "exec format error" in import_error(venv, image, "native").lower()


def test_a_base_for_another_system(cswbuild, venv, tmp_path, debian_layout):
    base = derive_base(tmp_path / "base", debian_layout, os="windows")
    [finding] = cswbuild("check", "--json", "--venv", venv, "--base", base, status=3).findings("base-platform")
    assert "is for `windows/" in finding["message"]


def test_the_venvs_platform_is_taken_from_an_index(cswbuild, venv, tmp_path, debian_layout, repository):
    layout = Layout(tmp_path / "base", debian_layout)
    images = [layout.derive(architecture="riscv64"), layout.derive(os="windows"), layout.derive(env=["PICKED=yes"])]
    base = layout.name(layout.put("index.v1+json", {"schemaVersion": 2, "manifests": images}))
    built = cswbuild.build(venv, "--base", base, "--registry", repository)
    assert "PICKED=yes" in read_image(built.image).config["config"]["Env"]


def test_a_base_with_musl(cswbuild, venv, tmp_path, debian_layout, refused, podman):
    # Debian has musl but no Python for it, so the real loader of musl is asked to load the extension by itself.
    musl = f"/lib/ld-musl-{platform.machine()}.so.1"
    program = compile_to(tmp_path / "python", "int main() {}", f"-Wl,--dynamic-linker={musl}").read_bytes()
    base = derive_base(tmp_path / "base", debian_layout, {PYTHON: program, f"usr{musl}": Path(musl).read_bytes()})
    assert cswbuild("check", "--json", "--venv", venv, "--base", base).findings("base-libc", "warning")

    built = extension(venv, "fast", source=NEW_GLIBC)
    [finding], image = refused(venv, base, "base-libc")
    assert finding["package"] == "native"
    loaded = podman.run(image, musl, "--list", f"/opt/cswbuild/{built.relative_to(venv)}", status=127)
    assert "arc4random: symbol not found" in loaded.stderr


def test_newer_symbol_versions_than_the_base_has(venv, old_glibc_layout, refused, import_error, podman):
    extension(venv, "old")
    extension(venv, "new", source=NEW_GLIBC)
    extension(venv, "cxx", "-lstdc++", source=NEW_LIBSTDCXX)
    compile_to(venv.site / "native/tool", "int main() {}")
    findings, image = refused(venv, old_glibc_layout, "symbol-version")
    assert [(finding["package"], finding["message"]) for finding in findings] == [
        (
            "native",
            "`native/new.so` (like 1 other file) needs `GLIBC_2.36` of `libc.so.6`, "
            "but the image's copy goes up to `GLIBC_2.33`",
        ),
        (
            "native",
            "`native/cxx.so` needs `GLIBCXX_3.4.30` of `libstdc++.so.6`, "
            "but the image's copy goes up to `GLIBCXX_3.4.29`",
        ),
    ]
    assert "`manylinux_2_33`" in findings[0]["hint"]
    assert "`GLIBC_2.34' not found" in import_error(venv, image, "native.new")
    assert "`GLIBCXX_3.4.30' not found" in import_error(venv, image, "native.cxx")
    assert podman.python(image, "import native.old, ssl; print(native.old.twice(2))") == "4"


def test_a_preloaded_library_does_not_excuse_a_symbol_version(cswbuild, venv, old_glibc_layout):
    extension(venv, "new", library(venv.site / "other/libpreloaded.so.1"), source=NEW_GLIBC)
    result = cswbuild("check", "--json", "--venv", venv, "--base", old_glibc_layout, status=3)
    assert len(result.findings("symbol-version")) == 1
    assert not result.findings("missing-library")


def test_a_library_that_only_this_machine_has(cswbuild, venv, tmp_path, debian_layout, refused, import_error):
    local = library(tmp_path / "local/liblocal.so.1")
    extension(venv, "fast", local, f"-Wl,-rpath,{local.parent}")
    [finding], image = refused(venv, debian_layout, "missing-library")
    assert finding["package"] == "native"
    assert finding["message"].startswith("`native/fast.so` needs `liblocal.so.1`")
    assert "liblocal.so.1: cannot open shared object file" in import_error(venv, image, "native.fast")

    files = {"opt/site/liblocal.so.1": local.read_bytes()}
    unlisted = derive_base(tmp_path / "unlisted", debian_layout, files)
    cswbuild("check", "--venv", venv, "--base", unlisted, status=3)
    listed = derive_base(tmp_path / "listed", unlisted, env=["LD_LIBRARY_PATH=/nowhere:/opt/site"])
    cswbuild("check", "--venv", venv, "--base", listed)


def test_an_absolute_rpath_into_the_venv(cswbuild, venv, debian_layout, repository, refused, import_error, podman):
    inner = library(venv.site / "native/lib/libinner.so.1")
    extension(venv, "fast", inner, f"-Wl,-rpath,{inner.parent}")
    [finding], image = refused(venv, debian_layout, "absolute-rpath")
    assert f"`{inner.parent}`" in finding["message"]
    assert "libinner.so.1: cannot open shared object file" in import_error(venv, image, "native.fast")
    podman.python(cswbuild.build(venv, "--registry", repository).image, "import native.fast")


def test_the_host_base_has_what_the_loader_finds_in_its_own_ways(cswbuild, venv, tmp_path, repository, podman):
    lib = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
    by_token = library(tmp_path / "site" / lib / "libtoken.so.1")
    tuned = library(tmp_path / "tuned/glibc-hwcaps/x86-64-v2/libtuned.so.1")
    extension(venv, "fast", by_token, tuned, f"-Wl,--enable-new-dtags,-rpath,{tmp_path}/site/$LIB:{tmp_path}/tuned")
    run(venv.python, "-B", "-c", "import native.fast")
    podman.python(cswbuild.build(venv, "--registry", repository).image, "import native.fast")


def test_an_executable_stack_on_a_glibc_that_refuses_it(cswbuild, venv, tmp_path, debian_layout, refused):
    [(path, libc)] = debian_files(r"usr/lib/[^/]+/libc\.so\.6").items()
    files = {path: re.sub(rb"(release version |glibc |\0)2\.36(?=[.\0])", rb"\g<1>2.41", libc)}
    base = derive_base(tmp_path / "base", debian_layout, files)
    inner = library(venv.site / "native/libinner.so.1", "int answer;", "-Wl,-z,execstack")
    extension(venv, "fast", inner, "-Wl,-rpath,$ORIGIN")
    compile_to(venv.site / "native/tool", "int main() {}", "-Wl,-z,execstack")
    [finding], _ = refused(venv, base, "executable-stack")
    assert finding["message"].startswith("`native/libinner.so.1` asks for an executable stack")
    tolerant = derive_base(tmp_path / "tolerant", base, env=["GLIBC_TUNABLES=glibc.rtld.execstack=2"])
    for other in (debian_layout, tolerant):
        cswbuild("check", "--venv", venv, "--base", other)


def test_what_real_wheels_do_is_no_error(cswbuild, venv, tmp_path, debian_layout, repository, podman):
    inner = library(venv.site / "native.libs/libinner.so.1")
    extension(venv, "runpath", inner, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../native.libs")
    outer = library(venv.site / "native.libs/libouter.so.1", "", inner)
    extension(venv, "rpath", outer, "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../native.libs")
    extension(venv, "preloaded", inner)
    driver = library(tmp_path / "driver/libcuda.so.1")
    extension(venv, "gpu", driver, f"-Wl,-rpath,{driver.parent}")
    extension(venv, "plug_in", library(tmp_path / "gone/libmpi.so.99"), library(tmp_path / "driver/libhere.so.1"))
    shutil.rmtree(tmp_path / "gone")
    arguments = ["--base", debian_layout, "--registry", repository]
    options = {"env": {"LD_LIBRARY_PATH": driver.parent}}

    built = cswbuild.build(venv, *arguments, **options)
    podman.python(built.image, "import native.rpath, native.runpath, native.preloaded")
    _, opened = cswbuild.traced_build(venv, *arguments, **options)
    assert not [path for path in opened if path.is_relative_to(venv) or path.is_relative_to(driver.parent)]


@pytest.mark.parametrize("preloads", [False, True])
def test_a_library_of_an_excluded_package(
    cswbuild, venv, tmp_path, debian_layout, repository, import_error, podman, preloads
):
    provided = library(tmp_path / "libprov.so.1")
    loading = "import ctypes; ctypes.CDLL(__path__[0] + '/libprov.so.1')"
    files = {"prov/__init__.py": loading, "prov/libprov.so.1": provided.read_bytes()}
    shutil.unpack_archive(make_wheel(tmp_path, "prov", files=files), venv.site, "zip")
    extension(venv, "fast", provided, *([] if preloads else ["-Wl,-rpath,$ORIGIN/../prov"]))
    own(venv)
    modules = "prov, native.fast" if preloads else "native.fast"
    podman.python(cswbuild.build(venv, "--registry", repository).image, f"import {modules}")

    for base in "host", debian_layout:
        [finding] = cswbuild.build(venv, "--base", base, "--exclude", "prov", status=3).findings("missing-library")
        assert finding["package"] == "native"
        assert "`prov`" in finding["hint"]
    allowed = cswbuild.build(venv, "--registry", repository, "--exclude", "prov", "--allow", "missing-library")
    assert "prov" in import_error(venv, allowed.image, modules)
