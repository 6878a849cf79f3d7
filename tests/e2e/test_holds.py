"""An image stays for as long as a job, a waiting job or a setting may need it."""

import json
import os
import shutil
import subprocess

import pytest

from rig.history import age_history, build_edits, names, path_without_slurm, prune, waiting_podman
from rig.images import read_image
from rig.released import tiny_base
from rig.slurm import Slurm, wait_until

CRON = ("--older-than", "30", "--keep", "0")
ANY_AGE = ("--older-than", "0")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_base(tmp_path_factory.mktemp("tiny") / "base")


@pytest.fixture
def cswbuild(cswbuild, base):
    cswbuild.env |= {
        "CSWBUILD_BASE": base,
        "CSWBUILD_EXCLUDE": "doubler",
        "PATH": path_without_slurm(cswbuild.home / "bin"),
    }
    return cswbuild


@pytest.fixture(scope="module")
def cluster():
    with Slurm() as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster, cswbuild):
    cswbuild.env |= cluster.env | {"PATH": "/usr/bin:/bin"}
    yield cluster
    cancel_all(cluster)
    cluster("scontrol", "update", "PartitionName=all", "State=UP")


@pytest.fixture
def old_image(cswbuild, venv, repository):
    (built,) = build_edits(cswbuild, venv, 1, "--registry", repository)
    age_history(cswbuild, days=40)
    return built.image


def cancel_all(slurm):
    slurm("scancel", "--me")
    wait_until(lambda: not slurm("squeue", "-h"), slurm.log.read_text)


def await_state(slurm, job, state):
    wait_until(lambda: slurm("squeue", "-ho", "%t", "-j", job).strip() == state, slurm.log.read_text)


def reasons(report):
    return [each["reason"] for each in report["kept"]]


def test_any_job_that_has_not_told_keeps_every_image(cswbuild, slurm, old_image):
    scripts = ["CSWBUILD_IMAGE=${HOME}/runs/x python run.py", "cd runs; source env.sh; python run.py"]
    waiting = [slurm("sbatch", "--parsable", "--hold", "--wrap", script).strip() for script in scripts]
    hiding = {"SQUEUE_STATES": "R", "SQUEUE_NAMES": "other", "SQUEUE_FORMAT2": "name", "SLURM_CLUSTERS": "tests"}
    for env in ({}, hiding):
        pruned = cswbuild("images", "prune", *CRON, "--json", env=env)
        assert pruned.report["removed"] == []
        assert all(job in pruned.findings("prune-postponed")[0]["message"] for job in waiting)
    assert "cannot be asked" in reasons(prune(cswbuild, *CRON, env={"SLURM_CLUSTERS": "elsewhere"}))[0]
    assert names(prune(cswbuild, *CRON, "--ignore-queue", "--dry-run")["removed"]) == [old_image]
    cancel_all(slurm)

    job = slurm("sbatch", "--parsable", "-o", os.devnull, "--wrap", "sleep 100").strip()
    await_state(slurm, job, "R")
    assert reasons(prune(cswbuild, *CRON)) == [f"Slurm job {job} may yet ask for any image"]
    slurm("scontrol", "requeuehold", job)
    await_state(slurm, job, "PD")
    assert prune(cswbuild, *CRON)["removed"] == []
    cancel_all(slurm)
    assert names(prune(cswbuild, *CRON)["removed"]) == [old_image]


@pytest.mark.parametrize("sign", [{"SLURM_JOB_ID": "4711"}, {"SLURM_CONF": "/sw/slurm.conf"}])
def test_cron_without_squeue_removes_nothing_where_there_is_a_slurm(cswbuild, venv, sign):
    cswbuild.build(venv, env=sign)
    assert reasons(prune(cswbuild, *ANY_AGE)) == ["Slurm cannot be asked which jobs wait (`squeue` is not on `PATH`)"]
    unhurried = prune(cswbuild, "--keep", "0", "--ignore-queue", "--dry-run")
    assert len(unhurried["kept"]) == ("SLURM_JOB_ID" in sign)
    assert len(prune(cswbuild, *ANY_AGE, "--ignore-queue")["removed"]) == 1


def test_a_slurm_job_holds_the_snapshot_that_it_built(cswbuild, slurm, venv, tmp_path):
    output = f"dir:{tmp_path}/out"
    (unused,) = build_edits(cswbuild, venv, 1, "-o", output)
    venv.edit("greeter/__init__.py", "hello", "howdy")
    script = f"options=$({cswbuild.program} --venv {venv} --output {output}); touch built; sleep 100"
    job = slurm("sbatch", "--parsable", "--chdir", cswbuild.home, "--wrap", script, env=cswbuild.env).strip()
    wait_until((cswbuild.home / "built").exists, slurm.log.read_text)
    held = (tmp_path / "out/current").resolve()
    build_edits(cswbuild, venv, 1, "-o", output)
    pruned = prune(cswbuild, "--keep", "1")
    assert pruned["kept"] == [{"image": f"dir:{held}", "reason": f"Slurm job {job} uses it"}]
    assert names(pruned["removed"]) == ["dir:" + unused.report["snapshot"]["path"]]
    cancel_all(slurm)
    assert names(prune(cswbuild, "--keep", "1")["removed"]) == [f"dir:{held}"]
    assert list(cswbuild.home.glob(".local/share/cswbuild/history/holds/*")) == []


@pytest.mark.conda
def test_waiting_execs_run_the_code_that_each_submitted(cswbuild, slurm, venv, apptainer, old_image):
    cswbuild.env |= {
        "PATH": f"{apptainer.parent}:/usr/sbin:/usr/bin:/bin",
        "APPTAINER_USERNS": "1",
        "CSWBUILD_BASE": "host",
    }
    slurm("scontrol", "update", "PartitionName=all", "State=DOWN")
    jobs = {}
    for old, new, output in [("hello", "one", []), ("one", "two", ["-o", "sif:mine.sif"]), ("two", "three", [])]:
        venv.edit("greeter/__init__.py", f'"{old}"', f'"{new}"')
        submit = ["exec", "--venv", venv, "--use-sbatch", "--alloc-node=False", *output, "--", "greet"]
        jobs[new] = cswbuild(*submit).stdout.split()[-1]
    cswbuild.build(venv, "-o", "sif:mine.sif")
    pruned = prune(cswbuild, *ANY_AGE)
    assert sorted(reasons(pruned)) == sorted(f"Slurm job {job} uses it" for job in jobs.values())
    assert names(pruned["removed"]) == [old_image]

    slurm("scontrol", "update", "PartitionName=all", "State=UP")
    for word, job in jobs.items():
        assert slurm.finished(job)["ExitCode"] == "0:0"
        assert next(cswbuild.home.glob(f"CS_*_{job}.out")).read_text().split()[-1] == word

    folder = cswbuild.home / ".local/share/cswbuild/sif"
    (folder / "venv-0123456789abcdef.sif").write_text("notes")
    cswbuild.build(venv, "-o", f"sif:{folder}/venv-fedcba9876543210.sif")
    shutil.copy(cswbuild.home / "mine.sif", folder / "venv-paper.sif")
    assert len(prune(cswbuild, *ANY_AGE)["removed"]) == 3
    left = {path.name for path in cswbuild.home.rglob("*.sif")}
    assert left == {"mine.sif", "venv-0123456789abcdef.sif", "venv-fedcba9876543210.sif", "venv-paper.sif"}


def start_job(cswbuild, image, **options):
    words = ["exec", "--runtime", waiting_podman(cswbuild), "--image", image, "--", "true"]
    job = cswbuild.start(*words, stdin=subprocess.PIPE, **options)
    assert job.stdout.readline() == "\n", job.stderr.read()
    return job


def test_a_job_holds_its_image_until_it_is_killed(cswbuild, old_image):
    with start_job(cswbuild, old_image) as job:
        age_history(cswbuild, days=40)
        assert reasons(prune(cswbuild, *CRON)) == [f"a build or a job is using it now (process {job.pid})"]
        job.kill()
        job.wait()
    assert names(prune(cswbuild, *CRON)["removed"]) == [old_image]


@pytest.mark.root
def test_a_job_on_another_machine_is_not_taken_for_dead(cswbuild, old_image):
    elsewhere = ["/usr/bin/unshare", "--pid", "--fork", "--mount-proc"]
    with start_job(cswbuild, old_image, under=elsewhere):
        (reason,) = reasons(prune(cswbuild, *ANY_AGE))
        os.remove(reason.split("`")[-2])
    assert names(prune(cswbuild, *ANY_AGE)["removed"]) == [old_image]


def test_a_program_that_was_given_the_printed_options_keeps_its_snapshot(cswbuild, venv, tmp_path):
    options = cswbuild("--venv", venv, "-o", f"dir:{tmp_path}/out").stdout.split()
    build_edits(cswbuild, venv, 1, "-o", f"dir:{tmp_path}/out")
    with subprocess.Popen([venv.python, "-c", "input()", *options], stdin=subprocess.PIPE) as job:
        assert reasons(prune(cswbuild, "--keep", "1")) == [f"process {job.pid} names it"]
        job.communicate(b"\n")
    assert reasons(prune(cswbuild, "--keep", "1")) == ["a job was given it in the last 14 days"]
    age_history(cswbuild, days=15)
    assert len(prune(cswbuild, "--keep", "1")["removed"]) == 1


@pytest.mark.parametrize("key", ["base", "image"])
def test_what_any_setting_names_stays(cswbuild, venv, repository, key):
    builds = build_edits(cswbuild, venv, 6, "--registry", repository)
    (cswbuild.home / "runs/x").mkdir(parents=True)
    (cswbuild.home / "runs/x/image.json").write_text(json.dumps({"image": builds[3].image}))
    cswbuild.site_config.write_text(f"{key}: {builds[0].image}\n")
    cswbuild.config.write_text(f"{key}: {repository}:{builds[1].report['tag']}\n")
    (venv.path / "cswbuild.yaml").write_text(f"{key}: {builds[2].image}\n")
    (cswbuild.home / "project.yaml").write_text(f"{key}: runs/x\n")
    cswbuild("config", "--config", "project.yaml")
    pruned = prune(cswbuild, *ANY_AGE, env={f"CSWBUILD_{key.upper()}": builds[4].image}, cwd="/")
    assert names(pruned["removed"]) == [builds[5].image]
    assert f"cswbuild.yaml`: line 1: `{key}` names it" in reasons(pruned)[2]


def test_one_repository_under_two_names_gets_one_verdict(cswbuild, venv, repository):
    other_name = repository.replace("127.0.0.1", "localhost")
    unused, used = build_edits(cswbuild, venv, 2, "--registry", repository)
    age_history(cswbuild, days=40)
    cswbuild.build(venv, "--registry", other_name)
    pruned = prune(cswbuild, *CRON)
    assert (names(pruned["removed"]), pruned["kept"]) == ([unused.image], [])
    read_image(used.image)


def test_an_option_that_would_be_ignored_removes_nothing(cswbuild, venv, repository, tmp_path):
    other = venv.copy(tmp_path / "other")
    (pushed,), (local,) = build_edits(cswbuild, venv, 1, "--registry", repository), build_edits(cswbuild, other, 2)[1:]
    for options in (["--exclude", "numpy"], ["--cpu-only"], ["--registry", f"{repository}:june"]):
        assert "nothing is removed" in cswbuild("images", "prune", *ANY_AGE, *options, status=2).error
    assert (
        "nothing is removed" in cswbuild("cache", "prune", "--all-images", env={"CSWBUILD_KEEP": "5"}, status=2).error
    )
    cached = list(cswbuild.cache.rglob("*"))
    assert "would free" in cswbuild("cache", "prune", "--all-images", env={"CSWBUILD_DRY_RUN": "1"}).stderr
    assert list(cswbuild.cache.rglob("*")) == cached
    cswbuild("hook", "install", "--venv", venv)
    assert cswbuild("hook", "remove", "--venv", venv, env={"CSWBUILD_DRY_RUN": "1"}).stdout == "installed\n"
    assert names(prune(cswbuild, *ANY_AGE, "--venv", venv)["removed"]) == [pushed.image]
    read_image(local.image)


def test_removing_a_tag_spares_an_image_that_is_tagged_or_in_use(cswbuild, venv):
    built = cswbuild.build(venv, "--tag", "tmp", "--tag", "paper")

    def tags_after(*words):
        return {image["tag"] for image in cswbuild("cache", "prune", *words, "--json").report["layout"]["images"]}

    assert tags_after("tmp") == tags_after(built.report["tag"]) == {"paper", built.report["tag"]}
    with start_job(cswbuild, built.image):
        assert "is using it now" in cswbuild("cache", "prune", "--all-images").stdout
    read_image(built.image)
    assert tags_after("paper") == set()
