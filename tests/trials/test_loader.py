"""The main job on a real data loader venv of about 1 GB, with times beside `tar | crane append`.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_loader.py

TRIAL_VENV names a venv of tests/workloads/loader.txt to copy; without it, pip makes one.
crane comes from PATH, else from conda-forge through micromamba.
"""

import time
from contextlib import contextmanager

import pytest

from rig.commands import PYTHON, run
from rig.images import copy_image
from rig.product import Cswbuild
from rig.registry import Registry
from rig.venvs import loader_venv

WORK = """
import io, h5py, numpy, pandas, pyarrow.compute, tqdm.std, transformers

assert numpy.linalg.solve([[2, 0], [0, 4]], [2, 8]).tolist() == [1, 2]
assert pandas.DataFrame({"k": [1, 1, 2], "v": [1, 2, 3]}).groupby("k").v.sum().tolist() == [3, 3]
assert pyarrow.compute.sum(pyarrow.array([1, 2, 3])).as_py() == 6
with h5py.File(io.BytesIO(), "w") as file:
    assert file.create_dataset("d", data=numpy.arange(5), compression="gzip")[...].sum() == 10
assert transformers.BasicTokenizer().tokenize("Hello, workers") == ["hello", ",", "workers"]
print(tqdm.std.EDITED)
"""

# Linux counts a child's peak from that of the process that starts it, so a small one must do so.
PEAK_MEMORY = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, file=sys.stderr)
sys.exit(status)
"""


@pytest.fixture
def loader(public_path):
    return loader_venv(public_path / "venv")


@contextmanager
def timed(what):
    start = time.monotonic()
    yield
    print(f"{what}: {time.monotonic() - start:.2f} s")


@contextmanager
def moved_away(venv):
    elsewhere = venv.path.rename(venv.path.with_name("elsewhere"))
    yield
    elsewhere.rename(venv.path)


def append_line(file, line):
    with open(file, "a") as text:
        text.write(f"{line}\n")


@pytest.mark.parametrize("base", ["host", "debian"])
def test_the_main_job(base, loader, public_path, debian_layout, podman, crane):
    append_line(loader.site / "tqdm/std.py", "EDITED = 'by hand'")
    cswbuild = Cswbuild(public_path / "home").unprivileged()
    with Registry(public_path / "registry") as registry:
        debian = f"{registry.new_repository()}:12"
        copy_image(debian_layout, debian)
        arguments = ["--registry", registry.new_repository(), "--base", debian if base == "debian" else base]
        untouched = loader.snapshot()

        with timed(f"\nfirst build on {base}"):
            first = cswbuild.build(loader, *arguments, under=[PYTHON, "-c", PEAK_MEMORY])
        peak = int(first.stderr.splitlines()[-1])
        print(f"peak memory of the largest process: {peak / 1e6:.0f} MB")
        print(f"sent: {first.report['uploaded_bytes'] / 1e6:.0f} MB in {len(first.layers('uploaded'))} layers")
        with timed("nothing changed"):
            cswbuild("--venv", loader, *arguments)
        assert first.packages["tqdm"]["modified"] == ["tqdm/std.py"]
        assert loader.snapshot() == untouched
        run(crane, "validate", "--remote", first.image)

        with moved_away(loader):
            assert podman.python(first.image, WORK) == "by hand"
            assert podman.run(first.image, "flask", "--version").stdout.startswith("Python 3.")

        registry.take_requests()
        second, opened = cswbuild.traced_build(loader, *arguments)
        assert second.image == first.image
        assert not [path for path in opened if path.is_relative_to(loader.site)]
        assert not [request for request in registry.take_requests() if request.sends_blob]

        append_line(loader.site / "tqdm/std.py", "EDITED = 'twice'")
        with timed("one file edited"):
            third = cswbuild.build(loader, *arguments)
        [layer] = third.layers("uploaded")
        assert "tqdm" in layer["packages"]

        if base == "debian":
            append = 'tar -C "$1" -c . | "$2" append --base "$3" --new_layer - --new_tag "$4"'
            with timed("tar | crane append"):
                run("bash", "-o", "pipefail", "-c", append, "-", loader, crane, debian, registry.new_repository())
    assert peak < 300e6
