"""The cache heals, keeps to its size and to its user, and `cswbuild cache` removes no image unasked."""

import os
import random

import pytest

from rig.images import read_image


@pytest.fixture
def build(cold_cswbuild, venv, debian_base):
    return lambda *arguments, **options: cold_cswbuild.build(venv, "--base", debian_base, *arguments, **options)


def cached_files(cswbuild):
    return [file for file in cswbuild.cache.glob("*-v*/[!.]*") if file.is_file() and file.stat().st_size]


def test_damage_to_any_section_heals_with_a_warning(build, cold_cswbuild, registry):
    right = build().report["digest"]
    noise = random.Random(1)
    for section in ("blobs", "files", "layers", "bases"):  # A push leaves no blob.
        files = [file for file in cached_files(cold_cswbuild) if file.parent.name.startswith(section)]
        assert files, section
        for file in files:
            damaged = bytearray(file.read_bytes())
            damaged[noise.randrange(len(damaged))] ^= 1
            file.write_bytes(damaged)
        healed = build("--registry", registry.new_repository())
        assert healed.report["digest"] == right
        assert healed.findings("cache-damaged"), section
        read_image(healed.image)
    assert not build("--registry", registry.new_repository()).findings("cache-damaged")


def test_the_cache_is_private_and_keeps_to_its_size(build, cold_cswbuild, venv, repository):
    (venv.site / "noise.bin").write_bytes(os.urandom(2_000_000))
    first = build("--registry", repository, "--cache-size", "1MB")
    assert 0 < sum(file.stat().st_size for file in cached_files(cold_cswbuild)) <= 1_000_000
    assert cold_cswbuild.cache.stat().st_mode & 0o077 == 0
    second = build("--registry", repository, "--cache-size", "1MB")
    assert second.image == first.image
    assert "none rebuilt or sent" in second.stderr
    assert "`2 bananas` is not a size" in build("--cache-size", "2 bananas", status=2).error


def test_a_home_that_cannot_be_written_costs_one_warning(build, repository):
    assert build("--registry", repository, env={"XDG_CACHE_HOME": "/proc/none"}).findings("cache-unusable")


def test_prune_removes_an_image_only_when_asked(build, cold_cswbuild, venv):
    old = build()
    venv.edit("greeter/__init__.py", "hello", "howdy")
    new = build()
    bystander = cold_cswbuild.cache / "mine-v1/notes.txt"
    bystander.parent.mkdir()
    bystander.write_text("not the cache's")

    def tags(*arguments):
        return {image["tag"] for image in cold_cswbuild("cache", *arguments, "--json").report["layout"]["images"]}

    assert "blobs-v1" in cold_cswbuild("cache", "info").stdout
    assert tags("prune") == {old.report["tag"], new.report["tag"]}
    assert cached_files(cold_cswbuild) == [bystander]
    read_image(old.image)

    assert "no image `absent`" in cold_cswbuild("cache", "prune", "absent", status=2).error
    assert tags("prune", old.report["tag"]) == {new.report["tag"]}
    read_image(new.image)
    assert tags("prune", "--all-images") == set()
    assert cold_cswbuild("cache", "info", "--json").report["layout"]["size"] == 0
    assert build().image == new.image
