"""The manual is true: its commands run, its links lead somewhere, and its tables agree with the program."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import nullcontext

import pytest

from rig.clients import TO_LOAD, client_venv_at
from rig.commands import ROOT, run
from rig.images import copy_image
from rig.manual import NOT_RUN, PAGES, TUTORIAL, Page, runnable
from rig.product import Cswbuild
from rig.slurm import Slurm
from rig.tutorial import masked
from rig.usage import commands_of, described_options
from rig.wheels import make_wheel

# Stands in for a Cerebras job, which would need an appliance.
JOB = """
import os, sys
import numpy

if "--debug_args_path" in sys.argv:
    assert "CSWBUILD_PRESTEP" in os.environ, "the pre-step did not start"  # If it fails, so does this script.
"""

REFERENCE = Page("docs/reference.md")


def script_of(page):
    """test_tutorial.py follows the tutorial, whose jobs are real."""
    return "" if page == TUTORIAL else runnable("".join(page.blocks("sh")))


def needs_cluster(page):
    return re.search(r"\b(apptainer|cswbuild analyze|cswbuild exec(?! --help))\b", script_of(page))


@pytest.fixture(scope="module")
def numpy_wheel(tmp_path_factory):
    return make_wheel(tmp_path_factory.mktemp("numpy"), "numpy", files={"numpy/__init__.py": ""})


@pytest.fixture(scope="module")
def readers_venv(tmp_path_factory, numpy_wheel):
    venv = client_venv_at(tmp_path_factory.mktemp("readers") / "venv", TO_LOAD)
    for info in venv.site.glob("*.dist-info"):  # The tests' index does not have the client, so it is to be no package.
        shutil.rmtree(info)
    venv.install(numpy_wheel)
    return venv


@pytest.fixture(scope="module")
def site_registry(registry, debian_base):
    copy_image(debian_base, f"{registry.host}/site/python:3.11")
    return registry


@pytest.fixture
def reader(tmp_path_factory, readers_venv, numpy_wheel, index, podman):
    """Someone who follows the manual: a home with a venv, a model and a build tree, and the programs on PATH."""
    reader = Cswbuild(tmp_path_factory.mktemp("reader") / "home", cache=tmp_path_factory.getbasetemp() / "docs-cache")
    home = reader.home
    venv = readers_venv.copy(home / "venv")
    pip = f'#!/bin/sh\nexec {shlex.join([sys.executable, "-m", "pip", "--python", str(venv.python)])} "$@"\n'
    for folder in ("bin", "build", "data", "nltk_data"):
        (home / folder).mkdir()
    for name, text in {"cszoo": f"#!{venv.python}{JOB}", "pip": pip}.items():
        (home / "venv/bin" / name).write_text(text)
        (home / "venv/bin" / name).chmod(0o755)
    for name in ("run.py", "train.py"):
        (home / name).write_text(JOB)
    shutil.copy(ROOT / "examples/slurm/loader.py", home)
    (home / "data.py").write_text("from loader import batches as train_input_dataloader\n")
    (home / "params.yaml").write_text("batch_size: 2\n")
    (home / "build/release").symlink_to(reader.program.parent)
    (home / "bin/cswbuild").symlink_to(reader.program)
    (home / "bin/podman").symlink_to(podman.as_runtime())
    index.publish(numpy_wheel)
    del reader.env["CSWBUILD_OFFLINE"]
    reader.env |= {"PATH": f"{home}/bin:/usr/bin:/bin", "PIP_INDEX_URL": index.url, "CSWBUILD_DURATION": "0.1"}
    reader.env |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    return reader


def follow(page, reader, registry):
    script = re.sub(r"\b(registry|inside)\.example(:\d+)?", registry.host, script_of(page))
    assert not re.search(r"\.example\b|https?://", script), "only the tests' own servers may be contacted"
    (reader.home / "page.sh").write_text(script)
    variables = {name: str(value) for name, value in reader.env.items()}
    run("bash", "-euxo", "pipefail", "page.sh", cwd=reader.home, env=variables, stdin=subprocess.DEVNULL, timeout=900)


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page) and not needs_cluster(page)], ids=str)
def test_the_commands_run(page, reader, site_registry):
    with Slurm() if "images prune" in script_of(page) else nullcontext() as slurm:
        reader.env |= slurm.env if slurm else {}
        follow(page, reader, site_registry)


@pytest.mark.conda
@pytest.mark.parametrize("page", [page for page in PAGES if needs_cluster(page)], ids=str)
def test_the_commands_run_under_slurm(page, reader, site_registry, apptainer, site_sif):
    (reader.home / "cbcore.sif").symlink_to(site_sif)
    reader.site_config.write_text(f"base: sif:{site_sif}\n")
    with Slurm() as slurm:
        path = os.pathsep.join([reader.env["PATH"], str(apptainer.resolve().parent)])
        reader.env |= slurm.env | {"PATH": path, "APPTAINER_USERNS": "1"}
        follow(page, reader, site_registry)
        jobs = slurm("squeue", "--noheader", "--states=all", "--format=%i").split()
        assert {slurm.finished(job)["JobState"] for job in jobs} == {"COMPLETED"}


def test_each_command_that_is_not_run_is_shown_somewhere():
    lines = [line.strip() for page in PAGES for block in page.blocks("sh") for line in block.splitlines()]
    assert [start for start in NOT_RUN if not any(line.startswith(start) for line in lines)] == []
    assert all(os.access(ROOT / start, os.X_OK) for start in NOT_RUN if " " not in start)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_no_command_hides_in_another_kind_of_block(page):
    assert page.languages <= {"sh", "json", "lua", "python", "text", "yaml"}
    assert not re.search(r"\n\n {4,}\$? ?(cswbuild|pip|python3?|podman|apptainer) ", page.prose)
    assert not re.search(r"^(\$ |cswbuild )", "".join(page.blocks("text")), re.MULTILINE)


def test_the_label_is_set_as_the_manual_says(readers_venv):
    [snippet] = Page("docs/pre-step.md").blocks("python")
    labels = run(readers_venv.python, "-Bc", snippet + "print(dict(debug_args.debug_mgr.labels))")
    assert labels == "{'build_custom_worker': 'true'}\n"


def test_the_settings_files_are_read(cswbuild):
    blocks = [block for page in PAGES for block in page.blocks("yaml")]
    assert blocks
    for block in blocks:
        cswbuild.site_config.write_text(block)
        settings = cswbuild("config", "--json", env={"CSWBUILD_OFFLINE": None}).report["settings"]
        taken = {each["name"] for each in settings if str(cswbuild.site_config) in each["source"]}
        assert taken == set(re.findall(r"^([\w-]+):", block, re.MULTILINE))


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_and_anchors_resolve(page):
    for link in page.links:
        file, _, anchor = link.partition("#")
        if "://" not in link:
            target = (page.path.parent / file).resolve() if file else page.path
            assert target.exists(), link
            assert not anchor or anchor in Page(target).anchors, link


def test_the_readme_lists_each_page_once():
    listed = re.findall(r"\]\((.*?\.md)\)", Page("README.md").prose.partition("\n## The manual\n")[2])
    assert sorted([*listed, "README.md"]) == sorted(page.name for page in PAGES)


def test_the_readme_shows_only_output_that_the_tutorial_does():
    shown, real = (masked("".join(page.blocks("text"))).splitlines() for page in (Page("README.md"), TUTORIAL))
    assert shown
    assert [line for line in shown if line not in real] == []


def test_the_reference_has_each_command_as_the_help_does(cswbuild):
    usages = [re.search(r"Usage: (.*)", cswbuild(name, "--help").stdout)[1] for name in commands_of(cswbuild)]
    assert [row[0] for row in REFERENCE.rows("Commands")] == [usage.replace(" [OPTIONS]", "") for usage in usages]


def test_the_reference_has_each_option_as_the_help_does(cswbuild):
    described = set()
    for command in commands_of(cswbuild):
        for short, term, text in described_options(cswbuild, command):
            default = text.partition("(default: ")[2].removesuffix(")")
            described.add((f"{term}, {short}" if short else term, "(repeatable)" in text, default.lower()))
    described -= {("--help, -h", False, ""), ("--version, -V", False, "")}
    rows = [(term, "Repeatable." in text, default.lower()) for term, text, default in REFERENCE.rows("Options")]
    assert sorted(rows) == sorted(described)


def test_the_reference_has_the_man_pages_exit_statuses(cswbuild):
    section = cswbuild("man-page").stdout.partition(".SH EXIT STATUS\n")[2].partition(".SH")[0]
    entries = re.findall(r"\\fB(.*)\\fR\n((?:[^.].*\n)+)", section)
    assert REFERENCE.rows("Exit status") == [[status, " ".join(text.split())] for status, text in entries]


def fields_in(value, path=""):
    """Every key, with the way to it: `packages.name`."""
    if isinstance(value, list):
        return {field for item in value for field in fields_in(item, path)}
    items = value.items() if isinstance(value, dict) else ()
    return {field for key, item in items for field in {path + key, *fields_in(item, f"{path}{key}.")}}


def test_the_reference_has_the_json_of_a_build(cswbuild, venv, wheels, index):
    index.publish(*wheels.values())
    venv.edit("greeter/__init__.py", "hello", "howdy")
    [example] = REFERENCE.blocks("json")
    assert fields_in(cswbuild.build(venv, "--sbom", index=index.url).report) == fields_in(json.loads(example))


@pytest.mark.parametrize("command", ["scan", "config", "hook status", "exec --dry-run --runtime=podman true"])
def test_the_reference_names_the_json_fields_of_other_commands(cswbuild, sample_venv, command):
    report = cswbuild("--json", "--venv", sample_venv, *command.split()).report
    named = set(re.findall(r'[`"](\w+)[`"]', REFERENCE.path.read_text().partition("\n## JSON\n")[2]))
    assert {field.rpartition(".")[2] for field in fields_in(report)} - named == set()
