"""Listing, pruning and `--cache-from` in places with many images, with other tools' entries, or with losses."""

import json
import shutil
import stat
import urllib.request
from pathlib import Path

import pytest

from rig.history import age_history, listed, names, path_without_slurm, printing_podman, prune
from rig.images import OCI, digest_of, read_image
from rig.product import Cswbuild
from rig.registry import Registry
from rig.released import tiny_base

COUNT = 60
ANY_AGE = ("--older-than", "0")


@pytest.fixture
def cswbuild(cold_cswbuild, tmp_path):
    cold_cswbuild.env |= {"CSWBUILD_BASE": tiny_base(tmp_path / "base"), "CSWBUILD_EXCLUDE": "doubler"}
    cold_cswbuild.env["PATH"] = path_without_slurm(cold_cswbuild.home / "bin")
    return cold_cswbuild


def variants_of(manifest, count):
    """The same layers under other digests, each with the tag that cswbuild would give it."""
    for number in range(count):
        text = json.dumps(manifest | {"annotations": manifest["annotations"] | {"number": str(number)}}).encode()
        yield "csw-" + digest_of(text)[7:23], text


def put_manifest(repository, tag, text, kind="manifest"):
    host, _, name = repository.partition("/")
    headers = {"Content-Type": f"{OCI}.{kind}.v1+json"}
    urllib.request.urlopen(
        urllib.request.Request(f"http://{host}/v2/{name}/manifests/{tag}", text, headers, method="PUT")
    ).close()


def manifest_reads(registry):
    return [each for each in registry.take_requests() if each.method == "GET" and "/manifests/" in each.path]


def test_a_manifest_is_read_once_and_a_prune_is_linear(cswbuild, venv, tmp_path):
    with Registry(tmp_path / "registry") as registry:
        cswbuild.config.write_text(f"registry: {registry.host}/{{user}}\n")
        built = cswbuild.build(venv)
        repository = built.image.partition("@")[0]
        for number, (tag, text) in enumerate(variants_of(read_image(built.image).manifest, COUNT)):
            for name in [tag, f"paper-{number}"][: 1 + (number % 10 == 0)]:
                put_manifest(repository, name, text)
        registry.take_requests()
        assert len(listed(cswbuild)) == len(manifest_reads(registry)) == COUNT + 1
        assert (len(listed(cswbuild)), manifest_reads(registry)) == (COUNT + 1, [])

        other = Cswbuild(tmp_path / "other")
        other.env |= {name: cswbuild.env[name] for name in ("CSWBUILD_BASE", "CSWBUILD_EXCLUDE")}
        venv.edit("greeter/__init__.py", "hello", "howdy")
        assert other.build(venv, "--registry", f"{registry.host}/other", "--cache-from", repository).layers("mounted")
        assert len(manifest_reads(registry)) < 12

        age_history(cswbuild, days=40)
        assert len(prune(cswbuild, "--older-than", "30")["removed"]) == COUNT * 9 // 10 + 1
        assert len(registry.take_requests()) < 5 * COUNT


def test_a_layouts_list_is_read_a_few_times_however_long_it_is(cswbuild, venv):
    built = cswbuild.build(venv)
    layout = Path(built.image.split(":")[1])
    index = json.loads((layout / "index.json").read_text())
    for tag, text in variants_of(read_image(built.image).manifest, COUNT):
        (layout / "blobs/sha256" / digest_of(text)[7:]).write_bytes(text)
        entry = {
            "digest": digest_of(text),
            "size": len(text),
            "annotations": {"org.opencontainers.image.ref.name": tag},
        }
        index["manifests"].append(index["manifests"][0] | entry)
    (layout / "index.json").write_text(json.dumps(index))
    log = cswbuild.home / "opened"
    under = ["/usr/bin/strace", "-f", "-qq", "-e", "trace=openat", "-o", log]
    assert len(prune(cswbuild, *ANY_AGE, under=under)["removed"]) == COUNT + 1
    assert log.read_text().count("index.json") < 10
    assert list(layout.glob("blobs/sha256/*")) == []


def test_a_buildkit_cache_is_left_alone(cswbuild, venv, registry, repository):
    built = cswbuild.build(venv, "--registry", repository)
    layers = read_image(built.image).manifest["layers"]
    index = {"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": layers}
    put_manifest(repository, "buildcache", json.dumps(index).encode(), "index")
    assert names(prune(cswbuild, *ANY_AGE)["removed"]) == [built.image]
    assert registry.all_tags(repository) == ["buildcache"]


def test_a_blob_that_the_registry_has_lost_is_sent_again(cswbuild, venv, tmp_path):
    with Registry(tmp_path / "registry") as registry:
        built = cswbuild.build(venv, "--registry", f"{registry.host}/worker")
        manifest = read_image(built.image).manifest
        for blob in (manifest["layers"][0], manifest["layers"][-1], manifest["config"]):
            shutil.rmtree(next(tmp_path.glob(f"registry/storage/*/*/v2/blobs/sha256/*/{blob['digest'][7:]}")))
            job = ["exec", "--runtime", printing_podman(cswbuild), "--image", built.image, "--", "true"]
            assert "cannot be pulled" in cswbuild(*job, status=1).error
            assert cswbuild.build(venv, "--registry", f"{registry.host}/worker").image == built.image
            read_image(built.image)


@pytest.mark.root
def test_a_full_disk_says_what_is_needed_and_a_prune_frees_it(cswbuild, venv, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = """PATH=/usr/bin; mount -t tmpfs -o size=100k none "$0" || exit
        "$@"; "$1" cache prune --json; ls "$0/cswbuild/images/blobs/sha256" | wc -l >&2"""
    under = ["/usr/bin/unshare", "--mount", "/bin/sh", "-c", script, disk]
    done = cswbuild("--venv", venv, under=under, env={"XDG_DATA_HOME": disk})
    assert "No space left on device; the image needs up to " in done.error
    assert done.stderr.endswith("\n0\n")


def test_a_snapshot_is_read_only_and_can_be_pruned(public_path, sample_venv):
    user = Cswbuild(public_path / "home")
    user.env["PATH"] = path_without_slurm(user.home / "bin")
    venv = sample_venv.copy(user.home / "venv")
    user.unprivileged()
    old = Path(user.build(venv, "-o", "dir:out", umask=0o022).report["snapshot"]["path"])
    venv.edit("greeter/__init__.py", "hello", "howdy")
    new = Path(user.build(venv, "-o", "dir:out", umask=0o022).report["snapshot"]["path"])
    modes = [path.lstat().st_mode for path in [new, *new.rglob("*")]]
    assert [mode for mode in modes if mode & 0o222 and not stat.S_ISLNK(mode)] == []
    assert names(prune(user, *ANY_AGE)["removed"]) == [f"dir:{old}"]
    assert list(new.parent.iterdir()) == [new]
