"""Programs, libraries, files, variables and code from outside the venv reach a worker, on any base."""

import subprocess

import pytest

from rig.commands import run
from rig.natives import library, program, site_module
from rig.wheels import make_extension_wheel

WITH_TMP = ["--tmpfs=/tmp:notmpcopyup"]
USE_ALL = """
import ctypes, ctypes.util, mine, os, subprocess
print(subprocess.getoutput("decode"), ctypes.CDLL(ctypes.util.find_library("codec")).codec(), mine.WORD)
print(open("/data/words/a").read(), open(os.path.expanduser("~/corpus/b")).read(), os.environ["MODE"])
"""
SAID = "42 43 mine\nA B it's $fast"


@pytest.fixture
def everything(cswbuild, tmp_path):
    cswbuild.env |= site_module(tmp_path / "module")
    for path, text in {"words/a": "A", "home/corpus/b": "B", "code/mine.py": "WORD = 'mine'"}.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    return [
        *("--add-program", "decode", "--add-library", "libcodec.so.1", "--include", tmp_path / "code"),
        *("--add-file", f"{tmp_path}/words:/data/words", "--add-file", "~/corpus", "--env", "MODE=it's $fast"),
    ]


@pytest.mark.parametrize("base", ["host", "debian"])
def test_a_worker_has_them_all(cswbuild, sample_venv, everything, debian_base, repository, podman, base):
    options = [*everything, "--registry", repository, "--base", debian_base if base == "debian" else base]
    built = cswbuild.build(sample_venv, *options)
    assert built.findings(level="warning") == []
    assert podman.python(built.image, USE_ALL, options=WITH_TMP) == SAID
    assert podman.run(built.image, "sh", "-c", "/sbin/ldconfig -p | grep -c 'libc.so.6 '").stdout == "1\n"
    assert cswbuild.build(sample_venv, *options, "--no-cache").image == built.image


@pytest.mark.conda
@pytest.mark.parametrize("on_sif", [False, True])
def test_a_sif_has_them_all(cswbuild, sample_venv, everything, apptainer, site_sif, tmp_path, on_sif):
    base = f"sif:{site_sif}" if on_sif else "host"
    sif = cswbuild.build(sample_venv, *everything, "--base", base, "--output", f"sif:{tmp_path}/a.sif").image
    env = {"PATH": f"{apptainer.parent}:/usr/bin:/bin"}
    assert (
        run(apptainer, "exec", "--userns", "--contain", sif, "python", "-c", USE_ALL, env=env, cwd="/").strip() == SAID
    )


def test_only_the_addition_that_changed_is_sent_and_named(cswbuild, sample_venv, everything, repository, tmp_path):
    plain = cswbuild.build(sample_venv, "--registry", repository)
    first = cswbuild.build(sample_venv, *everything, "--registry", repository)
    assert all(layer["name"].startswith(("added", "included")) for layer in first.layers("uploaded"))
    (tmp_path / "code/mine.py").write_text("WORD = 'changed'")
    second = cswbuild.build(sample_venv, *everything, "--registry", repository)
    assert [layer["name"] for layer in second.layers("uploaded")] == ["included code"]

    def changes(*images):
        return [(c["kind"], c["package"], c["file"]) for c in cswbuild("diff", *images, "--json").report["changes"]]

    assert changes(first.image, second.image) == [("edited", "(code)", "code/mine.py")]
    assert ("added", "(program)", "decode") in changes(plain.image, first.image)
    assert "MODE=it's $fast" in cswbuild("inspect", second.image).stdout


def test_the_bases_own_libraries_stay(cswbuild, sample_venv, debian_base, repository, podman, tmp_path):
    own = library(tmp_path / "tool/lib/libz.so.1", "int private(void) { return 7; }")
    tool = program(
        tmp_path / "tool/bin/tool",
        "int private(void); int main(void) { return private(); }",
        own,
        "-Wl,-rpath,$ORIGIN/../lib",
    )
    image = cswbuild.build(sample_venv, "--base", debian_base, "--registry", repository, "--add-program", tool).image
    podman.run(image, "tool", status=7)
    assert podman.python(image, "import zlib; print(zlib.crc32(b'a'))") == "3904355907"


def test_an_added_program_is_checked_against_the_base(cswbuild, sample_venv, old_glibc_layout, tmp_path):
    tool = program(tmp_path / "tool", "int main(void) {}")
    result = cswbuild(
        "check", "--venv", sample_venv, "--base", old_glibc_layout, "--add-program", tool, "--json", status=3
    )
    assert any(str(tool).lstrip("/") in finding["message"] for finding in result.findings("symbol-version"))


def test_the_hint_for_a_linked_library_mends_it(cswbuild, venv, debian_base, repository, podman, tmp_path):
    cswbuild.env |= site_module(tmp_path / "module")
    venv.install(make_extension_wheel(tmp_path, "user", link=["-x", "none", tmp_path / "module/lib/libcodec.so.1"]))
    options = ["--base", debian_base, "--registry", repository]
    cswbuild.build(venv, *options, "--allow", "missing-library:greeter", status=3)
    cswbuild.build(venv, *options, "--allow", "missing-library:User")
    assert "`--add-library libcodec.so.1`" in cswbuild.build(venv, *options, status=3).stdout
    image = cswbuild.build(venv, *options, "--add-library", "libcodec.so.1").image
    assert podman.python(image, "import user; print(user.twice(2))") == "4"


def test_secrets_are_left_out_and_never_printed(cswbuild, sample_venv, tmp_path):
    for name in ("data/.netrc", "data/huggingface/token", "data/plain"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("plain" if "plain" in name else "hunter2")
    (tmp_path / "data/link").symlink_to("../id_rsa")
    (tmp_path / "id_rsa").write_text("hunter2")
    variables = ["HF_TOKEN=hunter2", "DB=pg://me:hunter2@db/a", "TOKENIZERS_PARALLELISM=false", "MAX_TOKENS=9"]
    options = [f"--env={variable}" for variable in variables]
    snapshot = [f"--output=dir:{tmp_path}/out", "--allow=not-in-snapshot"]
    built = cswbuild.build(
        sample_venv, *options, "--add-file", "~/../data:/data", "--include", tmp_path / "data", *snapshot
    )
    assert len({finding["message"] for finding in built.findings("secret-left-out")}) >= 5
    assert subprocess.run(["grep", "-r", "hunter2", tmp_path / "out"]).returncode == 1
    shown = cswbuild("config", *options).stdout
    assert (
        "hunter2"
        not in shown
        + built.stdout
        + built.stderr
        + cswbuild("--env=a b=hunter2", "--venv", sample_venv, status=2).stderr
    )
    assert all(variable in shown for variable in variables[2:])


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("--add-program=no-such", "no-such"),
        ("--add-library=libnone.so.1", "libnone.so.1"),
        ("--add-library=/etc/passwd", "/etc/passwd"),
        ("--add-file=absent", "absent"),
        ("--include=absent", "absent"),
        ("--add-file=site.yaml:/opt/cswbuild/bin/python", "collides with the venv"),
        ("--add-file=site.yaml:/opt/cswbuild", "collides with the venv"),
        ("--add-file=site.yaml:/../etc/a", "/../etc/a"),
        ("--add-file=site.yaml:relative", "relative"),
        ("--add-file=site.yaml:/usr/bin", "/usr/bin"),
        ("--add-file=site.yaml:/etc/passwd/a", "/etc/passwd"),
        ("--add-file=site.yaml:/bin/sh", "would replace a program"),
        ("--env=ALONE", "ALONE"),
        ("--env=1A=b", "1A"),
        ("--import=a b", "a b"),
    ],
)
def test_bad_input_is_named(cswbuild, sample_venv, option, named):
    assert named in cswbuild("--venv", sample_venv, option, status=2).error


def test_the_venvs_own_settings(cswbuild, venv, tmp_path):
    (tmp_path / "words").write_text("a")
    (venv.path / "cswbuild.yaml").write_text("add-file: ['../words:/words']\nenv: [FROM=venv]\n")
    (tmp_path / "more.yaml").write_text("env: [FROM=named]\n")
    cswbuild.config.write_text("env: [FROM=user]\n")

    def added(*options, **settings):
        built = cswbuild.build(venv, *options, **settings)
        assert "unowned files" not in [layer["name"] for layer in built.report["layers"]]
        return [each["value"] for each in cswbuild("inspect", built.image, "--json").report["additions"]]

    assert added() == ["/words", "venv"]
    assert added("--config", tmp_path / "more.yaml") == ["/words", "named"]
    assert added("--config", tmp_path / "more.yaml", env={"CSWBUILD_ENV": "FROM=variable"}) == ["/words", "variable"]
    assert "the same image" in cswbuild("diff", cswbuild.build(venv).image, venv).stdout
    assert "absent.yaml" in cswbuild("--venv", venv, "--config", "absent.yaml", status=2).error
