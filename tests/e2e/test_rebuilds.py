"""Work follows the change: counted in opened files and in the registry's own log."""

import os
from functools import partial

import pytest

from rig.images import copy_image
from rig.registry import Registry
from rig.wheels import make_wheel


@pytest.fixture
def build(cswbuild, venv, debian_base, repository):
    return partial(cswbuild.build, venv, "--base", debian_base, "--registry", repository)


def package_files(opened, venv):
    inside = {path.relative_to(venv.site) for path in opened if path.is_relative_to(venv.site)}
    return {str(path) for path in inside}


@pytest.mark.parametrize("base", ["host", "debian_base"])
def test_a_second_build_opens_no_package_file_and_moves_no_blob(request, base, cswbuild, venv, registry, repository):
    arguments = ["--registry", repository, "--base", base if base == "host" else request.getfixturevalue(base)]
    first, opened = cswbuild.traced_build(venv, *arguments)
    assert "word_table/table.bin" in package_files(opened, venv)
    assert any(request.sends_blob for request in registry.take_requests())

    second, opened = cswbuild.traced_build(venv, *arguments)
    assert package_files(opened, venv) == set()
    requests = registry.take_requests()
    assert not [request for request in requests if request.sends_blob]
    fetched = {request.path.rpartition("/")[2] for request in requests if request.fetches_blob}
    assert not fetched & {layer["digest"] for layer in second.report["layers"]}
    assert second.image == first.image
    assert second.report["uploaded_bytes"] == 0
    assert second.layers("present") == second.report["layers"]


def test_one_edit_sends_one_layer(build, cswbuild, venv, registry, debian_base, repository):
    build()
    venv.edit("greeter/__init__.py", "hello", "hi")
    assert [layer["packages"] for layer in build().layers("uploaded")] == [["greeter"], ["greeter"]]  # It moves.
    venv.edit("greeter/__init__.py", "hi", "howdy")
    registry.take_requests()
    result, opened = cswbuild.traced_build(venv, "--base", debian_base, "--registry", repository)

    [layer] = result.layers("uploaded")
    assert "greeter" in layer["packages"]
    assert "word-table" not in layer["packages"]
    assert "word_table/table.bin" not in package_files(opened, venv)
    finished_uploads = [each for each in registry.take_requests() if each.sends_blob and each.status == 201]
    assert len(finished_uploads) == 2  # The layer and the config.


def test_verbose_names_the_file_that_a_layer_was_rebuilt_for(cold_cswbuild, venv, repository):
    def reasons():
        lines = cold_cswbuild.build(venv, "--registry", repository, "-v").stderr.splitlines()
        return {line.partition("): ")[2] for line in lines if line.startswith("rebuilt `")}

    assert not [reason for reason in reasons() if "changed" in reason]
    (venv.site / "greeter/__init__.py").chmod(0o755)
    assert f"changed or new: `{venv.site}/greeter/__init__.py`" in reasons()


def test_an_edit_that_keeps_size_and_mtime_is_noticed(build, venv):
    first = build()
    file = venv.site / "greeter/__init__.py"
    before = file.stat()
    venv.edit(file, "hello", "howdy")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = build()
    assert second.image != first.image
    assert second.packages["greeter"]["modified"] == ["greeter/__init__.py"]


def test_edits_are_still_reported_when_nothing_is_rebuilt(build, venv):
    venv.edit("greeter/__init__.py", "hello", "howdy")
    build()
    assert build().packages["greeter"]["modified"] == ["greeter/__init__.py"]


def test_touching_a_file_sends_nothing(build, venv):
    first = build()
    (venv.site / "word_table/table.bin").touch()
    second = build()
    assert (second.image, second.report["uploaded_bytes"]) == (first.image, 0)


def test_adding_a_small_package_sends_one_layer(build, venv, tmp_path):
    build()
    venv.install(make_wheel(tmp_path, "newcomer"))
    [layer] = build().layers("uploaded")
    assert "newcomer" in layer["packages"]


def test_the_digest_is_the_same_without_cache_or_threads(build):
    assert build("--no-cache", "--jobs", "1").image == build("--jobs", "4").image


def test_blobs_are_asked_for_then_sent_and_the_manifest_is_last(build, registry):
    registry.take_requests()
    result = build()
    requests = registry.take_requests()
    first_manifest = [request.puts_manifest for request in requests].index(True)
    assert not [request for request in requests[first_manifest:] if request.sends_blob]
    asked = {request.path.rpartition("/")[2] for request in requests[:first_manifest] if request.method == "HEAD"}
    assert asked >= {layer["digest"] for layer in result.layers("uploaded")} != set()


def test_the_base_is_mounted_from_its_repository(build):
    result = build()
    assert result.report["layers"][0]["action"] == "mounted"
    assert result.report["uploaded_bytes"] < result.report["layers"][0]["size"]


def test_a_base_from_another_registry_is_downloaded_no_more_once_the_target_has_it(
    cswbuild, venv, debian_layout, repository, tmp_path
):
    with Registry(tmp_path / "upstream") as upstream:
        base = f"{upstream.new_repository()}:12"
        copy_image(debian_layout, base)
        layer = cswbuild.build(venv, "--base", base, "--registry", repository).report["layers"][0]
        assert layer["action"] == "uploaded"
        venv.edit("greeter/__init__.py", "hello", "howdy")
        upstream.take_requests()
        cswbuild.build(venv, "--base", base, "--registry", repository)
        requests = upstream.take_requests()
    assert requests
    assert not [request for request in requests if request.fetches_blob and layer["digest"] in request.path]


def test_the_number_of_cores_does_not_change_a_layer_of_many_blocks(cswbuild, venv, debian_base):
    (venv.site / "table.txt").write_text("".join(f"{n * n % 9973}\n" for n in range(1_000_000)))
    digests = {cswbuild.build(venv, "--base", debian_base, "--no-cache", "-j", n).report["digest"] for n in (1, 5)}
    assert len(digests) == 1
