"""What each release stored still opens, what it took is taken, and the JSON fields that it printed are printed.

Each test runs on the records in tests/released/VERSION/: `stored.tar.gz` has the files that the release wrote, on
x86-64 with Python 3.11, and `said.json` its options, settings and JSON fields. rig/released.py says how to write them.
trials/test_compatibility.py runs the same tests on records that the released programs make there and then.
"""

import json
import shutil
import subprocess

import pytest

from rig import released
from rig.commands import PYTHON, run
from rig.history import listed, names, prune
from rig.images import read_image
from rig.product import Cswbuild
from rig.registry import Registry
from rig.venvs import Venv

PROBE = "import greeter, tokens, private, app, stray; print(*(m.WORD for m in (greeter, tokens, private, app, stray)))"
WORDS = "greeter edited private app stray\n"
MOUNTS = ["--mount-dirs", ",".join(released.PYTHON_MOUNTS)]
NO_SLURM = {"SLURM_JOB_ID": "1"}

# The warnings that the venv earns. Any other would be about what the release stored.
EARNED = {"modified-files"}


@pytest.fixture(scope="module", params=list(released.COMMITS))
def release(request, tmp_path_factory):
    """The tests share it, so only one may write to each thing that is stored."""
    return released.kept_record(request.param, tmp_path_factory.mktemp("kept"))


@pytest.fixture(scope="module")
def images(release):
    with Registry(release.stored / "registry") as registry:
        yield released.images_in(release.stored, registry)


@pytest.fixture
def cswbuild(cold_cswbuild):
    return cold_cswbuild


def warnings_of(result):
    return {finding["code"] for finding in result.findings() if finding["level"] != "note"}


def as_far_as(old, new):
    """`new`, without the keys that `old` lacks: a later program may say more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def state_of(folder):
    """Not `ctime`, which a new hard link changes."""
    stats = {path: path.lstat() for path in [folder, *folder.rglob("*")]}
    return {
        path: (stat.st_ino, stat.st_mode, stat.st_mtime_ns, path.is_file() and path.read_bytes())
        for path, stat in stats.items()
    }


@pytest.mark.parametrize("place", ["registry", "layout", "archive", "docker-archive"])
def test_an_image_is_explained_and_copied_whole(cswbuild, release, images, place, repository):
    image, said = images[place], release.said["images"][place]
    account = released.account_of(cswbuild, image)
    assert as_far_as(said["inspect"], account["inspect"]) == said["inspect"]
    for part in ("components", "dependencies"):
        assert as_far_as(said["sbom"][part], account["sbom"][part]) == said["sbom"][part]

    same = cswbuild("diff", image, release.inputs.venv, "--base", release.inputs.base, "--json")
    assert same.report["changes"] == []
    assert warnings_of(same) <= EARNED
    assert not same.findings("older-image")

    copy = cswbuild("copy", image, repository, "--json").image
    assert read_image(copy).digest == said["inspect"]["digest"]
    assert cswbuild("inspect", copy, "--json").report.get("referrers") == said["inspect"].get("referrers")


def test_an_image_is_compared_with_a_later_venv(cswbuild, images, tmp_path):
    later = released.Inputs.make(tmp_path / "later")
    later.venv.edit("tokens.py", "edited", "tokens")
    later.venv.edit("stray.py", "stray", "later")
    changes = cswbuild("diff", images["layout"], later.venv, "--base", later.base, "--json").report["changes"]
    found = {(change["kind"], change["file"].rpartition("/")[2]) for change in changes}
    assert found == {("restored", "tokens.py"), ("edited", "stray.py")}


@pytest.mark.parametrize("place", ["registry", "layout", "archive"])
def test_an_image_runs(cswbuild, images, place, podman):
    options = ["--image", images[place], "--runtime", podman.as_runtime(), *MOUNTS]
    assert cswbuild("exec", *options, "--", "python", "-c", PROBE, env=NO_SLURM).stdout == WORDS


@pytest.mark.parametrize("place", ["registry", "snapshot"])
def test_it_is_restored_and_patched(cswbuild, release, images, place, tmp_path):
    image = images.get(place, f"dir:{release.stored}/packages")
    restored = cswbuild("restore", image, tmp_path / "old", "--json")
    assert ["did not record" in each["message"] for each in restored.findings()] == [True] * (place == "snapshot")
    assert run(tmp_path / "old/bin/python", "-c", PROBE) == WORDS
    edits = cswbuild("scan", "--venv", tmp_path / "old", "--json").packages
    assert {name for name, each in edits.items() if each["modified"]} == {"tokens"}
    for venv in (tmp_path / "old", release.inputs.venv):
        compared = cswbuild("diff", "--patch", "--json", image, venv, "--base", release.inputs.base).report
        assert (compared["patched"], compared["not_patched"]) == ([], [])


@pytest.mark.parametrize(("place", "option"), [("registry", "--registry"), ("layout", "--output")])
def test_a_build_beside_an_image_leaves_it_whole(cswbuild, release, images, place, option):
    said = release.said["images"][place]["inspect"]
    later = images[place].removesuffix("june") + "july"
    result = cswbuild(*release.inputs.options, "--exclude", "private", option, later, "--sbom", "--json")
    assert warnings_of(result) <= EARNED
    assert read_image(later).digest == result.report["digest"] != said["digest"]
    assert read_image(images[place]).digest == said["digest"]
    assert cswbuild("inspect", images[place], "--json").report["referrers"] == said["referrers"]


def test_a_build_on_the_cache_is_right_and_a_prune_empties_it(cswbuild, release, tmp_path):
    cache = release.stored / "cache"
    old_files = list(cache.glob("*/[!.]*"))
    assert old_files
    for number, base in enumerate(release.bases):
        options = ["--base", base, "--wheel-cache", release.stored / "wheels", "--verify"]
        warm = cswbuild.build(release.inputs.venv, *options, "--cache-dir", cache, "-o", f"oci:{tmp_path}/{number}")
        cold = cswbuild.build(release.inputs.venv, *options, "--no-cache")
        assert not warm.findings("cache-damaged") + warm.findings("cache-unusable")
        assert (warm.findings(), warm.packages) == (cold.findings(), cold.packages)
        assert read_image(warm.image).digest == cold.report["digest"]
    cswbuild("cache", "prune", "--cache-dir", cache)
    assert [file for file in old_files if file.exists()] == []


def test_a_wheel_cache_vouches_for_the_venv_and_is_kept(cswbuild, release, index, tmp_path):
    wheels = shutil.copytree(release.stored / "wheels", tmp_path / "wheels")
    options = [*release.inputs.options, "--exclude", "app", "--wheel-cache", wheels, "--json"]
    verified = cswbuild(*options, "--exclude", "private", "--verify")
    assert warnings_of(verified) <= EARNED
    assert "compared 2 of 2 packages" in verified.findings("verified")[0]["message"]
    assert not cswbuild(*options, "--verify").findings("modified-record")
    result = cswbuild(*options, "--require-published")
    assert warnings_of(result) <= EARNED
    origins = {name: package["origin"] for name, package in result.packages.items()}
    assert origins == {"greeter": "wheel-cache", "tokens": "wheel-cache", "private": "local"}

    index.publish(*release.inputs.published)
    again = cswbuild("mirror", *options, index=index.url).report
    actions = {wheel["name"]: wheel["action"] for wheel in again["wheels"]}
    assert actions == {"greeter": "kept", "tokens": "kept", "private": "kept"}
    assert again["fetched_bytes"] == 0


def test_a_snapshot_outlasts_builds_beside_it_and_runs_until_it_is_pruned(cswbuild, release, podman, tmp_path):
    output = release.stored / "packages"
    [old] = output.glob("snapshots/[!.]*")
    before = state_of(old)
    assert any(path.name == "tokens.py" for path in before)
    later = released.Inputs.make(tmp_path / "later")
    later.venv.edit("tokens.py", "edited", "later")

    for inputs, words in [(release.inputs, WORDS), (later, WORDS.replace("edited", "later"))]:
        result = cswbuild.build(inputs.venv, "--base", inputs.base, "--output", f"dir:{output}")
        assert warnings_of(result) <= EARNED | {"snapshot-private"}  # pytest's folders are private.
        assert str((output / "current").resolve()) == result.report["snapshot"]["path"]
        assert run(PYTHON, "-Bc", PROBE, env={"PYTHONPATH": ":".join(result.report["python_paths"])}) == words
        assert state_of(old) == before

    assert cswbuild("inspect", old, "--json").findings("older-image")
    run_old = ["exec", "--runtime", podman.as_runtime(), "--image", f"dir:{old}", "--", "python", "-c"]
    assert cswbuild(*run_old, "import tokens; print(tokens.WORD)", env=NO_SLURM).stdout == "edited\n"
    assert f"dir:{old}" in names(listed(cswbuild))
    assert f"dir:{old}" in names(prune(cswbuild, "--keep", "0", "--older-than", "0", "--ignore-queue")["removed"])
    assert not old.exists()


@pytest.mark.conda
def test_a_sif_runs_is_a_base_and_is_replaced(cswbuild, release, apptainer, tmp_path):
    def words_in(sif):
        options = ["--image", f"sif:{sif}", "--runtime", apptainer, *MOUNTS]
        env = NO_SLURM | {"PATH": f"{apptainer.parent}:/usr/sbin:/usr/bin:/bin", "APPTAINER_USERNS": "1"}
        return cswbuild("exec", *options, "--", "python", "-c", PROBE, env=env).stdout

    old = shutil.copy(release.stored / "worker.sif", tmp_path)
    assert words_in(old) == WORDS
    later = released.Inputs.make(tmp_path / "later")
    later.venv.edit("tokens.py", "edited", "later")
    for base, sif in [(f"sif:{old}", tmp_path / "on-top.sif"), (later.base, old)]:
        assert warnings_of(cswbuild.build(later.venv, "--base", base, "--output", f"sif:{sif}")) <= EARNED
        assert words_in(sif) == WORDS.replace("edited", "later")


def test_a_hook_is_known_and_still_hands_a_job_to_launch(cswbuild, release, tmp_path):
    venv = Venv.make(tmp_path / "venv")
    hook = (release.stored / "cswbuild_hook.pth").read_text()
    hook = hook.replace(released.INSTALLED, str(cswbuild.program))
    (venv.site / "cswbuild_hook.pth").write_text(hook)
    status = cswbuild("hook", "status", "--venv", venv, "--json").report["hook"]
    assert status["program"] == str(cswbuild.program)

    def job(*arguments):
        env = {name: str(value) for name, value in cswbuild.env.items()}
        command = [venv.python, "run.py", "CSX", *arguments]
        return subprocess.run(command, env=env, cwd=cswbuild.home, capture_output=True, text=True, timeout=60)

    (cswbuild.home / "run.py").write_text("import os, sys\nprint('CSWBUILD_LAUNCHED' in os.environ, *sys.argv)")
    (cswbuild.home / "on.out").write_text("debug_usr { build_custom_worker: true }\n")
    assert job("--mode", "train").stdout == "True run.py CSX --mode train\n"
    flagged = job("--debug_args_path", "on.out")
    assert (flagged.returncode, flagged.stdout) == (2, "")
    assert "error[no-client]" in flagged.stderr
    assert cswbuild("hook", "install", "--venv", venv).stdout == "installed\n"
    assert status["state"] == ("installed" if (venv.site / "cswbuild_hook.pth").read_text() == hook else "outdated")


def test_a_settings_file_means_the_same(cswbuild, release):
    said = release.said["settings"]
    assert said["jobs"] == [released.VALUES["N"]]
    assert as_far_as(said, released.settings_from(cswbuild, (release.stored / "config.yaml").read_text())) == said


def spellings_of(flag, option):
    names = filter(None, [flag, option["short"]])
    if option["value"]:
        return [[name, value] for name in names for value in released.values_for(option)]
    opposite = flag.replace("--no-", "--") if flag.startswith("--no-") else flag.replace("--", "--no-")
    return [*([name] for name in names), [opposite], [f"{flag}=false"]]


def test_every_command_takes_every_option(cswbuild, release):
    """A call that is taken gets as far as the settings file, which is broken so that nothing more happens."""
    job = ["--", release.inputs.venv.python, "run.py", "CSX", "--debug_args", "debug_usr.build_custom_worker=true"]
    operands = {"launch": job, "exec": job, "cache": ["info"], "hook": ["status"]}
    operands |= {"copy": ["oci:a", "oci:b"], "diff": ["oci:a", "oci:b"], "inspect": ["oci:a"], "sbom": ["oci:a"]}
    released.furnish(cswbuild.home)
    cswbuild.config.write_text("no-such-setting: 1\n")

    def is_taken(command, words):
        result = cswbuild(command, *words, *operands.get(command, []), status=2)
        return "no-such-setting" in result.stdout + result.stderr

    for command, flags in release.said["commands"].items():
        if not flags:
            assert "cswbuild" in cswbuild(command).stdout
            continue
        for flag in {"--help", "--version"}.intersection(flags):
            for name in (flag, release.said["options"][flag]["short"]):
                assert "cswbuild" in cswbuild(command, name).stdout
        options = [flag for flag in flags if flag not in ("--help", "--version")]
        spellings = [spellings_of(flag, release.said["options"][flag]) for flag in options]
        for turn in range(max(map(len, spellings))):
            words = [word for ways in spellings if turn < len(ways) for word in ways[turn]]
            assert is_taken(command, words), cswbuild(command, *words, *operands.get(command, []), status=2).stderr
        assert not is_taken(command, ["--no-such-option"])


def test_every_choice_of_an_option_builds(cswbuild, release):
    options = release.said["options"].items()
    choices = {
        flag: each["value"].split("|") for flag, each in options if "|" in each["value"] and each["value"].islower()
    }
    assert choices
    options = [*release.inputs.options, "--wheel-cache", release.stored / "wheels", "--allow", "edits-lost"]
    for flag, values in choices.items():
        for value in values:
            assert cswbuild(*options, flag, value).stdout.startswith("oci:")


@pytest.fixture(scope="module")
def printed(tmp_path_factory, podman):
    return released.printed_fields(Cswbuild(tmp_path_factory.mktemp("printing")), podman)


def test_every_json_field_is_printed(release, printed):
    said = release.said["fields"]
    with_json = {command for command, flags in release.said["commands"].items() if "--json" in flags}
    assert {call.split()[0] for call in said} == with_json
    assert set(said) <= set(printed)
    lost = {call: sorted(set(fields) - set(printed[call])) for call, fields in said.items()}
    assert not any(lost.values()), json.dumps({call: fields for call, fields in lost.items() if fields}, indent=1)
