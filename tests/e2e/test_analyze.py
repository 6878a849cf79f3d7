"""`analyze` measures a loader in the worker image. How well it measures is in tests/trials/test_analyze.py."""

import os
import shutil

import pytest

from rig.commands import ROOT
from rig.wheels import make_wheel


@pytest.fixture
def analyze(cswbuild, sample_venv, podman):
    def call(*arguments, **options):
        settings = ["--venv", sample_venv, "--runtime", podman.as_runtime(), "--duration", "0.1", "--no-slurm"]
        return cswbuild("analyze", *settings, *arguments, **options)

    return call


def test_a_loader_gets_its_params_its_data_and_its_cpus(analyze, cswbuild, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rows").write_text("abc")
    (cswbuild.home / "p.yaml").write_text(f"rows: {tmp_path}/data/rows\nvalues: [1, '1', 0.5, true, null]")
    (cswbuild.home / "mine.py").write_text(
        "import os\n"
        "def make(params):\n"
        "    assert params['values'] == [1, '1', 0.5, True, None]\n"
        "    return [list(open(params['rows']).read()) * len(os.sched_getaffinity(0))]"
    )
    flags = ["--params=p.yaml", f"--mount_dirs={tmp_path}/data", "--available_nodes=3", "--target-rate=1"]
    report = analyze("--loader", "mine:make", "--json", *flags).report
    assert len(report["measurements"]) >= min(3, len(os.sched_getaffinity(0)))
    for each in report["measurements"]:
        assert each["samples_per_batch"] == 3 * each["cpus"]
        assert min(each["tasks"], each["samples_per_second"], each["peak_memory"]) > 0
    assert (report["estimate"]["total_nodes"], report["recommendation"]["total_nodes"]) == (3, 1)
    assert report["meets_target"]
    assert report["recommendation"]["num_workers_per_csx"] is None
    assert sorted(report["first_batch"]) == ["batch_seconds", "imports_seconds", "loader_seconds"]


def test_a_venv_with_a_recent_client_gets_the_option_that_its_jobs_take(analyze, cswbuild, venv, tmp_path):
    shutil.unpack_archive(make_wheel(tmp_path, "cerebras_appliance", "2.5.0"), venv.site, "zip")
    shutil.copy(ROOT / "examples/slurm/loader.py", cswbuild.home)
    said = analyze("--venv", venv, "--loader", "loader:batches", "--target-rate", "1").stdout
    assert ("  num_workers_per_csx: 1 " in said, "--total-nodes" in said, "num_workers:" in said) == (
        True,
        False,
        False,
    )
    assert " for imports, " in said


def test_the_example_gets_a_table_a_chart_and_advice(analyze, cswbuild):
    shutil.copy(ROOT / "examples/slurm/loader.py", cswbuild.home)
    result = analyze("--loader", "loader:batches", "--available-nodes", "4", "--target-rate", "1000000000")
    for part in ["SAMPLES/S", "#" * 24, "Estimate for 4 nodes", "Nothing reaches", "--total-nodes=4 --tasks-per-node="]:
        assert part in result.stdout
    assert "target-not-reached" in result.stderr


def test_a_model_zoo_run_goes_first_and_its_loader_shows_its_traceback(analyze, cswbuild):
    (model := cswbuild.home / "model").mkdir()
    (model / "run.py").write_text("print('validated')")
    (model / "data.py").write_text("def train_input_dataloader(params):\n    raise KeyError(params['shard'])")
    (model / "p.yaml").write_text("shard: seven")
    result = analyze("--", "python", "model/run.py", "CSX", "-p", "model/p.yaml", "--validate_only", status=1)
    assert "KeyError: 'seven'" in result.error
    assert 'data.py", line 2, in train_input_dataloader' in result.stderr.partition("validated\n")[2]


def test_nothing_is_measured_after_a_command_that_fails(analyze):
    result = analyze("--loader", "absent:make", "--json", "--", "python", "-c", "exit(5)", status=1)
    assert "status 5" in result.findings("command-failed")[0]["message"]
    assert "measurements" not in result.report


def test_a_loader_that_hangs_shows_where(analyze, cswbuild):
    (cswbuild.home / "mine.py").write_text("import time\ndef stuck():\n    yield 1\n    time.sleep(999)")
    result = analyze("--loader", "mine.py:stuck", "--loader-timeout", "2", status=1)
    assert "loader-timeout" in result.error
    assert "line 4 in stuck" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no loader"),
        (["--loader", "mine"], "`mine` names no loader"),
        (["--", "python", "run.py"], "names no params"),
        (["--loader", "a:b", "--params", "absent.yaml"], "absent.yaml"),
        (["--loader", "a:b", "--duration", "nan"], "no duration"),
    ],
)
def test_a_wrong_call_is_refused_before_any_build(cswbuild, arguments, message):
    assert message in cswbuild("analyze", *arguments, status=2).error
