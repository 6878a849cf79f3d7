"""Work follows the change: on the workers, between users, and on the cache's disk."""

import random

import pytest

from rig.images import read_image
from rig.product import Cswbuild
from rig.registry import Registry
from rig.wheels import make_wheel


@pytest.fixture
def heavy(venv, tmp_path, debian_base, cswbuild, cold_cswbuild):
    for program in (cswbuild, cold_cswbuild):
        program.env["CSWBUILD_BASE"] = debian_base
    noise = random.Random(1).randbytes
    files = {"engine/__init__.py": "", "engine/a.py": "A = 1\n", "engine/libengine.so": noise(7_000_000)}
    venv.install(
        make_wheel(tmp_path, "engine", files=files),
        make_wheel(tmp_path, "atlas", files={"atlas/__init__.py": "", "atlas/map": noise(8_000_000)}),
    )
    return venv


def unpacked_again(before, after):
    """The names of the layers that a worker with the first image must unpack for the second."""
    old, new = ([layer["digest"] for layer in each.report["layers"]] for each in (before, after))
    same = next(n for n, digest in enumerate(new) if old[n : n + 1] != [digest])
    return [layer["name"] for layer in after.report["layers"][same:]]


def test_an_edit_leaves_the_binaries_and_the_next_all_packages(cswbuild, heavy, repository, podman):
    builds = [cswbuild.build(heavy, "--registry", repository)]
    for old, new in ("12", "23"):
        heavy.edit("engine/a.py", old, new)
        builds.append(cswbuild.build(heavy, "--registry", repository))
    assert not {"engine (binaries 1)", "atlas", "base"} & set(unpacked_again(*builds[:2]))
    assert unpacked_again(*builds[1:]) == ["edited files"]
    assert podman.python(builds[-1].image, "import engine.a; print(engine.a.A)") == "3"
    assert cswbuild.build(heavy, "--registry", repository, "--no-cache").image == builds[-1].image


def test_a_second_user_mounts_what_the_site_has(cswbuild, heavy, registry, repository, tmp_path, podman):
    seed = cswbuild.build(heavy, "--registry", repository)
    other, theirs = Cswbuild(tmp_path / "other"), heavy.copy(tmp_path / "theirs")
    other.env["CSWBUILD_BASE"] = cswbuild.env["CSWBUILD_BASE"]
    mounted = other.build(theirs, "--registry", registry.new_repository(), "--cache-from", repository, "-v")
    assert (mounted.report["digest"], len(mounted.layers("mounted"))) == (
        seed.report["digest"],
        len(seed.report["layers"]),
    )
    assert "rebuilt `" not in mounted.stderr

    with (theirs.site / "engine/libengine.so").open("r+b") as file:
        file.write(b"edited")
    edited = other.build(theirs, "--registry", registry.new_repository(), "--cache-from", repository)
    assert [layer["name"] for layer in edited.layers("uploaded")] == ["engine (binaries 1)"]
    assert (
        podman.python(edited.image, "import engine; print(open(engine.__path__[0] + '/libengine.so', 'rb').read(6))")
        == "b'edited'"
    )


def test_the_target_is_a_source_too_and_a_dead_one_only_a_warning(cswbuild, heavy, repository, dead_host):
    cswbuild.build(heavy, "--registry", repository)
    options = ["--registry", repository, "--cache-from", f"{dead_host}/none", "--retries", "0", "--no-cache", "-v"]
    again = cswbuild.build(heavy, *options)
    assert "rebuilt `" not in again.stderr
    assert dead_host in again.findings("cache-from-unusable")[0]["message"]


def test_a_mistyped_source_is_a_warning_and_an_empty_target_none(cswbuild, heavy, registry, repository):
    sources = ["--cache-from", repository, "--cache-from", f"{registry.host}/mistyped"]
    (warning,) = cswbuild.build(heavy, "--registry", repository, *sources).findings("cache-from-unusable")
    assert "mistyped" in warning["message"]


def test_a_layer_in_the_cache_is_mounted_all_the_same(cswbuild, cold_cswbuild, heavy, registry, repository):
    cswbuild.build(heavy, "--registry", repository)
    cold_cswbuild.build(heavy)
    built = cold_cswbuild.build(heavy, "--registry", registry.new_repository(), "--cache-from", repository)
    assert built.layers("uploaded") == []


def test_a_sources_word_counts_only_with_the_option(cswbuild, cold_cswbuild, heavy, registry, repository):
    cswbuild.build(heavy, "--registry", repository)
    own = ["--registry", registry.new_repository(), "-v"]
    assert "rebuilt `atlas`" not in cold_cswbuild.build(heavy, *own, "--cache-from", repository).stderr
    assert "rebuilt `atlas`" in cold_cswbuild.build(heavy, *own).stderr


def test_a_damaged_image_does_not_spoil_its_repository(cswbuild, heavy, tmp_path):
    with Registry(tmp_path / "site") as site:
        shared = f"{site.host}/shared"
        cswbuild.build(heavy, "--registry", shared)
        heavy.edit("engine/a.py", "1", "2")
        config = read_image(cswbuild.build(heavy, "--registry", shared).image).manifest["config"]["digest"]
        (data,) = (tmp_path / "site").glob(f"**/blobs/sha256/*/{config.partition(':')[2]}/data")
        data.unlink()
        built = cswbuild.build(heavy, "--registry", f"{site.host}/own", "--cache-from", shared, "--no-cache")
    assert built.findings("cache-from-unusable") == []
    assert "atlas" in [layer["name"] for layer in built.layers("mounted")]


def test_many_cores_pack_no_layer_twice_for_lack_of_room(cold_cswbuild, heavy, repository):
    log = cold_cswbuild.home / "opened"
    log.parent.mkdir(exist_ok=True)
    under = ["strace", "-f", "-qq", "-e", "trace=openat", "-o", log]
    cold_cswbuild.build(heavy, "--registry", repository, "--cache-size", "10MB", "--jobs", "8", under=under)
    assert log.read_text().count("atlas/map") == 1


def blobs_in(cswbuild):
    return [path for path in cswbuild.cache.glob("blobs-*/*") if not path.name.startswith(".cswbuild-section")]


def test_a_push_leaves_no_second_copy(cold_cswbuild, heavy, repository):
    cold_cswbuild.build(heavy)
    assert blobs_in(cold_cswbuild)
    cold_cswbuild.build(heavy, "--registry", repository)
    assert blobs_in(cold_cswbuild) == []


def test_the_caches_limit_holds_during_a_push(cold_cswbuild, cswbuild, heavy, repository):
    """No file may pass the limit, or the kernel ends the build."""
    under = ["prlimit", "--fsize=5000000"]
    built = cold_cswbuild.build(heavy, "--registry", repository, "--cache-size", "5MB", under=under)
    assert read_image(built.image).digest == cswbuild.build(heavy).report["digest"]


@pytest.mark.root
def test_a_full_cache_disk_does_not_stop_a_push(cold_cswbuild, cswbuild, heavy, repository, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    for size in ("16k", "3m"):
        script = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
        under = ["unshare", "--mount", "sh", "-c", script, disk]
        built = cold_cswbuild.build(
            heavy, "--registry", f"{repository}-{size}", "--cache-dir", disk / "cache", under=under
        )
        assert read_image(built.image).digest == cswbuild.build(heavy).report["digest"]


def test_no_change_asks_the_registry_little(cswbuild, heavy, debian_base, repository):
    options = ["--base", debian_base, "--registry", repository]
    built = cswbuild.build(heavy, *options)
    log = cswbuild.home / "sent"
    cswbuild.build(heavy, *options, under=["strace", "-f", "-qq", "-s", "99", "-e", "trace=sendto", "-o", log])
    requests = [line for line in log.read_text().splitlines() if " /v2/" in line]
    about_blobs = [line for line in requests if '"HEAD ' in line and "/blobs/" in line]
    assert len(about_blobs) == len(built.report["layers"]) + 1
    assert len(requests) - len(about_blobs) <= 7
