"""What would break an import on a worker is an error here, and `--allow` shows that it really would."""

import io
import shutil
import tarfile

import pytest

from rig.commands import RIG_CACHE, run
from rig.faults import proxying
from rig.images import write_layout
from rig.product import Cswbuild
from rig.venvs import Venv
from rig.wheels import make_wheel

PACKAGES = {
    "app": {"files": {"app.py": "import lib\n"}, "requires": ["Lib[fast]>=1", "absent; python_version < '3'"]},
    "lib": {
        "files": {"lib.py": "import booster\n", "shared.py": ""},
        "requires": ["booster[deep]; extra == 'fast'", "absent; extra == 'unasked'"],
    },
    "booster": {
        "files": {"booster.py": "import core\n"},
        "requires": ["core>=1; os_name == 'posix' and extra == 'deep'"],
    },
    "core": {"files": {"core/__init__.py": "from . import part\n", "core/part.py": "", "core/tests/test_it.py": ""}},
    "spare": {"files": {"spare.py": "", "spare_data/a.py": "", "shared.py": ""}, "scripts": {"spare": "spare:main"}},
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checks")
    return Venv.make(folder / "venv", *(make_wheel(folder, name, **parts) for name, parts in PACKAGES.items()))


@pytest.fixture
def venv(original, public_path):
    return original.copy(public_path / "venv")


def require(venv, owner, *lines):
    """Adds requirements as if the wheel had had them: its METADATA loses its hash."""
    info = venv.site / f"{owner}-1.0.dist-info"
    with open(info / "METADATA", "a") as metadata:
        metadata.writelines(f"Requires-Dist: {line}\n" for line in lines)
    rows = (info / "RECORD").read_text().splitlines()
    (info / "RECORD").write_text("".join(f"{row}\n" for row in rows if "/METADATA," not in row))


def check(cswbuild, venv, *arguments, **options):
    return cswbuild("check", "--venv", venv, "--json", *arguments, **options)


def summary(result):
    return [(each["level"], each["code"], each["package"]) for each in result.findings()]


@pytest.fixture
def predicted(cswbuild, registry, repository, podman):
    """Shows that `code` alone stops a build, and returns its finding and what `import module` says in spite of it."""

    def show(code, venv, module, *arguments, program=cswbuild):
        assert check(program, venv, *arguments, status=3).findings(code, "error")
        registry.take_requests()
        refused = program.build(venv, "--registry", repository, *arguments, status=3)
        assert [each["code"] for each in refused.findings(level="error")] == [code, "checks-failed"]
        assert "checks-failed" not in refused.stderr
        assert refused.stderr.splitlines()[-2] == "failed: the checks found 1 error, so nothing was published"
        assert not [request for request in registry.take_requests() if request.sends_blob]
        assert not registry.has_manifest(repository)

        allowed = program.build(venv, "--registry", repository, *arguments, "--allow", code)
        [finding] = allowed.findings(code, "warning")
        return finding, podman.run(allowed.image, "python", "-c", f"import {module}", status=1).stderr

    return show


def test_check_gives_a_verdict_and_writes_only_the_cache(cswbuild, venv, dead_host):
    before = venv.snapshot(), sorted(cswbuild.home.rglob("*"))
    assert cswbuild("check", "--venv", venv).stdout.startswith("passed: 5 packages, no errors, no warnings\n")
    cswbuild("check", "--venv", venv, "--registry", f"{dead_host}/unused", "--output", "oci:layout")
    assert (venv.snapshot(), sorted(cswbuild.home.rglob("*"))) == before
    allowed = cswbuild("check", "--venv", venv, "--exclude", "lib", "--allow", "unmet-requirement")
    assert allowed.stdout.startswith("passed: 4 packages, 1 error allowed, no other warnings\n")


def test_check_reports_edits_and_asks_the_index_anew(cswbuild, venv, index, tmp_path):
    index.publish(make_wheel(tmp_path, "app"))
    venv.edit("app.py", "import lib", "import lib  # edited")
    for _ in range(2):
        index.requests.clear()
        app = check(cswbuild, venv, index=index.url).packages["app"]
        assert (app["origin"], app["modified"]) == ("index", ["app.py"])
        assert "/simple/app/" in index.requests


def test_check_makes_the_plan(cswbuild, venv):
    assert "leaves none" in cswbuild("check", "--venv", venv, "--max-layers", "1", status=2).error


def test_wrong_codes_and_names(cswbuild, venv):
    assert "`missing-module`?" in cswbuild("check", "--venv", venv, "--allow", "mising-module", status=2).stderr
    assert "`file-changed`" in cswbuild("--venv", venv, "--allow", "file-changed", status=2).error
    assert "`lib==1`" in cswbuild("--venv", venv, "--exclude", "lib==1", status=2).error
    [unknown] = check(cswbuild, venv, "--exclude", "boster").findings()
    assert (unknown["code"], unknown["hint"]) == ("unknown-exclusion", "did you mean `booster`?")
    assert check(cswbuild, venv, "--exclude", "lib", "--allow", "missing-module", status=3).findings(
        "unmet-requirement"
    )


def test_an_exclusion_leaves_no_trace_but_shared_files(cswbuild, venv, index, podman, repository):
    (venv.site / "spare.py").write_text("edited = True\n")
    (venv.site / "spare_data/empty").mkdir()
    built = cswbuild.build(venv, "--registry", repository, "--exclude", "Spare", index=index.url)
    assert summary(built) == [("note", "excluded", "spare")]
    assert list(built.packages) == ["app", "booster", "core", "lib"]
    assert "/simple/lib/" in index.requests
    assert not [path for path in index.requests if "spare" in path]
    code = "import app, shared, pathlib; print(list(pathlib.Path('/opt/cswbuild').rglob('spare*')))"
    assert podman.python(built.image, code) == "[]"


def test_an_exclusion_that_a_chain_of_extras_needs(predicted, cswbuild, venv):
    finding, failure = predicted("unmet-requirement", venv, "app", "--exclude", "core")
    assert finding["package"] == "booster"
    assert "`core>=1` for its extra `deep`" in finding["message"]
    assert "No module named 'core'" in failure
    [note] = check(cswbuild, venv, "--exclude", "core", status=3).findings("excluded")
    assert "needed by `booster`" in note["message"]


def test_the_copy_in_the_base_counts(cswbuild, venv, tmp_path, podman, repository):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for path, text in {
            "core.py": "",
            "core-1.5.dist-info/METADATA": "Name: core\nVersion: 1.5\nRequires-Dist: spare\n",
            "lib-0.9.dist-info/METADATA": "Name: lib\nVersion: 0.9\n",
        }.items():
            member = tarfile.TarInfo(f"usr/lib/python3/dist-packages/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    base = write_layout(tmp_path / "base", [(RIG_CACHE / "debian.tar").read_bytes(), layer.getvalue()])

    built = cswbuild.build(venv, "--base", base, "--registry", repository, "--exclude", "core")
    assert podman.python(built.image, "import app, core; print(core.__file__)").startswith("/usr/lib/")
    [old] = check(cswbuild, venv, "--base", base, "--exclude", "lib", status=3).findings("unmet-requirement")
    assert "the base has 0.9" in old["message"]
    both = check(cswbuild, venv, "--base", base, "--exclude", "core", "--exclude", "spare", status=3)
    assert [each["package"] for each in both.findings("unmet-requirement")] == ["core"]


def test_system_site_packages(predicted, cswbuild, venv):
    outside = cswbuild.home / ".local" / venv.site.relative_to(venv.path)
    outside.mkdir(parents=True)
    for name in ("core", "core-1.0.dist-info"):
        shutil.move(venv.site / name, outside)
    assert summary(check(cswbuild, venv)) == [("warning", "broken-requirement", "booster")]

    config = venv.path / "pyvenv.cfg"
    config.write_text(config.read_text().replace("packages = false", "packages = true"))
    run(venv.python, "-c", "import app", env={"HOME": cswbuild.home})
    finding, failure = predicted("unmet-requirement", venv, "app")
    assert "user's site folder" in finding["message"]
    assert "No module named 'core'" in failure
    assert check(cswbuild, venv, status=3).findings("system-site-packages", "warning")


def test_a_malformed_requirement_is_no_error_and_keeps_its_password(cswbuild, venv):
    require(venv, "spare", "two words @ https://user:secret@example.com/a.whl")
    result = check(cswbuild, venv)
    assert summary(result) == [("warning", "invalid-requirement", "spare")]
    assert "secret" not in result.stdout + result.stderr


def test_a_missing_module(predicted, cswbuild, venv):
    (venv.site / "core/tests/test_it.py").unlink()
    assert summary(check(cswbuild, venv)) == [("warning", "missing-files", "core")]
    (venv.site / "core/part.py").unlink()
    finding, failure = predicted("missing-module", venv, "core")
    assert "`core/part.py`" in finding["message"]
    assert "cannot import name 'part'" in failure


def test_an_unreadable_file(predicted, venv, public_path):
    user = Cswbuild(public_path / "home").unprivileged()
    (venv.site / "core/part.py").chmod(0)
    (venv.path / "bin/spare").chmod(0)
    (venv.path / "pip.conf").touch(mode=0)
    finding, failure = predicted("unreadable-file", venv, "core", "--exclude", "spare", program=user)
    assert finding["package"] == "core"
    assert "core/part.py" in finding["message"]
    assert "cannot import name 'part'" in failure


def test_a_link_to_what_the_image_lacks(predicted, cswbuild, venv):
    (venv.site / "alias.py").symlink_to("spare.py")
    (venv.site / "core_alias").symlink_to("core")
    (venv.site / "nowhere").symlink_to("gone")
    assert summary(check(cswbuild, venv)) == [("warning", "dangling-link", "")]
    run(venv.python, "-c", "import alias")
    finding, failure = predicted("missing-link-target", venv, "alias", "--exclude", "spare")
    assert "alias.py" in finding["message"]
    assert "No module named 'alias'" in failure


@pytest.mark.parametrize("change", ["same size", "deleted"])
def test_a_file_that_changes_during_the_build(cold_cswbuild, venv, debian_layout, registry, repository, change):
    file = venv.site / "app.py"
    action = file.unlink if change == "deleted" else lambda: venv.edit("app.py", "lib", "sys")
    actions = [action]

    def rule(request):
        # The base's one layer is asked for after the scan, and before anything is packed.
        while "/blobs/" in request.path and actions:
            actions.pop()()

    with proxying(registry, rule) as proxy:
        target = repository.replace(registry.host, proxy.host)
        result = cold_cswbuild.build(venv, "--base", debian_layout, "--registry", target, status=1)
    [error] = result.findings(level="error")
    assert error["code"] == "file-changed"
    assert str(file) in error["message"]
    assert not registry.has_manifest(repository)


def test_an_empty_venv_does_not_pass(cswbuild, tmp_path):
    venv = Venv.make(tmp_path / "empty")
    assert cswbuild("check", "--venv", venv).stdout.startswith("inconclusive: the venv is empty; ")
    shutil.unpack_archive(make_wheel(tmp_path, "pip"), venv.site, "zip")
    assert "passed" not in cswbuild("check", "--venv", venv).stdout
