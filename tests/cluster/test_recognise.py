"""Which commands count as Cerebras jobs."""

import runpy

import pytest

from rig.commands import ROOT

recognise = runpy.run_path(ROOT / "cluster/job/python/recognise.py")


@pytest.mark.parametrize(
    ("line", "may_be", "surely"),
    [
        ("models/gpt/run.py --params=a.yaml", True, True),
        ("models.gpt.run CSX", True, True),
        ("/venv/bin/cszoo fit a.yaml", True, True),
        ("cerebras.modelzoo.cli.main validate a.yaml", True, True),
        ("src/cerebras/modelzoo/cli/main.py fit a.yaml", True, True),
        ("./cli/main.py fit a.yaml", True, True),
        ("train.py CSX -p a.yaml", True, True),
        ("save.py --debug_args_path a.txt", True, False),
        ("rerun.py -p 80", False, False),
        ("other/cli/main.py validate", False, False),
        ("train.py --epochs 3", False, False),
    ],
)
def test_a_command_is_a_job_by_its_program_and_its_words(line, may_be, surely):
    program, *arguments = line.split()
    assert recognise["may_be_job"](program, arguments) == may_be
    assert recognise["is_surely_job"]([program, *arguments]) == surely
