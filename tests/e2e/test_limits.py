"""An input past a limit is refused by that limit's name, within a cap on memory and on processor time."""

import os

import pytest

MIB = 1 << 20
CAPS = ("prlimit", f"--data={512 * MIB}", "--cpu=10")


@pytest.fixture
def refusal(cswbuild):
    """Runs under the caps, and returns standard error."""

    def run(*arguments, **options):
        result = cswbuild(*arguments, under=CAPS, status=None, **options)
        assert result.status in (1, 2, 3), result.stderr
        return result.stderr

    return run


def inflate(file):
    """Makes a file of 8 GiB that takes no room."""
    file.touch()
    os.truncate(file, 8192 * MIB)
    return file


@pytest.mark.parametrize(
    ("pattern", "limit"),
    [
        ("pyvenv.cfg", "1 MiB"),
        ("lib/*/site-packages/*.dist-info/METADATA", "16 MiB"),
        ("lib/*/site-packages/*.dist-info/RECORD", "64 MiB"),
    ],
)
def test_a_huge_file_in_the_venv(refusal, venv, tmp_path, pattern, limit):
    file = inflate(min(venv.path.glob(pattern)))
    errors = refusal("--venv", venv, "--jobs", "2", "--output", f"dir:{tmp_path}/out")
    assert f"{file.name}` is larger than the limit of {limit}" in errors


def test_huge_debug_args(refusal, tmp_path):
    assert "larger than 1.0 MB" in refusal("debug-args", inflate(tmp_path / "args"))


def test_deep_debug_args(refusal, tmp_path):
    (tmp_path / "args").write_text("a{" * 400_000)
    assert "more than 64 deep" in refusal("debug-args", tmp_path / "args")


def test_huge_settings(refusal, cswbuild, sample_venv):
    inflate(cswbuild.config)
    assert "limit of 262144 bytes" in refusal("--venv", sample_venv)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("base: " + "[" * 100_000 + "]" * 100_000, "64 levels"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)), "200000 items"),
    ],
    ids=["nesting", "aliases"],
)
def test_yaml_that_grows(refusal, cswbuild, sample_venv, text, limit):
    cswbuild.config.write_text(text)
    assert f"limit of {limit}" in refusal("--venv", sample_venv)


def test_a_huge_requirements_file(refusal, tmp_path):
    assert "limit of 16 MiB" in refusal("mirror", "--wheel-cache", tmp_path / "w", "-r", inflate(tmp_path / "r.txt"))


def test_a_huge_index_page(refusal, index, wheels, tmp_path):
    index.publish(wheels["greeter"])
    inflate(index.folder / "simple/greeter/index.html")
    (tmp_path / "r.txt").write_text("greeter==1.0\n")
    arguments = ("mirror", "--wheel-cache", tmp_path / "w", "-r", tmp_path / "r.txt")
    assert "limit of 128 MiB" in refusal(*arguments, index=index.url)


@pytest.fixture
def layout(tmp_path):
    folder = tmp_path / "layout"
    (folder / "blobs/sha256").mkdir(parents=True)
    (folder / "oci-layout").write_text('{"imageLayoutVersion":"1.0.0"}')
    return folder


def test_a_huge_image_index(refusal, layout, tmp_path):
    inflate(layout / "index.json")
    assert "limit of 64 MiB" in refusal("copy", f"oci:{layout}:1", f"oci:{tmp_path}/out:1")


def test_a_deep_image_index(refusal, layout, tmp_path):
    (layout / "index.json").write_text('{"manifests":' + "[" * MIB + "]" * MIB + "}")
    assert "limit of 64 levels" in refusal("copy", f"oci:{layout}:1", f"oci:{tmp_path}/out:1")


def test_a_huge_manifest(refusal, layout, tmp_path):
    inflate(layout / "blobs/sha256" / ("0" * 64))
    (layout / "index.json").write_text(
        '{"schemaVersion":2,"manifests":[{"mediaType":"application/vnd.oci.image.manifest.v1+json",'
        f'"digest":"sha256:{"0" * 64}","size":2}}]}}'
    )
    assert "limit of 4 MiB" in refusal("copy", f"oci:{layout}", f"oci:{tmp_path}/out:1")
