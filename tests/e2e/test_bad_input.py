"""Each mistake gives one message that names it, a hint, the right exit status and no manifest."""

import pytest

from rig.images import write_layout


@pytest.fixture
def refused(cswbuild, registry, repository):
    """Runs a build that must fail, and returns the error's line."""

    def run(*arguments, status=2):
        result = cswbuild(*arguments, env={"CSWBUILD_REGISTRY": repository}, status=status)
        assert result.stdout == ""
        assert not registry.has_manifest(repository)
        return result.error

    return run


def test_no_venv_is_named(refused):
    assert "venv" in refused()


def test_a_missing_path(refused, tmp_path):
    assert f"`{tmp_path}/gone`" in refused("--venv", tmp_path / "gone")


def test_a_folder_or_file_that_is_no_venv(refused, tmp_path):
    (tmp_path / "file").touch()
    assert f"`{tmp_path}`" in refused("--venv", tmp_path)
    assert f"`{tmp_path}/file`" in refused("--venv", tmp_path / "file")


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--registry", "{host}/Upper"),
        ("--registry", "{host}/a//b"),
        ("--registry", "127.0.0.1:port/a"),
        ("--base", "{host}/a@sha256:short"),
        ("--base", "{host}/a:bad tag"),
        ("--base", "{host}/not/there:1"),
        ("--base", "oci:no-such-layout"),
        ("--tag", "a/b"),
        ("--compression", "rar"),
        ("--jobs", "many"),
        ("--ca-cert", "no-such.pem"),
    ],
)
def test_a_wrong_value_is_named(refused, sample_venv, registry, option, value):
    value = value.format(host=registry.host)
    assert value.removeprefix("oci:") in refused("--venv", sample_venv, option, value)


def test_an_unknown_option(refused, sample_venv):
    assert "--regsitry" in refused("--venv", sample_venv, "--regsitry")


def test_a_malformed_settings_file(refused, cswbuild, sample_venv):
    cswbuild.config.write_text("base: [\n")
    assert str(cswbuild.config) in refused("--venv", sample_venv)


@pytest.mark.parametrize("option", ["--registry", "--base"])
def test_an_unreachable_registry(refused, sample_venv, dead_host, option):
    assert dead_host in refused("--venv", sample_venv, option, f"{dead_host}/a", status=1)


def test_a_base_without_python(cswbuild, sample_venv, registry, repository, tmp_path):
    base = write_layout(tmp_path / "base", [bytes(1024)])
    result = cswbuild.build(sample_venv, "--base", base, "--registry", repository, status=3)
    [finding] = result.findings("base-no-python", "error")
    assert "Python" in finding["message"]
    assert not registry.has_manifest(repository)


def test_json_is_printed_on_failure_too(cswbuild, tmp_path):
    result = cswbuild.build(tmp_path / "gone", status=2)
    assert "image" not in result.report
    [finding] = result.findings(level="error")
    assert "gone" in finding["message"]
    assert finding["hint"]
