"""`inspect` and `diff` answer from an image's manifest and config."""

import json
import os
import shutil

import pytest

from rig.bases import derive_base
from rig.commands import run
from rig.images import read_image, with_transport
from rig.wheels import make_wheel


@pytest.fixture
def build(cswbuild, venv, debian_base, repository):
    return lambda *arguments: cswbuild.build(venv, "--base", debian_base, "--registry", repository, *arguments)


def changes(result):
    return [(each["kind"], each["package"], each["file"]) for each in result.report["changes"]]


def test_inspect_tells_what_the_build_did(cswbuild, venv, build, debian_base):
    venv.edit("greeter/__init__.py", "hello", "howdy")
    built = build()
    seen = cswbuild("inspect", built.image, "--json")

    def facts(result):
        packages = {name: (each["version"], each["modified"]) for name, each in result.packages.items()}
        layers = [(each["digest"], each["size"], each["name"], each["packages"]) for each in result.report["layers"]]
        return result.report["digest"], packages, layers

    assert facts(seen) == facts(built)
    assert "`greeter/__init__.py`" in cswbuild("inspect", built.image).stdout
    base_digest = cswbuild("inspect", debian_base, "--json").report["digest"]
    annotations = read_image(built.image).manifest["annotations"]
    assert annotations == seen.report["annotations"]
    assert annotations["org.opencontainers.image.base.digest"] == seen.report["base"] == base_digest
    assert annotations["org.opencontainers.image.created"] == "2000-01-01T00:00:00Z"


def test_diff_names_the_edited_file_and_pulls_no_layer(cswbuild, venv, build, registry, debian_base):
    first = build()
    venv.edit("greeter/__init__.py", "hello", "howdy")
    foreseen = cswbuild("diff", first.image, venv, "--base", debian_base, "--json")
    second = build()
    registry.take_requests()
    found = cswbuild("diff", first.image, second.image, "--json")
    asked = str(registry.take_requests())
    assert "blobs" in asked
    assert not [layer for layer in second.report["layers"] if layer["digest"] in asked]
    assert changes(found) == changes(foreseen) == [("edited", "greeter", "greeter/__init__.py")]
    assert found.report["push_bytes"] == foreseen.report["push_bytes"] == second.report["uploaded_bytes"]

    venv.edit("greeter/__init__.py", "howdy", "hullo")
    assert changes(cswbuild("diff", second.image, build().image, "--json")) == changes(found)
    assert changes(cswbuild("diff", second.image, first.image, "--json"))[0][0] == "restored"
    without = build("--exclude", "greeter", "--allow", "unmet-requirement").image
    assert changes(cswbuild("diff", first.image, without, "--json")) == [("removed", "greeter", "")]
    assert changes(cswbuild("diff", without, first.image, "--json")) == [("added", "greeter", "")]
    assert cswbuild("diff", first.image, first.image).stdout == "they are the same image\n"


def test_diff_tells_versions_and_builds_apart(cswbuild, venv, build_either, tmp_path):
    first = build_either()
    venv.install(make_wheel(tmp_path, "greeter", "1.10"))
    (venv.site / "word_table/table.bin").unlink()
    found = cswbuild("diff", first, build_either(), "--json")
    assert changes(found) == [("upgraded", "greeter", ""), ("changed", "word-table", "")]
    assert "1.0 to 1.10" in cswbuild("diff", first, venv).stdout


def test_an_edit_does_not_hide_a_deleted_file(cswbuild, venv, build_either):
    first = build_either()
    (venv.site / "word_table/table.bin").unlink()
    venv.edit("word_table/__init__.py", "", "ROWS = 0")
    found = cswbuild("diff", first, build_either(), "--json")
    assert changes(found) == [("edited", "word-table", "word_table/__init__.py"), ("changed", "word-table", "")]


def test_inspect_gives_each_edit_a_line(cswbuild, venv, build_either):
    for name in ("__init__.py", "table.bin"):
        (venv.site / "word_table" / name).write_text("0")
    shown = cswbuild("inspect", build_either()).stdout
    assert shown.index("word_table/") < shown.index("greeter")
    rows = [line.split() for line in shown.splitlines() if "word_table/" in line]
    assert (rows[0][0], rows[0][-1]) == ("word-table", "`word_table/__init__.py`")
    assert rows[1:] == [["`word_table/table.bin`"]]


def test_diff_compares_a_venv_that_no_longer_builds(cswbuild, venv, build_either, debian_base):
    first = build_either()
    (venv.site / "greeter/__init__.py").unlink()
    cswbuild.build(venv, "--base", debian_base, status=3)
    found = cswbuild("diff", first, venv, "--base", debian_base, "--json")
    assert changes(found) == [("changed", "greeter", "")]
    assert "would stop a build" in found.findings("missing-module", "warning")[0]["message"]


def test_diff_names_the_files_of_an_editable_and_unowned_ones(cswbuild, venv, build_either, registry, tmp_path):
    source = tmp_path / "app"
    (source / "app").mkdir(parents=True)
    odd = os.fsdecode(b"app/caf\xe9 100%.txt")
    for name in ("app/__init__.py", "app/old.py", odd):
        (source / name).write_text("")
    url = json.dumps({"url": source.as_uri(), "dir_info": {"editable": True}})
    files = {"app.pth": str(source), "app-1.0.dist-info/direct_url.json": url}
    shutil.unpack_archive(make_wheel(tmp_path, "app", files=files), venv.site, "zip")
    first = build_either()
    assert "editable" in cswbuild("inspect", first).stdout

    (source / "app/__init__.py").write_text("RATE = 2")
    (source / "app/old.py").rename(source / "app/new.py")
    (venv.site / "extra.py").write_text("")
    second = build_either()
    registry.take_requests()
    expected = [
        ("edited", "app", "app/__init__.py"),
        ("file-added", "app", "app/new.py"),
        ("file-removed", "app", "app/old.py"),
        ("file-added", "(unowned)", str((venv.site / "extra.py").relative_to(venv))),
    ]
    assert changes(cswbuild("diff", first, second, "--json")) == expected
    configs = 0 if first.startswith("dir:") else 2
    assert len([request for request in registry.take_requests() if request.fetches_blob]) == configs


def test_diff_says_when_a_venv_was_given_another_base(cswbuild, venv, build):
    built = build()
    result = cswbuild("diff", built.image, venv, "--json")
    assert changes(result) == [("changed", "(base)", "")]
    assert "--base" in result.findings("other-base")[0]["hint"]


@pytest.mark.parametrize("store", ["oci", "oci-archive", "docker-archive"])
def test_inspect_reads_any_store(cswbuild, venv, debian_base, tmp_path, store):
    built = cswbuild.build(venv, "--base", debian_base, "--output", f"{store}:{tmp_path}/image")
    seen = cswbuild("inspect", f"{store}:{tmp_path}/image", "--json")
    assert (seen.report["digest"], seen.packages.keys()) == (built.report["digest"], built.packages.keys())
    assert seen.packages["word-table"]["size"] > 100_000


def test_an_image_from_elsewhere(cswbuild, debian_base, build):
    seen = cswbuild("inspect", debian_base, "--json")
    assert (len(seen.report["layers"]), len(seen.findings("foreign-image"))) == (1, 1)
    assert "did not make" in cswbuild("sbom", debian_base, status=2).error
    built = build()
    found = cswbuild("diff", debian_base, built.image, "--json")
    assert (found.report["changes"], len(found.report["new_layers"])) == ([], len(built.report["layers"]) - 1)


def test_an_image_that_another_tool_added_to(cswbuild, venv, debian_base, tmp_path):
    built = cswbuild.build(venv, "--base", debian_base, "--output", f"oci:{tmp_path}/ours")
    derived = derive_base(tmp_path / "theirs", built.image, {"etc/motd": b"hello"})
    for command in ("inspect", "sbom"):
        assert len(cswbuild(command, derived, "--json").findings("derived-image", "warning")) == 1
    assert cswbuild("diff", built.image, derived).stdout.startswith("a push would send")


def test_diff_says_what_an_older_image_cannot_tell(cswbuild, venv, debian_base, tmp_path):
    arguments = [venv, "--base", debian_base, "--output", f"oci:{tmp_path}/ours"]
    first = cswbuild.build(*arguments)
    [label] = read_image(first.image).config["config"]["Labels"].values()
    inventory = json.loads(label)
    del inventory["unowned"]
    for package in inventory["packages"].values():
        del package["hash"], package["files"], package["size"]
    older = derive_base(
        tmp_path / "older", first.image, config={"Labels": {"cswbuild.inventory.v1": json.dumps(inventory)}}
    )
    assert cswbuild("diff", older, first.image, "--json").report["findings"] == []

    (venv.site / "word_table/table.bin").unlink()
    found = cswbuild("diff", older, cswbuild.build(*arguments).image)
    assert found.stdout.startswith("a push would send")
    assert "older-image" in found.stderr


def test_inspect_says_when_the_digest_is_not_the_original(cswbuild, debian_base, tmp_path):
    archive = f"docker-archive:{tmp_path}/saved.tar"
    run("skopeo", "copy", "--src-tls-verify=false", with_transport(debian_base), archive)
    assert len(cswbuild("inspect", archive, "--json").findings("digest-changed")) == 1


def test_a_folder_of_the_wrong_kind(cswbuild, venv):
    for command in ("inspect", "sbom"):
        assert "is a venv, not an image" in cswbuild(command, venv, status=2).stderr
    refused = cswbuild("diff", venv, venv.site, status=2)
    assert "neither an image nor a venv" in refused.stderr
    assert "reading" not in refused.stderr


@pytest.mark.parametrize(
    ("operand", "advice"),
    [("sif:worker.sif", "SIF"), ("dir:snapshot", "dir:"), ("./missing", "does not exist"), (".", "oci:")],
)
def test_an_operand_that_is_no_image(cswbuild, operand, advice):
    assert advice in cswbuild("inspect", operand, status=2).stderr
