"""A job's record says how it was submitted, and a job that follows an edit prints only what is new."""

import hashlib
import json
import os
import shutil

from rig.commands import run
from rig.jobs import FLAGGED
from rig.wheels import make_wheel

FIELDS = ("command", "directory", "params", "editables")


def git(user, *arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@a.example"]
    return run("git", "-C", user.source.parent, *identity, *arguments, env={"PATH": "/usr/bin:/bin"}).strip()


def commit_all(user):
    (user.source.parent / ".gitignore").write_text("__pycache__\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "a"]):
        git(user, *arguments)
    return git(user, "rev-parse", "HEAD")


def run_in(fields):
    return {name: fields[name] for name in FIELDS}


def test_the_record_has_the_command_the_params_and_the_commit_and_no_secret(user, cswbuild):
    commit = commit_all(user)
    (params := user.home / "params.yaml").write_text("runconfig: {}\n")
    user.submit(*FLAGGED, "-p", "params.yaml", "--hf_token", "open sesame")
    first = user.record()
    assert first["command"][:3] == [str(user.venv.python), "run.py", "CSX"]
    assert first["command"][-6:] == ["-p", "params.yaml", "--hf_token", "****", "--input", "zoo.loader:batches"]
    assert first["directory"] == str(user.home)
    assert first["params"] == {"path": str(params), "sha256": hashlib.sha256(params.read_bytes()).hexdigest()}
    assert first["editables"] == [{"name": "app", "path": str(user.source), "commit": commit, "dirty": False}]

    assert run_in(cswbuild("inspect", "model_dir", "--json").report) == run_in(first)
    [image] = cswbuild("images", "--json").report["images"]
    assert [run_in(job) for job in image["jobs"]] == [run_in(first)]
    listed, shown = cswbuild("images").stdout, cswbuild("inspect", "model_dir").stdout
    assert "\n    python run.py CSX " in listed
    assert f"`app` at commit {commit[:12]}, unchanged\n" in listed
    parts = ["--hf_token '****'", first["params"]["sha256"], commit, "No package was edited", "Editable ", "Package "]
    assert sorted(parts, key=shown.index) == parts

    # Only the client sees this job's flag, in a child. Nothing of the run is in the snapshot, so that keeps its name.
    git(user, "commit", "--allow-empty", "-m", "b")
    user.submit("--label-in-code", "--spawn", "PASSWORD=sesame", script=["train.py"])
    second = user.record()
    assert (second["snapshot"], second["params"]) == (first["snapshot"], None)
    assert (second["command"][1], second["command"][-3]) == ("train.py", "PASSWORD=****")
    assert second["editables"][0]["commit"] == git(user, "rev-parse", "HEAD")
    assert [file for file in user.home.rglob("*.json") if b"sesame" in file.read_bytes()] == []


def test_an_old_image_gets_no_commit_of_today_and_an_old_record_still_opens(user, cswbuild):
    commit_all(user)
    user.edit_both()
    user.submit(*FLAGGED)
    assert user.record()["editables"][0]["dirty"] is True
    assert "with uncommitted changes" in cswbuild("inspect", "model_dir").stdout

    user.submit(*FLAGGED, "--again", env={"CSWBUILD_IMAGE": user.record()["snapshot"]})
    assert ("--again" in user.record()["command"], user.record()["editables"]) == (True, None)

    old = {name: value for name, value in user.record().items() if name not in FIELDS}
    (user.record_folder() / "image.json").write_text(json.dumps(old))
    assert run_in(cswbuild("inspect", "model_dir", "--json").report) == dict.fromkeys(FIELDS)


def test_an_odd_or_long_command_is_recorded_as_far_as_it_can_be(user, cswbuild):
    user.submit("--label-in-code", os.fsdecode(b"caf\xe9"), *["data/" + "x" * 100] * 12000, script=["train.py"])
    command = cswbuild("inspect", "model_dir", "--json").report["command"]
    assert ("caf\ufffd" in command, command[-1]) == (True, "...")


def test_a_further_edit_is_news_even_after_a_quiet_job(user):
    user.venv.edit("tokens.py", "as submitted", "by hand")
    user.submit(*FLAGGED)
    user.venv.edit("tokens.py", "by hand", "again")
    user.submit(*FLAGGED, env={"CSWBUILD_QUIET": "1"})
    (user.source / "zoo/more.py").write_text("")
    assert "warning[modified-files]" in user.submit(*FLAGGED).stderr


def test_a_job_after_an_edit_prints_only_what_is_new(user, tmp_path):
    shutil.unpack_archive(make_wheel(tmp_path, "needy", requires=["absent"]), user.venv.site, "zip")
    user.venv.edit("tokens.py", "as submitted", "by hand")
    seen = ["note[editable-bundled]", "warning[broken-requirement]", "warning[modified-files]"]
    first = user.submit(*FLAGGED).stderr
    assert [code for code in seen if code in first] == seen
    assert user.record()["editables"] == [{"name": "app", "path": str(user.source), "commit": None, "dirty": None}]

    (user.source / "zoo/more.py").write_text("SIZE = 1\n")
    (user.source / "zoo/broken").symlink_to("nowhere")
    second = user.submit(*FLAGGED).stderr
    assert [code for code in seen if code in second] == []
    assert "warning[unshippable-file]" in second
    assert second.count("cswbuild: changed since the previous image: `app` file added (`zoo/more.py`)\n") == 1
    assert " warnings as before" in second
