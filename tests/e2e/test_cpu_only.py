"""`--cpu-only` on a small torch: libraries that gcc made in the shapes of CUDA's."""

import json
import shutil
from pathlib import Path

import pytest

from rig.clients import TO_LOAD, client_venv_at
from rig.commands import run
from rig.natives import library
from rig.wheels import make_wheel

BULK = "const char bulk[4 << 20] = {1};"
FATBIN = '__attribute__((section(".nv_fatbin"))) const char device[8 << 20] = {1};'
TORCH = """
#include <stdexcept>
extern "C" int cublasCreate_v2(), cufftTable[];
extern "C" __attribute__((weak)) int ncclInit();
__attribute__((section(".nv_fatbin"))) const char device[8 << 20] = {1};
thread_local int calls = 4;
extern "C" int on_cpu() {
  try { throw std::runtime_error("7"); } catch (std::exception& e) { return *e.what() - '0' + calls + cufftTable[1]; }
}
extern "C" int on_gpu() { return cublasCreate_v2() + ncclInit(); }
extern "C" const void* registered() { return device; }
"""
LOAD = "import ctypes\nlib = ctypes.CDLL(__path__[0] + '/libtorch_cuda.so', 2)\n"


@pytest.fixture(scope="module")
def original(sample_venv, tmp_path_factory):
    made = tmp_path_factory.mktemp("made")
    venv = sample_venv.copy(made / "venv")
    (made / "versions").write_text("libcublas.so.12 { global: cublas*; local: *; };")
    blas = 'int cublasCreate_v2(void) { return 0; } const char* cublasGetStatusString(int) { return "real"; }'
    runtime = "__attribute__((weak)) void inlined(void) {} void _ZNSt6vector5clearEv(void) {}"
    nccl = 'int pncclInit(void) { return 0; } __attribute__((weak, alias("pncclInit"))) int ncclInit(void);'
    nvidia = [
        library(made / "libcublas.so.12", blas + BULK, f"-Wl,--version-script={made}/versions"),
        library(made / "libnccl.so.2", "int ncclRanks = 3;" + nccl + runtime + FATBIN),
        library(made / "libcufft.so.11", "int cufftTable[] = {0, 100};" + FATBIN),
    ]
    link = ["-Wl,--no-as-needed,--build-id,-rpath,$ORIGIN/../nvidia/lib", *nvidia]
    run("g++", "-shared", "-fPIC", "-xc++", "-", "-xnone", "-o", made / "libtorch_cuda.so", *link, input=TORCH)
    wheels = [
        make_wheel(
            made,
            f"nvidia-{each.name[3:].partition('.')[0]}",
            files={"nvidia/__init__.py": "", f"nvidia/lib/{each.name}": each.read_bytes()},
        )
        for each in nvidia
    ]
    files = {"torch/__init__.py": LOAD, "torch/libtorch_cuda.so": (made / "libtorch_cuda.so").read_bytes()}
    needs = ["nvidia-cublas", 'triton; platform_system == "Linux"', "kernels"]
    wheels.append(make_wheel(made, "torch", files=files, requires=needs))
    wheels += [make_wheel(made, name, files={f"{name}/bin/ptxas": "x"}) for name in ("triton", "kernels")]
    venv.install(*wheels)
    return venv


@pytest.fixture
def gpu_venv(original, tmp_path):
    """What it was made of is in `tmp_path / "made"`."""
    shutil.copytree(original.path.parent, tmp_path / "made", ignore=shutil.ignore_patterns("venv"))
    return original.copy(tmp_path / "venv")


def test_the_cpus_results_stay_and_the_gpus_code_goes(cswbuild, gpu_venv, repository, podman, tmp_path):
    built = cswbuild.build(
        gpu_venv, "--cpu-only", "--registry", repository, "--import", "torch", "--runtime", podman.as_runtime()
    )
    assert built.findings(level="warning") == []
    code = "import torch; print(torch.lib.on_cpu())"
    assert podman.python(built.image, code) == run(gpu_venv.python, "-Bc", code).strip() == "111"

    called = podman.run(built.image, "python", "-c", "import torch; print(torch.lib.on_gpu())")
    assert called.stdout == "2\n"
    assert "libcublas.so.12 was called, but this image was built with --cpu-only" in called.stderr
    code = "import ctypes, torch; f = torch.lib.cublasGetStatusString; f.restype = ctypes.c_char_p; print(f(1))"
    assert "--cpu-only" in podman.python(built.image, code)

    seen = cswbuild("inspect", built.image, "--json")
    assert ("triton" in seen.packages, "kernels" in seen.packages) == (False, True)
    assert {path.rpartition("/")[2]: how for path, how in seen.report["cpu_only"]["files"].items()} == {
        "METADATA": "requirement removed",
        "libcublas.so.12": "stand-in",
        "libnccl.so.2": "stand-in",
        "libtorch_cuda.so": "device code cut out",
    }
    sbom = json.loads(cswbuild("sbom", built.image).stdout)
    assert {each["name"] for each in sbom["components"] if "cpu-only" in str(each)} == {
        "nvidia-cublas",
        "nvidia-nccl",
        "torch",
    }
    assert cswbuild.build(gpu_venv, "--cpu-only", "--registry", repository, "--no-cache").image == built.image


def test_pip_and_binutils_accept_what_ships(cswbuild, gpu_venv, tmp_path):
    cswbuild.build(gpu_venv, "--cpu-only", "--output", f"dir:{tmp_path}/out")
    (site,) = tmp_path.glob("out/current/lib/*/site-packages")
    for name in ("torch/libtorch_cuda.so", "nvidia/lib/libcublas.so.12"):
        assert (site / name).stat().st_size < 100_000
        assert "Warning" not in run("sh", "-c", 'readelf --all --wide "$0" 2>&1', site / name)
    assert "cublasCreate_v2@@libcublas.so.12" in run("nm", "-D", site / "nvidia/lib/libcublas.so.12")
    assert run("nm", "-Dj", site / "nvidia/lib/libnccl.so.2").split() == ["ncclInit", "pncclInit"]
    assert (site / "nvidia/lib/libcufft.so.11").read_bytes() == (
        gpu_venv.site / "nvidia/lib/libcufft.so.11"
    ).read_bytes()
    empty = type(gpu_venv).make(tmp_path / "empty")
    (empty.site / "snapshot.pth").write_text(str(site))
    assert "No broken requirements" in empty.pip("check")


def test_a_build_that_could_save_much_says_so(cswbuild, gpu_venv):
    assert cswbuild("check", "--venv", gpu_venv, "--json").findings("gpu-code") == []
    with (gpu_venv.site / "nvidia/lib/libnccl.so.2").open("r+b") as file:
        file.truncate(500_000_000)
    (note,) = cswbuild("check", "--venv", gpu_venv, "--json").findings("gpu-code")
    assert ("`--cpu-only`" in note["hint"], "`+cpu`" in note["hint"]) == (True, True)


@pytest.fixture
def code_with_nccl(gpu_venv, tmp_path):
    """A folder of the user's code, with a library that takes data from NCCL."""
    own = tmp_path / "code/own"
    own.mkdir(parents=True)
    nccl = gpu_venv.site / "nvidia/lib/libnccl.so.2"
    library(
        own / "libown.so", "extern int ncclRanks; int ranks(void) { return ncclRanks; }", "-Wl,--no-as-needed", nccl
    )
    return own.parent


def test_a_library_stays_whole_for_included_code_that_takes_its_data(cswbuild, gpu_venv, code_with_nccl):
    built = cswbuild.build(gpu_venv, "--cpu-only", "--include", code_with_nccl, "--allow", "missing-library")
    files = cswbuild("inspect", built.image, "--json").report["cpu_only"]["files"]
    assert [path.rpartition("/")[2] for path, how in files.items() if how == "stand-in"] == ["libcublas.so.12"]


def test_an_edit_of_a_library_that_ships_is_reported_as_without_the_option(
    cswbuild, gpu_venv, code_with_nccl, tmp_path
):
    options = ["--cpu-only", "--include", code_with_nccl, "--allow", "missing-library"]
    before = cswbuild.build(gpu_venv, *options).image
    for name in ("nvidia/lib/libnccl.so.2", "torch/libtorch_cuda.so", "nvidia/lib/libcublas.so.12"):
        with (gpu_venv.site / name).open("ab") as patched:
            patched.write(bytes(8))
    after = cswbuild.build(gpu_venv, *options)
    assert {each["package"] for each in after.findings("modified-files")} == {"nvidia-nccl", "torch"}
    changes = cswbuild("diff", before, after.image, "--json").report["changes"]
    assert {each["file"] for each in changes} == {"nvidia/lib/libnccl.so.2", "torch/libtorch_cuda.so"}
    cswbuild.build(gpu_venv, *options, "--output", f"dir:{tmp_path}/out")
    (record,) = tmp_path.glob("out/current/lib/*/site-packages/nvidia_nccl-*/RECORD")
    assert "libnccl.so.2,sha256=" in record.read_text()


def test_a_compiler_that_another_package_asks_for_stays(cswbuild, gpu_venv, tmp_path):
    gpu_venv.install(make_wheel(tmp_path, "fused", requires=['triton; sys_platform == "linux"']))
    assert "triton" in cswbuild("inspect", cswbuild.build(gpu_venv, "--cpu-only").image, "--json").packages


def test_torch_from_a_wheel_loses_the_requirement_too(cswbuild, gpu_venv, index, tmp_path):
    index.publish(*tmp_path.glob("made/torch-*.whl"))
    built = cswbuild.build(
        gpu_venv, "--cpu-only", "--source=wheels", "--output", f"dir:{tmp_path}/out", index=index.url
    )
    assert built.packages["torch"]["source"] == "wheel"
    (info,) = tmp_path.glob("out/current/lib/*/site-packages/torch-*.dist-info")
    assert "triton" not in (info / "METADATA").read_text()
    assert f"/METADATA,,{(info / 'METADATA').stat().st_size}" in (info / "RECORD").read_text()


def test_an_old_images_options_are_no_change_of_the_venv(cswbuild, gpu_venv, repository, tmp_path):
    client = client_venv_at(tmp_path / "client", TO_LOAD)
    shutil.copytree(
        client.site, gpu_venv.site, dirs_exist_ok=True, copy_function=lambda a, b: Path(b).exists() or shutil.copy(a, b)
    )
    with (gpu_venv.site / "torch/libtorch_cuda.so").open("ab") as patched:
        patched.write(bytes(8))
    old = cswbuild.build(gpu_venv, "--cpu-only", "--env", "A=b", "--registry", repository).image
    cswbuild("debug-args", "flag.out", "--venv", gpu_venv)
    (cswbuild.home / "run.py").touch()
    job = ["--image", old, "--", gpu_venv.python, "-B", "run.py", "CSX", "--debug_args_path", "flag.out"]
    assert "venv-differs" not in cswbuild("launch", *job).stderr
    gpu_venv.edit("torch/__init__.py", "import ctypes", "import ctypes, os")
    assert "has changed since: `torch` edited (`torch/__init__.py`)\n" in cswbuild("launch", *job).stderr
    (gpu_venv.site / "kernels/bin/ptxas").unlink()
    assert "`kernels` changed" in cswbuild("launch", *job).stderr
