"""A year at a site: `cswbuild images`, `images prune`, and jobs that stay quiet."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.clients import TO_RUN, client_venv_at
from rig.faults import Answer, proxying
from rig.history import (
    age_history,
    build_edits,
    listed,
    names,
    path_without_slurm,
    printing_podman,
    prune,
    run_jobs_beside_prunes,
)
from rig.images import copy_image, read_image
from rig.jobs import FLAGGED, Submitter
from rig.registry import PASSWORD, USER, Registry
from rig.wheels import make_wheel

ANY_AGE = ("--older-than", "0")


@pytest.fixture
def cswbuild(cswbuild, debian_base):
    cswbuild.env |= {"CSWBUILD_BASE": debian_base, "PATH": path_without_slurm(cswbuild.home / "bin")}
    return cswbuild


def test_the_list_says_when_from_where_and_what_changed(cswbuild, venv, repository):
    first, second = build_edits(cswbuild, venv, 2, "--registry", repository)
    newer, older = listed(cswbuild)
    assert (newer["image"], newer["digest"], older["image"]) == (second.image, second.report["digest"], first.image)
    assert (newer["venv"], newer["size"]) == (str(venv), sum(layer["size"] for layer in second.report["layers"]))
    assert (newer["changes"], older["changes"]) == (["`greeter` edited (`greeter/__init__.py`)"], [])
    assert "2026" < older["built"] <= newer["built"] <= newer["last_used"]
    name = cswbuild("images").stdout.split()[0]
    assert read_image(name).digest == second.report["digest"]
    cswbuild("cache", "prune")
    assert len(listed(cswbuild)) == 2


def test_the_history_is_private_and_leaves_the_way_to_later_snapshots_open(cswbuild, venv, repository):
    cswbuild.build(venv, "--registry", repository, umask=0o022)
    data = cswbuild.home / ".local/share/cswbuild"
    assert [folder.stat().st_mode & 0o777 for folder in (data.parent, data, data / "history")] == [0o755, 0o755, 0o700]


def test_the_rules_choose_and_nothing_goes_without_one(cswbuild, venv, registry, repository):
    builds = build_edits(cswbuild, venv, 2, "--registry", repository, "--sbom")
    age_history(cswbuild, days=40)
    builds += build_edits(cswbuild, venv, 2, "--registry", repository)
    images, tags = [each.image for each in builds], registry.tags(repository)
    assert prune(cswbuild)["removed"] == []
    assert names(prune(cswbuild, "--older-than", "30", "--dry-run")["removed"]) == images[1::-1]
    assert names(prune(cswbuild, "--keep", "1", "--dry-run")["removed"]) == images[2::-1]
    assert registry.tags(repository) == tags

    pruned = prune(cswbuild, "--older-than", "30", "--keep", "3")
    assert names(pruned["removed"]) == images[:1]
    assert 0 < pruned["freed_bytes"] < 100_000
    digest = builds[0].report["digest"].partition(":")[2]
    assert set(tags) - set(registry.tags(repository)) == {builds[0].report["tag"], f"sha256-{digest}"}
    sbom = builds[0].report["referrers"][0]["digest"]
    cswbuild("inspect", f"{repository}@{sbom}", status=2)
    assert names(listed(cswbuild)) == images[:0:-1]


def test_what_is_tagged_foreign_or_anothers_stays(cswbuild, cold_cswbuild, venv, registry, repository, debian_base):
    (tagged,) = build_edits(cswbuild, venv, 1, "--registry", repository, "--tag", "june")
    (theirs,) = build_edits(cold_cswbuild, venv, 1, "--registry", repository, "--base", debian_base)
    cswbuild("copy", debian_base, repository)
    copy_image(debian_base, f"{repository}:csw-0123456789abcdef")
    tags = registry.tags(repository)
    pruned = prune(cswbuild, *ANY_AGE)
    assert {each["image"]: each["reason"] for each in pruned["kept"]} == {
        tagged.image: "the tag `june` leads to it",
        theirs.image: "it is not known to be yours",
    }
    assert registry.tags(repository) == tags


def test_images_from_before_the_history_are_listed_and_go_in_time(cswbuild, venv, registry):
    cswbuild.config.write_text(f"registry: {registry.new_repository()}/{{user}}\n")
    (pushed,), (local,) = (
        build_edits(cswbuild, venv, 1),
        build_edits(cswbuild, venv, 1, "-o", "oci:~/.local/share/cswbuild/images"),
    )
    shutil.rmtree(cswbuild.home / ".local/share/cswbuild/history")
    for blob in cswbuild.home.glob(".local/share/cswbuild/images/blobs/sha256/*"):
        os.utime(blob, (1.77e9, 1.77e9))
    images = {each["image"]: each for each in listed(cswbuild)}
    assert (images[pushed.image]["built"], images[pushed.image]["size"] > 0) == (None, True)
    assert images[local.image]["built"] > "2026"
    assert prune(cswbuild, "--keep", "0")["removed"] == []
    age_history(cswbuild, days=15)
    assert set(names(prune(cswbuild, "--keep", "0")["removed"])) == {pushed.image, local.image}


def test_layouts_and_snapshots_give_their_space_back(cswbuild, venv, tmp_path):
    local = build_edits(cswbuild, venv, 2, "--sbom")
    old, new = (each.report["snapshot"]["path"] for each in build_edits(cswbuild, venv, 2, "-o", f"dir:{tmp_path}/out"))
    (archive,) = build_edits(cswbuild, venv, 1, "-o", f"oci-archive:{tmp_path}/kept.tar")
    blobs = cswbuild.home / ".local/share/cswbuild/images/blobs/sha256"
    count = len(list(blobs.iterdir()))
    pruned = prune(cswbuild, "--keep", "1")
    assert set(names(pruned["removed"])) == {local[0].image, f"dir:{old}"}
    assert 0 < pruned["freed_bytes"] < 200_000
    assert len(list(blobs.iterdir())) < count
    assert read_image(local[1].image).digest == local[1].report["digest"]
    assert [str(path) for path in tmp_path.glob("out/snapshots/*")] == [new]
    assert prune(cswbuild, "--keep", "0")["kept"] == [
        {"image": f"dir:{new}", "reason": "the link `current` leads to it"}
    ]
    assert read_image(archive.image).digest == archive.report["digest"]


def test_a_registry_that_refuses_is_explained(cswbuild, venv, tmp_path):
    registry = Registry(tmp_path / "strict")
    registry.config["storage"]["delete"]["enabled"] = False
    with registry:
        (pushed,) = build_edits(cswbuild, venv, 1, "--registry", f"{registry.host}/worker")
        (local,) = build_edits(cswbuild, venv, 1)
        refused = cswbuild("images", "prune", *ANY_AGE, status=1)
        assert ("status 405" in refused.error, "storage.delete.enabled" in refused.stderr) == (True, True)
        assert f"removed {local.image}" in refused.stdout
        assert names(listed(cswbuild)) == [pushed.image]
        assert registry.tags(f"{registry.host}/worker") == [pushed.report["tag"]]


def test_a_token_for_deleting_is_asked_for(cswbuild, venv, bearer_registry):
    repository = bearer_registry.new_repository()
    cswbuild.env |= {"CSWBUILD_REGISTRY": repository, "CSWBUILD_USERNAME": USER, "CSWBUILD_PASSWORD": PASSWORD}
    build_edits(cswbuild, venv, 1)
    assert len(prune(cswbuild, *ANY_AGE)["removed"]) == 1
    assert bearer_registry.all_tags(repository) == []


def test_paged_tags_are_followed_and_a_late_tag_is_heeded(cswbuild, venv, registry, repository):
    def one_tag_a_page(request):
        path, _, last = request.path.partition("?last=")
        if not path.endswith("/tags/list"):
            return None
        first, *rest = sorted(tag for tag in registry.all_tags(repository) if tag > last)
        if not rest and "paper" not in registry.tags(repository):
            copy_image(f"{repository}:{builds[0].report['tag']}", f"{repository}:paper")
        link = {"Link": f'<{path}?last={first}>; rel="next"'} if rest else {}
        return Answer(200, link, json.dumps({"tags": [first]}).encode())

    with proxying(registry) as proxy:
        builds = build_edits(cswbuild, venv, 3, "--registry", proxy.front(repository))
        proxy.rule = one_tag_a_page
        assert names(prune(cswbuild, *ANY_AGE)["removed"]) == [builds[2].image, builds[1].image]
    assert set(registry.tags(repository)) == {"paper", builds[0].report["tag"]}


def test_only_a_flag_narrows_the_places_or_the_grace(cswbuild, venv, repository):
    (local,), (pushed,) = build_edits(cswbuild, venv, 1), build_edits(cswbuild, venv, 1, "--registry", repository)
    cswbuild(
        "exec", "--runtime", printing_podman(cswbuild), "--image", f"{repository}:{pushed.report['tag']}", "--", "true"
    )
    assert prune(cswbuild, "--registry", repository, env={"CSWBUILD_OLDER_THAN": "0"})["removed"] == []
    assert prune(cswbuild, *ANY_AGE, "--registry", repository, env={"CSWBUILD_IMAGE": pushed.image})["removed"] == []
    assert names(prune(cswbuild, *ANY_AGE, "--registry", repository)["removed"]) == [pushed.image]
    assert names(listed(cswbuild)) == [local.image]


def test_a_home_behind_a_link_has_one_history(cswbuild, venv, tmp_path):
    (tmp_path / "link").symlink_to(cswbuild.home)
    cswbuild.build(venv, env={"HOME": tmp_path / "link"})
    assert [each["venv"] for each in listed(cswbuild)] == [str(venv)]


@pytest.fixture
def user(cswbuild, tmp_path, repository):
    submitter = Submitter(cswbuild, client_venv_at(tmp_path / "venv", TO_RUN), repository)
    submitter.install_hook()
    return submitter


def test_last_tuesdays_packages_run_again(user, cswbuild):
    # Where the client finds `srun`, it waits a minute for a step of the Slurm job, which does not exist.
    user.submit(*FLAGGED, "--model_dir", "tuesday", env={"SLURM_JOB_ID": "4711", "PATH": user.venv.python.parent})
    tuesday = user.record()["image"]
    user.edit_both()
    user.submit(*FLAGGED, "--model_dir", "today")
    (job,) = listed(cswbuild)[1]["jobs"]
    assert (job["folder"], job["slurm_job"]) == (str(user.home / "tuesday"), "4711")

    (record,) = user.home.glob("tuesday/cswbuild/*/image.json")
    for name in ("tuesday", record):
        assert cswbuild("inspect", name, "--json").image == tuesday
    assert tuesday in cswbuild("exec", "--dry-run", "--runtime=podman", "--image", "tuesday", "--", "true").stdout
    assert {each["package"] for each in cswbuild("diff", "tuesday", "today", "--json").report["changes"]} == {
        "app",
        "tokens",
    }
    assert user.submit(*FLAGGED, env={"CSWBUILD_IMAGE": "tuesday"}).executions[0].images == {tuesday}

    assert [each["reason"] for each in prune(cswbuild, "--keep", "0", "--ignore-queue")["kept"]] == [
        "Slurm job 4711 took it in the last 14 days, and may still run",
        "a job was given it in the last 14 days",
    ]
    age_history(cswbuild, days=15)
    assert len(prune(cswbuild, "--keep", "0", "--ignore-queue")["removed"]) == 2


def test_a_job_on_an_unchanged_venv_prints_three_lines(user, tmp_path):
    needs = [f"absent{number}" for number in range(44)]
    shutil.unpack_archive(make_wheel(tmp_path, "modelzoo", requires=needs), user.venv.site, "zip")
    user.submit(*FLAGGED, env={"CSWBUILD_QUIET": "1"})
    first = user.submit(*FLAGGED).stderr
    assert (first.count("warning[broken-requirement]: modelzoo"), "and 41 more" in first) == (1, True)
    for arguments, script in ((FLAGGED, ["run.py"]), (["--label-in-code"], ["train.py"])):
        said = user.submit(*arguments, script=script).stderr.splitlines()
        assert 0 < len([line for line in said if re.search(r"`|warning\[|hint:|cswbuild:", line)]) <= 3, said
    assert f"; {first.count('warning[')} warning" in user.submit(*FLAGGED).stderr
    (user.home / "mine").mkdir()
    (user.home / "mine/tokens.py").touch()
    news = user.submit(*FLAGGED, "--python_paths", "mine", "--mount_dirs", user.home).stderr
    assert ("shadowed-package" in news, "broken-requirement" in news) == (True, False)


def test_exec_repeats_no_warning_for_an_unchanged_venv(cswbuild, venv):
    venv.edit("greeter/__init__.py", "hello", "howdy")
    job = ["exec", "--venv", venv, "--runtime", printing_podman(cswbuild), "--", "true"]
    assert "warning[modified-files]" in cswbuild(*job).stderr
    again = cswbuild(*job).stderr
    assert ("modified-files" in again, "as before" in again, len(again.splitlines()) <= 3) == (False, True, True), again
    assert "warning[modified-files]" in cswbuild(*job, env={"CSWBUILD_VERBOSE": "1"}).stderr


def test_exec_warns_anew_of_a_sif_that_has_changed(cswbuild, venv):
    runtime = cswbuild.home / "apptainer"
    runtime.symlink_to("/usr/bin/true")
    job = ["exec", "--venv", venv, "--runtime", runtime, "--", "true"]
    tools = {"PATH": f"{cswbuild.env['PATH']}:{cswbuild.home}"}
    (cswbuild.home / "mksquashfs").symlink_to(shutil.which("mksquashfs"))
    for old, new in (("hello", "howdy"), ("howdy", "ahoy")):
        venv.edit("greeter/__init__.py", old, new)
        assert "warning[modified-files]" in cswbuild(*job, env=tools).stderr
        assert "warning[modified-files]" not in cswbuild(*job, env=tools).stderr


def test_a_muted_warning_stays_in_the_json(cswbuild, venv):
    venv.edit("greeter/__init__.py", "hello", "howdy")
    cswbuild.config.write_text("mute: [modified-files:other]\n")
    assert "modified-files" in cswbuild.build(venv).stderr
    (venv.path / "cswbuild.yaml").write_text("mute: [modified-files:Greeter]\n")
    muted = cswbuild.build(venv)
    assert ("modified-files" in muted.stderr, len(muted.findings("modified-files"))) == (False, 1)
    assert "did you mean `modified-files`?" in cswbuild.build(venv, "--mute", "modified-file", status=2).stderr
    assert "usage" in cswbuild("scan", "--venv", "absent", "--mute", "usage", status=2).error


def test_python_in_a_setting_is_the_venvs(cswbuild, venv, repository):
    cswbuild.config.write_text(f"registry: {repository}/py{{python}}\n")
    image = cswbuild.build(venv).image
    assert image.startswith(f"{repository}/py3.11@")
    cswbuild("inspect", image)
    assert names(listed(cswbuild)) == [image]
    assert "there is no venv" in cswbuild("cache", "info", "--cache-dir", "py{python}", status=2).error


def test_many_jobs_and_prunes_at_once_lose_nothing(cswbuild, venv, repository):
    job = ["exec", "--venv", venv, "--registry", repository, "--runtime", printing_podman(cswbuild), "--", "true"]
    cswbuild.build(venv, "--registry", repository)
    with ThreadPoolExecutor(6) as pool:
        calls = [job, ["images", "prune", "--keep", "0", "--ignore-queue"]] * 6
        results = list(pool.map(lambda words: cswbuild(*words, env={"SLURM_JOB_ID": "1"}), calls))
    (image,) = listed(cswbuild)
    assert len(image["jobs"]) == 6
    assert {read_image(result.stdout.strip()).digest for result in results[::2]} == {image["digest"]}


@pytest.mark.conda
def test_pruning_after_each_job_bounds_the_registry(cswbuild, venv, tmp_path, crane):
    assert run_jobs_beside_prunes(cswbuild, venv, tmp_path / "registry", crane, 6) < 2
