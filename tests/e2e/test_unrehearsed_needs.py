"""What a build can tell, with nothing run, of the files that added programs and editables need."""

import shlex

import pytest

from rig.commands import run
from rig.conda import conda_python
from rig.natives import library, program
from rig.product import settle
from rig.venvs import Venv, plain_editable

# As `java` does, it finds its tree by its own path, reads a file there, and then loads a library from there.
LAUNCHER = r"""
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) {
  char path[4200], *tree = dirname(dirname(realpath("/proc/self/exe", 0)));
  sprintf(path, "%s/lib/machine.cfg", tree);
  if (!fopen(path, "r")) return 1;
  sprintf(path, "%s/lib/server/libmachine.so", tree);
  int (*start)(void) = dlsym(dlopen(path, RTLD_NOW), "start");
  printf("%d\n", start());
}
"""
GIT = "import subprocess\n"
ASKING_GIT = {
    "scm": {"__init__.py": "from setuptools_scm import get_version\n__version__ = get_version(root='..')"},
    "listed": {"__init__.py": GIT + "VERSION = subprocess.check_output(\n    ['git', 'describe', '--tags']\n)"},
    "shell": {"__init__.py": "import os\ndef head():\n    return os.popen('git rev-parse HEAD').read()\nAT = head()"},
    "tried": {"__init__.py": "try:\n    import git\n    AT = git.Repo('.').head\nexcept Exception:\n    AT = None"},
    "versioneer": {
        "__init__.py": "from . import _version\n__version__ = _version.get_versions()['version']",
        "_version.py": "def pieces():\n    run(GITS, ['describe'])\ndef get_versions():\n    return pieces()",
    },
}
NOT_ASKING_GIT = {
    "later": {"__init__.py": GIT + "def log_commit():\n    subprocess.run(['git', 'rev-parse', 'HEAD'])"},
    "main": {"__init__.py": GIT + "if __name__ == '__main__':\n    subprocess.run(['git', 'describe'])"},
    "prose": {"__init__.py": "'''Run `git describe`.'''\n# os.system('git describe')\nVERSION = str('git')"},
    "fallback": {
        "__init__.py": "try:\n    from ._version import version\nexcept ImportError:\n"
        "    from setuptools_scm import get_version\n    version = get_version()"
    },
    "docs": {"conf.py": GIT + "release = subprocess.getoutput('git describe')", "__init__.py": ""},
}
HERE = "import os, sys\nfrom pathlib import Path\n"
READING = {
    "joined": "open(os.path.join(os.path.dirname(__file__), '..', '..', 'joined', 'a'))",
    "formatted": "top = Path(__file__).parents[2]\nopen(f'{top}/formatted/a')",
    "searched": "top = Path(__file__)\nwhile not (top / 'x').exists():\n    top = top.parent\ntop / 'searched'",
    "imported": "sys.path.append(os.path.dirname(__file__) + '/../../imported')",
    "named": "import app\nPath(app.__file__).parent.parent.parent / 'named'",
}
NOT_READING = {
    "scripts": "'''See https://example.com/app/scripts/a and `scripts/`, or \"scripts\".'''\nprint(__file__)",
    "linked": "print(Path(__file__).parents[2], 'https://example.com/linked/a')  # 'linked'",
    "images": "open(os.path.join(os.path.dirname(__file__), 'static', 'images'))",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def left_out(cswbuild, tmp_path):
    """The warnings' messages for an editable that has these files, with its packages in `src`."""
    venv = Venv.make(tmp_path / "bare")

    def check(files):
        plain_editable(venv, write(tmp_path / "project", files))
        (venv.site / "app.pth").write_text(f"{tmp_path}/project/src")
        settle()
        return [
            each["message"] for each in cswbuild("check", "--venv", venv, "-v", "--json").findings("editable-left-out")
        ]

    return check


def test_the_hint_for_a_programs_data_makes_it_work(cswbuild, sample_venv, tmp_path, debian_base, repository, podman):
    tree = write(tmp_path / "kit", {"lib/machine.cfg": ""})
    deep = library(tmp_path / "system/libdeep.so.2", "int deep(void) { return 42; }")
    library(tree / "lib/server/libmachine.so", "int deep(void); int start(void) { return deep(); }", deep)
    cswbuild.env |= {"LD_LIBRARY_PATH": deep.parent}
    (tmp_path / "machine").symlink_to(program(tree / "bin/machine", LAUNCHER))
    options = ["--add-program", tmp_path / "machine", "--add-program", "file", "--base", debian_base]

    warnings = cswbuild("check", "--venv", sample_venv, "--json", *options).findings("missing-data", "warning")
    assert sorted(each["message"].split("`")[1] for each in warnings) == ["file", "machine"]
    options += [word for each in warnings for word in shlex.split(each["hint"].split("`")[1])]
    built = cswbuild.build(sample_venv, *options, "--registry", repository)
    assert built.findings(level="warning") == []
    assert podman.run(built.image, "sh", "-c", "machine; echo a | file -b -").stdout == "42\nASCII text\n"


def test_a_program_that_needs_only_libraries_gets_no_warning(cswbuild, sample_venv, tmp_path):
    tree = write(tmp_path / "kit", {"share/doc/README": "", "lib/other.cfg": ""})
    library(tree / "lib/libdeep.so.2", "int deep(void) { return 0; }")
    link = [tree / "lib/libdeep.so.2", "-Wl,-rpath,$ORIGIN/../lib"]
    tool = program(tree / "bin/tool", "int deep(void); int main(void) { return deep(); }", *link)
    assert cswbuild("check", "--venv", sample_venv, "--add-program", tool, "--json").findings(level="warning") == []


@pytest.mark.parametrize("name", ASKING_GIT)
def test_an_editable_that_asks_git_at_import_is_told_of(left_out, tmp_path, name):
    packages = NOT_ASKING_GIT | {name: ASKING_GIT[name]}
    files = {f"src/{package}/{file}": code for package, each in packages.items() for file, code in each.items()}
    run("git", "init", "--quiet", tmp_path / "project")
    asking = tmp_path / "project/src" / name / "__init__.py"
    assert left_out(files) == [f"importing `{asking}` asks git about the checkout, which the workers will lack"]


@pytest.mark.parametrize("name", READING)
def test_a_folder_is_left_out_only_if_the_code_can_get_to_it(left_out, tmp_path, name):
    modules = NOT_READING | {name: READING[name]}
    files = {f"src/app/{module}.py": HERE + code for module, code in modules.items()}
    [message] = left_out(files | {f"{module}/a": "" for module in modules})
    assert message.split("`")[1::2] == [str(tmp_path / "project" / name)]


def test_a_name_alone_is_no_use_of_a_folder_unless_some_module_finds_the_project(left_out):
    code = HERE + "sys.path.append(os.path.dirname(__file__) + '/../..')\ndef load(top): open(top / 'images')"
    assert left_out({"src/app/load.py": code, "images/a": ""}) == []
    [message] = left_out({"src/app/paths.py": HERE + "TOP = Path(__file__).resolve().parents[2]"})
    assert "project/images`" in message


@pytest.mark.conda
def test_a_library_that_conda_finds_in_its_environment_is_not_missing(cswbuild):
    """python-magic finds its library so."""
    (cswbuild.home / "finder.py").write_text("import ctypes.util\nctypes.CDLL(ctypes.util.find_library('sqlite3'))")
    environment = conda_python("3.8").parents[1]
    checked = cswbuild("check", "--venv", environment, "--import", "finder", "--runtime", "none", "--json")
    assert checked.findings("missing-library") + checked.findings("does-without") == []


def test_a_standing_runtime_of_none_stops_neither_exec_nor_analyze(cswbuild, sample_venv, podman):
    cswbuild.config.write_text("runtime: none\n")
    cswbuild.env |= {"VIRTUAL_ENV": sample_venv.path, "PATH": f"{podman.as_runtime().parent}:/usr/bin:/bin"}
    assert "podman run" in cswbuild("exec", "--dry-run", "--", "true").stdout
    assert "`none` is not a runtime" in cswbuild("exec", "--runtime", "none", "--", "true", status=2).error
    (cswbuild.home / "loader.py").write_text("def batches():\n    return [[1], [2]]")
    analyzed = cswbuild("analyze", "--loader", "loader:batches", "--duration", "0.1", env={"SLURM_JOB_ID": "1"})
    assert "Recommended" in analyzed.stdout
