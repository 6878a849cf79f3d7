"""Users who share a repository, a layout or a folder: an image goes with the last claim, and not before."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.faults import Answer, proxying
from rig.history import age_history, build_edits, names, path_without_slurm, printing_podman, prune
from rig.images import copy_image, read_image
from rig.product import Cswbuild
from rig.registry import PASSWORD, USER, Registry
from rig.released import tiny_base
from rig.sharing import share_and_prune
from rig.tokens import token_auth

CRON = ("--older-than", "30", "--keep", "0")
ANY_AGE = ("--older-than", "0")


@pytest.fixture
def users(tmp_path):
    base = tiny_base(tmp_path / "base")
    homes = [Cswbuild(tmp_path / name) for name in ("first", "second")]
    for each in homes:
        each.env |= {
            "CSWBUILD_BASE": base,
            "CSWBUILD_EXCLUDE": "doubler",
            "PATH": path_without_slurm(each.home / "bin"),
        }
    return homes


@pytest.mark.parametrize("kind", ["registry", "oci", "dir"])
def test_an_image_goes_with_the_last_claim(users, venv, registry, repository, tmp_path, kind):
    first, second = users
    folder = tmp_path / "shared"
    place = ["--registry", repository] if kind == "registry" else ["--output", f"{kind}:{folder}"]
    first.build(venv, *place)
    age_history(first, days=40)
    second.build(venv, *place)
    (folder / "current").unlink(missing_ok=True)
    (kept,) = prune(first, *CRON)["kept"]
    assert kept["reason"].endswith("still claims it")
    assert prune(first, *ANY_AGE)["removed"] == prune(second, *CRON)["removed"] == []
    assert names(prune(second, *ANY_AGE)["removed"]) == [kept["image"]]
    assert registry.all_tags(repository) == []
    assert [path.name for path in folder.glob("*/**/*") if not path.is_dir()] == []


@pytest.mark.parametrize("use", ["job", "base", "copy"])
def test_any_use_claims_a_colleagues_image(users, venv, repository, use):
    first, second = users
    image = first.build(venv, "--registry", repository).image
    calls = {
        "job": ["exec", "--runtime", printing_podman(second), "--image", image, "--", "true"],
        "base": ["--venv", venv, "--base", image, "--output", "oci-archive:on-top.tar"],
        "copy": ["copy", image, repository],
    }
    second(*calls[use])
    assert prune(first, *ANY_AGE)["removed"] == []
    read_image(image)
    assert names(prune(second, *ANY_AGE)["removed"]) == [image]


def test_an_image_that_was_pushed_without_a_claim_outlasts_a_colleagues(users, venv, registry, repository):
    first, second = users
    with proxying(registry, lambda request: Answer(400) if "-by-" in request.path else None) as proxy:
        shared = proxy.front(repository)
        unclaimed = first.build(venv, "--registry", shared)
        assert unclaimed.findings("claim-unrecorded", "warning")
        proxy.rule = lambda _: None
        second.build(venv, "--registry", shared)
        assert [each["reason"] for each in prune(second, *ANY_AGE)["kept"]] == ["`unknown` still claims it"]
        assert names(prune(first, *ANY_AGE)["removed"]) == [unclaimed.image]
    assert registry.all_tags(repository) == []


def test_an_administrator_clears_a_departed_users_claims(users, venv, registry, repository):
    departed, administrator = users
    tagged = departed.build(venv, "--registry", repository, "--tag", "paper")
    build_edits(departed, venv, 1, "--registry", repository)
    login = registry.all_tags(repository)[1].split("-")[3]
    assert "no place" in administrator("images", "release", login, status=2).error
    assert administrator("images", "release", "nobody-else", "--registry", repository).stdout == ""
    assert "removed 1 image" in administrator("images", "release", login, "--registry", repository).stderr
    assert registry.tags(repository) == [tagged.report["tag"], "paper"]


def test_a_build_that_a_prune_overtakes_publishes_again(users, venv, registry, repository):
    """The prune has listed the claims, and its first removal is held back until the colleague's claim is in."""
    first, second = users
    is_removing, is_claimed = threading.Event(), threading.Event()

    def rule(request):
        if request.command == "DELETE" and built.report["digest"] in request.path:
            is_removing.set()
            assert is_claimed.wait(60)
        if request.command == "HEAD" and "csw-pruning-" in request.path and is_removing.is_set():
            is_claimed.set()

    with proxying(registry) as proxy, ThreadPoolExecutor() as pool:
        built = first.build(venv, "--registry", proxy.front(repository))
        proxy.rule = rule
        pruning = pool.submit(prune, first, *ANY_AGE)
        assert is_removing.wait(60)
        again = second.build(venv, "--registry", proxy.front(repository))
        assert names(pruning.result()["removed"]) == [built.image]
        assert read_image(f"{repository}:{again.report['tag']}").digest == built.report["digest"]
        assert names(prune(second, *ANY_AGE)["removed"]) == [built.image]


def test_quay_is_not_asked_for_the_right_to_delete(users, venv, certificate, tmp_path):
    with token_auth(certificate, like_quay=True) as auth, Registry(tmp_path / "quay", auth=auth) as quay:
        repository = quay.new_repository()
        users[0].env |= {"CSWBUILD_REGISTRY": repository, "CSWBUILD_USERNAME": USER, "CSWBUILD_PASSWORD": PASSWORD}
        users[0].build(venv)
        assert len(prune(users[0], *ANY_AGE)["removed"]) == 1
        assert quay.all_tags(repository) == []


def test_only_what_cswbuild_wrote_goes_from_a_folder(users, venv, tmp_path):
    user, folder = users[0], tmp_path / "out"
    tagged = user.build(venv, "-o", f"dir:{folder}", "--tag", "paper").report["snapshot"]["path"]
    old, _ = build_edits(user, venv, 2, "-o", f"dir:{folder}")
    mine = [folder / "snapshots" / name for name in ("2026", "0123456789abcdef0123")]
    for each in mine:
        each.mkdir()
    age_history(user, days=40)
    assert names(prune(user, *ANY_AGE)["removed"]) == ["dir:" + old.report["snapshot"]["path"]]
    assert str((folder / "tags/paper").resolve(strict=True)) == tagged
    assert all(each.exists() for each in mine)


@pytest.mark.parametrize("kind", ["oci-archive", "docker-archive"])
def test_no_archive_of_another_tool_and_no_base_is_replaced(users, venv, tmp_path, kind):
    user, archive = users[0], tmp_path / "base.tar"
    name = f"{kind}:{archive}"
    copy_image(user.env["CSWBUILD_BASE"], name, "--preserve-digests=false")
    before = archive.read_bytes()
    assert "another tool" in user.build(venv, "-o", name, status=2).error
    assert "another tool" in user("copy", user.env["CSWBUILD_BASE"], name, status=2).error
    assert archive.read_bytes() == before
    archive.unlink()
    user("copy", user.env["CSWBUILD_BASE"], name)
    assert "both the base and the output" in user.build(venv, "--base", name, "-o", name, status=2).error


@pytest.mark.root
def test_three_users_lose_nothing_and_leave_nothing(public_path):
    share_and_prune(public_path, steps=45, seed=1)
