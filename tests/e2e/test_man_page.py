"""The man page, as mandoc reads it, and the help that comes from the same tables."""

import re
import subprocess

import pytest

from rig.commands import run
from rig.usage import commands_of, examples_of, options_of


@pytest.fixture
def page(cswbuild):
    """As a terminal shows it, without its bold and underlining."""
    return re.sub(".\b", "", run("mandoc", "-Tutf8", input=cswbuild("man-page").stdout))


def test_mandoc_misses_nothing_but_the_date(cswbuild):
    lint = subprocess.run(["mandoc", "-Tlint"], input=cswbuild("man-page").stdout, capture_output=True, text=True)
    [complaint] = (lint.stdout + lint.stderr).splitlines()
    assert "missing date" in complaint


def test_it_has_the_usual_sections_and_the_version(cswbuild, page):
    sections = "NAME,SYNOPSIS,DESCRIPTION,COMMANDS,OPTIONS,SETTINGS,ENVIRONMENT,FILES,EXIT STATUS,EXAMPLES,SEE ALSO"
    assert re.findall(r"^[A-Z ]+$", page, re.MULTILINE) == sections.split(",")
    assert page.splitlines()[-1].startswith(cswbuild("--version").stdout.strip())


def test_every_command_option_and_example_can_be_pasted_from_it(cswbuild, page):
    lines = [line.strip() for line in page.splitlines()]
    for command in commands_of(cswbuild):
        assert re.search(r"^Usage: (.*)", cswbuild(command, "--help").stdout, re.MULTILINE)[1] in lines
        examples = examples_of(cswbuild, command)
        assert examples
        assert set(examples) <= set(lines)
        for flag in options_of(cswbuild, command) - {"--help", "--version"}:
            variable = "CSWBUILD_" + flag[2:].upper().replace("-", "_")
            assert re.search(rf"^ {{7}}(-\w, )?{flag}\b(.+\n|\n)+? +Variable: {variable}\.", page, re.MULTILINE), flag
    assert "Variable: CSWBUILD_VENV. Default: $VIRTUAL_ENV, else $CONDA_PREFIX" in " ".join(page.split())


def test_help_leads_with_the_options_that_matter_and_the_rest_still_work(cswbuild, sample_venv):
    described, _, named = cswbuild("scan", "--help").stdout.partition("Also accepted")
    assert "--venv DIR" in described
    assert "--compression" not in described
    assert "--compression" in named
    assert "greeter" in cswbuild("scan", "--venv", sample_venv, "--compression", "zstd").stdout
