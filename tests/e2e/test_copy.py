"""`cswbuild copy` and the archives, with skopeo and podman as independent readers and writers."""

import gzip
import io
import json
import random
import tarfile

import pytest

from rig.commands import run
from rig.images import OCI, copy_image, digest_of, read_image, with_transport, write_layout
from rig.registry import PASSWORD, USER

KINDS = ["oci-archive", "docker-archive"]
LOGIN = {"CSWBUILD_USERNAME": USER, "CSWBUILD_PASSWORD": PASSWORD}


def tar_of(files):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return output.getvalue()


def members_of(path):
    with tarfile.open(path) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def small_image(folder, *seeds):
    return write_layout(folder, [tar_of({f"file-{n}": random.Random(n).randbytes(20_000)}) for n in seeds], tag="v1")


def digest_at(image):
    return digest_of(run("skopeo", "inspect", "--raw", "--tls-verify=false", with_transport(image), text=False))


def diff_ids(image, folder):
    """As skopeo finds them, which checks every layer on the way."""
    run("skopeo", "copy", "--quiet", "--src-tls-verify=false", with_transport(image), f"oci:{folder}:read")
    return read_image(f"oci:{folder}:read").config["rootfs"]["diff_ids"]


def codes(result):
    return [finding["code"] for finding in result.findings()]


@pytest.fixture
def image(tmp_path):
    return small_image(tmp_path / "image", 1, 2, 3)


@pytest.fixture
def copy(cswbuild):
    return lambda *arguments, **options: cswbuild("copy", "--json", *arguments, **options)


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def two_platforms(tmp_path):
    folder = tmp_path / "platforms"
    entries = []
    for architecture, seed in ("arm64", 2), ("amd64", 3):
        copy_image(small_image(tmp_path / architecture, 1, seed), f"oci:{folder}:{architecture}")
        entry = json.loads((folder / "index.json").read_text())["manifests"][-1]
        entries.append(entry | {"annotations": {}, "platform": {"os": "linux", "architecture": architecture}})
    index = json.dumps({"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": entries}).encode()
    (folder / "blobs" / digest_of(index).replace(":", "/")).write_bytes(index)
    entry = {"mediaType": f"{OCI}.index.v1+json", "digest": digest_of(index), "size": len(index)}
    entry["annotations"] = {"org.opencontainers.image.ref.name": "v1"}
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    return f"oci:{folder}:v1"


@pytest.mark.parametrize("source", ["image", "two_platforms"])
def test_digest_and_tag_survive_a_trip_through_every_store(request, source, copy, out, registry, repository):
    name = request.getfixturevalue(source)
    digest = digest_at(name)
    for stop in f"oci-archive:{out}/a.tar", f"docker-archive:{out}/b.tar", f"oci:{out}/layout", repository:
        assert copy(name, stop).report["digest"] == digest
        name = stop
    assert registry.tags(repository) == [f"csw-{digest[7:23]}", "v1"]
    back = copy(f"{repository}:v1", f"oci-archive:{out}/back.tar")
    assert digest_at(back.image) == digest_at(f"{repository}:v1") == digest
    assert len(back.layers("uploaded")) == 3
    copy_image(back.image, f"oci:{out}/checked:v1", "--all")
    assert (out / "back.tar").read_bytes() == (out / "a.tar").read_bytes()


def test_only_missing_blobs_are_sent_and_the_manifest_last(copy, image, tmp_path, registry, repository):
    copy(small_image(tmp_path / "older", 1, 2), repository)
    registry.take_requests()
    result = copy(image, f"{repository}:new", "--tag", "extra")
    requests = registry.take_requests()
    assert sum(each.sends_blob for each in requests) == 2  # A layer and the config.
    assert requests[-1].puts_manifest
    assert [layer["action"] for layer in result.report["layers"]] == ["present", "present", "uploaded"]
    assert result.report["uploaded_bytes"] == result.report["layers"][2]["size"]
    assert result.image == f"{repository}@{digest_at(f'{repository}:extra')}"

    copy(image, f"{repository}:new")
    assert {each.method for each in registry.take_requests()} <= {"GET", "HEAD"}


def test_blobs_are_mounted_within_a_registry(copy, image, registry, repository):
    source = copy(image, repository).image
    registry.take_requests()
    assert len(copy(source, registry.new_repository()).layers("mounted")) == 3
    assert not [each for each in registry.take_requests() if each.sends_blob or each.fetches_blob]


def test_the_login_goes_to_the_destination_alone(copy, image, basic_registry, repository):
    private = copy(image, basic_registry.new_repository(), env=LOGIN).image
    copy(private, basic_registry.new_repository(), env=LOGIN)
    assert codes(copy(private, repository, env=LOGIN, status=1)) == ["unauthorized"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_fetches_each_blob_once_and_is_then_left_alone(kind, copy, image, out, registry, repository):
    source = copy(image, repository).image
    states = []
    for fetches in 4, 0:
        registry.take_requests()
        copy(source, f"{kind}:{out}/a.tar")
        assert sum(each.fetches_blob for each in registry.take_requests()) == fetches
        states.append(((out / "a.tar").stat().st_ino, (out / "a.tar").stat().st_mtime_ns))
    assert states[0] == states[1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_replaced_archive_equals_a_fresh_one(kind, copy, image, out, tmp_path):
    copy(small_image(tmp_path / "older", 2, 9), f"{kind}:{out}/a.tar")
    assert len(copy(image, f"{kind}:{out}/a.tar").layers("present")) == 1
    (out / "b.tar").touch()
    copy(image, f"{kind}:{out}/b.tar")
    assert (out / "a.tar").read_bytes() == (out / "b.tar").read_bytes()


@pytest.mark.parametrize("name", ["oci-archive:{}", "docker-archive:{}", "docker-archive:{}:site.example:5000/a/b:2"])
def test_skopeo_and_podman_take_the_result_line(name, cswbuild, image, out, podman):
    [line] = cswbuild("copy", image, name.format(out / "a.tar")).stdout.splitlines()
    original = read_image(image)
    assert diff_ids(line, out / "read") == original.config["rootfs"]["diff_ids"]
    assert f"sha256:{podman.pull(line)}" == original.manifest["config"]["digest"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("writer", ["skopeo", "podman"])
def test_archives_of_other_tools_are_read(writer, kind, copy, tmp_path, out, podman, registry, repository):
    image = small_image(tmp_path / "repeats", 1, 2, 1)
    if writer == "skopeo":
        run("skopeo", "copy", "--quiet", image, f"{kind}:{out}/a.tar:worker:7")
    else:
        run(*podman.command, "tag", podman.pull(image), "worker:7")
        run(*podman.command, "save", "--quiet", "--format", kind, "--output", out / "a.tar", "worker:7")
    result = copy(f"{kind}:{out}/a.tar", repository)
    assert codes(result) == (["digest-changed"] if kind == "docker-archive" else [])
    assert "7" in registry.tags(repository)
    assert diff_ids(result.image, out / "read") == read_image(image).config["rootfs"]["diff_ids"]
    assert copy(f"{kind}:{out}/a.tar:worker:7", repository).image == result.image
    assert "there is no image" in copy(f"{kind}:{out}/a.tar:worker:8", repository, status=2).error


def test_layers_of_an_old_docker_archive_may_be_links(copy, image, out):
    run("skopeo", "copy", "--quiet", image, f"docker-archive:{out}/a.tar")
    with tarfile.open(out / "a.tar") as tar:
        links = {member.linkname.removeprefix("../"): member.name for member in tar if member.issym()}
    [entry] = json.loads(members_of(out / "a.tar")["manifest.json"])
    entry["Layers"] = [links[layer] for layer in entry["Layers"]]
    (out / "manifest.json").write_text(json.dumps([entry]))
    run("tar", "--append", "--file", out / "a.tar", "--directory", out, "./manifest.json")
    result = copy(f"docker-archive:{out}/a.tar", f"oci:{out}/layout")
    assert [layer["digest"] for layer in result.report["layers"]] == read_image(image).config["rootfs"]["diff_ids"]


def test_a_docker_archive_with_part_of_an_index_gives_the_image_that_it_has(copy, two_platforms, out, tmp_path):
    copy(two_platforms, f"docker-archive:{out}/a.tar")
    members = members_of(out / "a.tar")
    del members["blobs/" + digest_at(f"oci:{tmp_path}/arm64:v1").replace(":", "/")]
    (out / "a.tar").write_bytes(tar_of(members))
    result = copy(f"docker-archive:{out}/a.tar", f"oci:{out}/layout")
    assert (result.report["digest"], codes(result)) == (digest_at(f"oci:{tmp_path}/amd64:v1"), [])
    assert "does not hold it" in copy(f"oci-archive:{out}/a.tar", f"oci:{out}/layout", status=2).error


def test_a_docker_manifest_keeps_its_digest_and_says_what_that_costs(copy, image, out, repository):
    source = f"{repository}:v1"
    run("skopeo", "copy", "--quiet", "--format=v2s2", "--dest-tls-verify=false", image, with_transport(source))
    expected = {"oci": "docker-manifest", "oci-archive": "docker-manifest", "docker-archive": "digest-not-portable"}
    for kind, code in expected.items():
        result = copy(source, f"{kind}:{out}/{kind}")
        assert codes(result) == [code]
        assert copy(result.image, f"{repository}:back").report["digest"] == digest_at(source)


def test_an_archive_is_a_base_and_an_output(cswbuild, copy, sample_venv, debian_layout, out, podman):
    base = copy(debian_layout, f"oci-archive:{out}/base.tar").image
    options = ["--base", base, "--output", f"docker-archive:{out}/worker.tar"]
    result = cswbuild.build(sample_venv, *options)
    assert podman.python(result.image, "import os; print(os.environ['FROM_BASE'])") == "kept"
    inode = (out / "worker.tar").stat().st_ino
    assert cswbuild.build(sample_venv, *options).report["uploaded_bytes"] == 0
    assert (out / "worker.tar").stat().st_ino == inode
    assert sorted(path.name for path in out.iterdir()) == ["base.tar", "worker.tar"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: whole[:10_000], "cut short"),
        (lambda whole: whole[:1100], "cut short"),
        (lambda whole: whole[:1024], "has no `"),
        (gzip.compress, "compressed with gzip"),
        (lambda _: b"<html>Please log in</html>" * 99, "not a tar archive"),
        (lambda _: tar_of({"thesis.tex": b"years of work"}), "has no `"),
        (lambda _: tar_of({"index.json": b"{", "manifest.json": b"{}"}), "`: "),
    ],
)
def test_a_bad_file_is_neither_read_nor_replaced(kind, spoil, cause, copy, image, out):
    file = out / "a.tar"
    copy(image, f"{kind}:{file}")
    content = spoil(file.read_bytes())
    file.write_bytes(content)
    for ends in (f"{kind}:{file}", f"oci:{out}/layout"), (image, f"{kind}:{file}"):
        error = copy(*ends, status=2).error
        assert str(file) in error
        assert cause in error
    assert (list(out.iterdir()), file.read_bytes()) == ([file], content)


def test_an_archive_of_several_images_needs_a_name_and_is_not_replaced(copy, image, out, tmp_path):
    copy_image(small_image(tmp_path / "other", 4), f"oci:{tmp_path}/image:v2")
    run("tar", "--create", "--file", out / "a.tar", "--directory", tmp_path / "image", ".")
    archive = f"oci-archive:{out}/a.tar"
    assert copy(f"{archive}:v1", f"oci:{out}/layout").report["digest"] == digest_at(image)
    assert "more than one image" in copy(archive, f"oci:{out}/layout", status=2).error
    assert "not replaced" in copy(image, archive, status=2).error


def test_a_damaged_blob_publishes_nothing(copy, image, out, registry, repository):
    copy(image, f"oci-archive:{out}/a.tar")
    content = bytearray((out / "a.tar").read_bytes())
    content[10_000] ^= 1
    (out / "a.tar").write_bytes(content)
    for destination in repository, f"docker-archive:{out}/b.tar":
        assert codes(copy(f"oci-archive:{out}/a.tar", destination, status=1)) == ["digest-mismatch"]
    assert not registry.has_manifest(repository)
    assert list(out.iterdir()) == [out / "a.tar"]


def test_random_damage_never_crashes_or_changes_the_image(copy, image, out):
    digest = copy(image, f"docker-archive:{out}/a.tar").report["digest"]
    whole = (out / "a.tar").read_bytes()
    chance = random.Random(4)
    for _ in range(30):
        content = bytearray(whole)
        content[-chance.randrange(1, 7000)] ^= 1 << chance.randrange(8)
        (out / "a.tar").write_bytes(content)
        result = copy(f"docker-archive:{out}/a.tar", f"oci:{out}/layout", status=None)
        assert "internal-error" not in codes(result)
        assert result.status in (1, 2) or result.report["digest"] == digest or "digest-changed" in codes(result)
