"""`cswbuild exec`, on real Podman, Apptainer and Slurm."""

import json
import os
import pty
import select
import shlex
import signal
import subprocess

import pytest

from rig.commands import run
from rig.podman import LIMITS
from rig.slurm import GRES_NODE, NODE_MEGABYTES, Slurm

AWKWARD = ["a b", "it's", '"q"', "$HOME", "`id`", "x\n#SBATCH --nodes=9\r\n", "", ":", "*", "~", "\\", "--json", "--"]
PROBE = """
import greeter, json, os, sys
seen = {"words": sys.argv[1:], "folder": os.getcwd(), "greeter": greeter.__file__, "env": dict(os.environ)}
print(json.dumps(seen | {"data": open("../data $x/file").read()}))
sys.exit(7)
"""
NO_SLURM = {"SLURM_JOB_ID": "1"}


@pytest.fixture(scope="module")
def slurm():
    with Slurm() as slurm:
        yield slurm


@pytest.fixture
def work(tmp_path):
    """The current folder, beside one that has to be mounted."""
    (tmp_path / "data $x").mkdir()
    (tmp_path / "data $x/file").write_text("mounted")
    (tmp_path / "it's Work").mkdir()
    return tmp_path / "it's Work"


@pytest.fixture
def on_slurm(cswbuild, slurm, apptainer, sample_venv):
    """Has `cswbuild` run the sample venv in Apptainer, under Slurm."""
    cswbuild.env |= slurm.env | {"PATH": f"/usr/bin:/bin:{apptainer.parent}", "APPTAINER_USERNS": "1"}
    cswbuild.env |= {"VIRTUAL_ENV": sample_venv.path}


@pytest.fixture
def on_podman(cswbuild, podman, tmp_path, sample_venv):
    """The options that run the sample venv on the tests' own Podman."""
    wrapper = tmp_path / "podman"
    wrapper.write_text(f'#!/bin/sh\nshift\nexec {shlex.join([*podman.command, "run", *LIMITS])} "$@"\n')
    wrapper.chmod(0o755)
    cswbuild.env |= NO_SLURM
    return ["exec", "--runtime", wrapper, "--venv", sample_venv.path]


def probing(work):
    return [f"--mount_dirs={work.parent / 'data $x'}", "--", "python", "-c", PROBE, *AWKWARD]


def check_probe(output, work):
    seen = json.loads(output.splitlines()[-1])
    assert (seen["words"], seen["folder"], seen["data"]) == (AWKWARD, str(work), "mounted")
    assert "site-packages" in seen["greeter"]
    assert "/leak" not in seen["env"].get("PYTHONPATH", "") + seen["env"].get("LD_LIBRARY_PATH", "")
    return seen


def dry_run(cswbuild, *arguments, **options):
    result = cswbuild("exec", "--dry-run", "--runtime=singularity", *arguments, **options)
    return shlex.split(result.stdout)


def test_podman_is_not_told_to_skip_tls_for_a_local_image(cswbuild, on_podman):
    assert "--tls-verify" not in cswbuild(*on_podman, "--dry-run", "--plain-http", "true").stdout


def test_podman_runs_the_venv_and_so_does_the_printed_command(cswbuild, on_podman, work):
    check_probe(cswbuild(*on_podman, *probing(work), cwd=work, status=7).stdout, work)

    with (work / "line").open("w") as line:  # A pipe would be read as text, and lose the carriage return.
        cswbuild(*on_podman, "--dry-run", *probing(work), cwd=work, stdout=line)
    check_probe(run("sh", "-c", 'sh "$0"; test $? = 7', work / "line"), work)


def test_signals_and_a_terminal_reach_the_command(cswbuild, on_podman):
    code = "import os, signal, time; signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b'heard\\n'))\n"
    code += "print(os.isatty(0), flush=True); time.sleep(60)"
    with cswbuild.start(*on_podman, "python", "-c", code, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "False\n"
        # podman passes signals on only a moment after the command starts. Until then it ignores this one.
        while not select.select([process.stdout], [], [], 0.05)[0]:
            process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "heard\n"
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM

    ours, theirs = pty.openpty()
    cswbuild(*on_podman, "python", "-c", "import os; exit(5 + os.isatty(0))", stdin=theirs, stdout=theirs, status=6)
    os.close(ours)
    os.close(theirs)


def test_no_slurm_keeps_the_command_on_this_machine(cswbuild, slurm, sample_venv):
    def asks_slurm(*options, **variables):
        return "srun" in dry_run(cswbuild, "--venv", sample_venv, *options, "true", env=slurm.env | variables)

    assert (asks_slurm(), asks_slurm("--no-slurm"), asks_slurm(CSWBUILD_SLURM="0")) == (True, False, False)
    cswbuild.config.write_text("slurm: false\n")
    assert (asks_slurm(), asks_slurm("--slurm")) == (False, True)


def test_a_dry_run_takes_the_sites_values_and_builds_nothing(cswbuild, sample_venv, tmp_path):
    script = tmp_path / "csrun_cpu"
    script.write_text("#!/bin/sh\nSINGULARITY_IMAGE=/site.sif\nMOUNT_DIRS='/a,/b c'\nGRES_NODE=wafer\ntouch ran\n")
    script.chmod(0o755)
    (tmp_path / "admin.yaml").write_text("GRES_NODE: other\n")
    cswbuild.env |= {"PATH": f"{tmp_path}:/usr/bin:/bin", "VIRTUAL_ENV": sample_venv.path}
    before = set(cswbuild.home.rglob("*"))

    words = dry_run(cswbuild, "--mount-dirs=/d,/a", "python", "-v")
    mounts = {words[at + 1] for at, word in enumerate(words) if word == "--bind"}
    assert mounts == {"/a", "/b c", "/d", str(cswbuild.home)}
    assert (words[0], words[-2:]) == ("srun", ["python", "-v"])
    assert {"--exclusive", "--exclude=wafer"} <= set(words)
    assert "--pty" not in words
    assert "--mem=0" not in dry_run(cswbuild, "true", env={"SLURM_MEM_PER_CPU": "10"})
    assert "--mem=0" not in dry_run(cswbuild, "--use-sbatch", "true", env={"SBATCH_MEM_PER_NODE": "10"})
    for shared in (["--alloc_node=False"], ["--alloc-node", "False"], ["--no-alloc-node"]):
        fewer = dry_run(cswbuild, *shared, "--mount_dirs", "/d", "python", "-v")
        assert set(words) ^ set(fewer) == {"--exclusive", "--mem=0", "SLURM_OVERLAP=1", "--cpu-bind=none"}
    assert "--exclude=other" in dry_run(cswbuild, "--admin_defaults", tmp_path / "admin.yaml", "true")
    assert dry_run(cswbuild, "--use_sbatch", "true")[0] == "sbatch"
    assert dry_run(cswbuild, "--use-sbatch", "true", env=NO_SLURM)[0] == "env"
    assert cswbuild("exec", "--dry-run", "--json", "true").report["command"][-1] == "true"
    assert set(cswbuild.home.rglob("*")) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dry-run", "--mount-dirs=/a:b"], "cannot mount `/a:b`"),
        (["--dry-run", "--runtime=apptainer", "--image=oci:images:tag"], "as part of its path"),
        (["--mount-dirs=absent"], "there is no folder `absent`"),
        (["--runtime=docker"], "`docker` is not a runtime"),
        (["--runtime=podman", "--image=sif:a.sif"], "podman does not run a SIF"),
        (["--runtime=apptainer", "--image=sif:a.sif"], "there is no image `sif:a.sif`"),
        (["--runtime=apptainer", "--output=oci:images"], "does not run `oci:images`"),
        (["--site-script=absent"], "there is no file `absent`"),
        (["--alloc_node=perhaps"], "neither true nor false"),
    ],
)
def test_a_wrong_call_says_why(cswbuild, slurm, arguments, message):
    assert message in cswbuild("exec", *arguments, "--", "true", env=slurm.env, status=2).error


@pytest.mark.conda
def test_srun_and_sbatch_run_the_venv_in_apptainer(cswbuild, slurm, on_slurm, work):
    cswbuild.env |= {"PYTHONPATH": "/leak", "LD_LIBRARY_PATH": "/leak", "CSWBUILD_GRES_NODE": GRES_NODE}
    arguments = probing(work)

    seen = check_probe(cswbuild("exec", *arguments, cwd=work, status=7).stdout, work)
    job = slurm.finished(seen["env"]["SLURM_JOB_ID"])
    assert (job["ExcNodeList"], job["NumCPUs"]) == (GRES_NODE, "2")

    number = cswbuild("exec", "--use-sbatch", "--alloc_node=False", *arguments, cwd=work).stdout.split()[-1]
    job = slurm.finished(number)
    assert (job["ExcNodeList"], job["NumCPUs"], job["ExitCode"]) == (GRES_NODE, "1", "7:0")
    (log,) = work.glob("CS_*.log")
    assert "import greeter" in log.read_text()
    check_probe((work / f"{log.stem}_{number}.out").read_text(), work)


@pytest.mark.conda
def test_a_reserved_node_is_all_the_commands(cswbuild, slurm, on_slurm, site_sif):
    cswbuild.env |= {"CSWBUILD_BASE": f"sif:{site_sif}"}
    cpus = len(os.sched_getaffinity(0))
    with cswbuild.start(
        "exec", "sh", "-c", "nproc; echo $SLURM_JOB_ID.$SLURM_STEP_ID; cat", stdin=subprocess.PIPE
    ) as job:
        assert int(job.stdout.readline()) == cpus
        assert f"cpu=2,mem={NODE_MEGABYTES}M" in slurm("scontrol", "show", "step", job.stdout.readline().strip())
        assert job.communicate("typed\n", timeout=60)[0] == "typed\n"
    assert cswbuild("exec", "--alloc-node=False", "nproc").stdout == "1\n"

    number = cswbuild("exec", "--use-sbatch", "nproc").stdout.split()[-1]
    assert f"cpu=2,mem={NODE_MEGABYTES}M" in slurm.finished(number)["TRES"]
    assert int(next(cswbuild.home.glob(f"CS_*_{number}.out")).read_text().split()[-1]) >= 2


@pytest.mark.conda
def test_analyze_measures_all_of_a_reserved_node(cswbuild, on_slurm):
    (cswbuild.home / "slow.py").write_text("import time\ndef make():\n    while True:\n        yield time.sleep(0.02)")
    report = cswbuild("analyze", "--loader=slow:make", "--duration=0.5", "--json").report
    assert max(each["tasks"] for each in report["measurements"]) == len(os.sched_getaffinity(0))
    assert report["recommendation"]["tasks_per_node"] > 1


@pytest.mark.conda
def test_ctrl_c_and_a_terminal_reach_a_reserved_node(cswbuild, on_slurm):
    # Slurm signals the runtime too, which passes that on. A second signal would end an orderly exit.
    # It also ends squashfuse, so the program first maps in every page of its own code.
    code = """import ctypes, os, signal, time
signal.signal(2, lambda *_: os._exit(9))
for line in open("/proc/self/maps").readlines():
    if " r" in line and " /" in line:
        start, end = (int(word, 16) for word in line.split()[0].split("-"))
        ctypes.string_at(start, end - start)
print(flush=True)
time.sleep(60)"""
    with cswbuild.start("exec", "python", "-c", code) as process:
        assert process.stdout.readline() == "\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 9

    ours, theirs = pty.openpty()
    cswbuild("exec", "python", "-c", "import os; exit(5 + os.isatty(0))", stdin=theirs, stdout=theirs, status=6)
    os.close(ours)
    os.close(theirs)


@pytest.mark.conda
@pytest.mark.parametrize("limit", ["MaxMemPerCPU=200", "PartitionName=small Nodes=ALL MaxMemPerNode=500"])
def test_a_site_that_limits_memory_still_runs_the_command(cswbuild, on_slurm, limit):
    with Slurm(limit) as limited:
        cswbuild.env |= limited.env
        if "small" in limit:
            assert "MaxMem" not in cswbuild("exec", "python", "-V").stderr
            cswbuild.env |= {"SLURM_PARTITION": "small", "SBATCH_PARTITION": "small"}
        result = cswbuild("exec", "python", "-c", "print('ran')", timeout=60)
        assert (result.stdout, limit.split()[-1] in result.stderr) == ("ran\n", True)
        number = cswbuild("exec", "--use-sbatch", "python", "-V").stdout.split()[-1]
        assert limited.finished(number)["ExitCode"] == "0:0"


@pytest.mark.conda
def test_two_queued_jobs_each_keep_their_base(cswbuild, slurm, on_slurm, site_sif):
    probe = ["--", "python", "-c", "import greeter, os; print(os.path.isdir('/site'))"]
    slurm("scontrol", "update", "PartitionName=all", "State=DOWN")
    try:
        bases = [f"--base=sif:{site_sif}", "--base=host"]
        jobs = [cswbuild("exec", "--use-sbatch", base, *probe).stdout.split()[-1] for base in bases]
    finally:
        slurm("scontrol", "update", "PartitionName=all", "State=UP")
    assert [slurm.finished(job)["ExitCode"] for job in jobs] == ["0:0", "0:0"]
    assert [next(cswbuild.home.glob(f"CS_*_{job}.out")).read_text().split()[-1] for job in jobs] == ["True", "False"]


def test_each_choice_that_changes_the_image_has_a_sif_of_its_own(cswbuild, sample_venv):
    def sif_for(*options):
        words = dry_run(cswbuild, "--venv", sample_venv.path, *options, "true", env=NO_SLURM)
        return next(word for word in words if word.endswith(".sif"))

    choices = [[], ["--base=sif:a"], ["--base=sif:b"], ["--base=sif:a", "--flatten"], ["--base=oci:a"]]
    choices += [["--exclude=greeter"], ["--source=wheels"]]
    assert len({sif_for(*options) for options in choices}) == len(choices)
    assert sif_for("--base=sif:a") == sif_for(f"--base=sif:{cswbuild.home}/a", "--jobs=1")
