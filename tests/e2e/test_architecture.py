"""ARCHITECTURE.md is true, and no two parts of a folder include each other, however indirectly."""

import graphlib
import re
from collections import defaultdict

import pytest

from rig.commands import ROOT

LIBRARIES = re.findall(r"^cswbuild_library\((\w+)(?: USES ([a-z ]+))?", (ROOT / "CMakeLists.txt").read_text(), re.M)
USES = {folder: set(used.split()) for folder, used in LIBRARIES}


def test_the_page_lists_what_the_build_allows():
    rows = re.findall(r"^\| `(\w+)/` \|.*\| ([a-z, ]*) ?\|$", (ROOT / "ARCHITECTURE.md").read_text(), re.M)
    assert {folder: set(re.findall(r"\w+", used)) for folder, used in rows} == USES


@pytest.mark.parametrize("folder", USES)
def test_the_parts_of_a_folder_form_no_cycle(folder):
    """A part is a subfolder, with the header and the source of the same name beside it."""
    includes = defaultdict(set)
    for file in [*(ROOT / folder).rglob("*.h"), *(ROOT / folder).rglob("*.cpp")]:
        part = file.relative_to(ROOT / folder).parts[0].partition(".")[0]
        includes[part] |= set(re.findall(rf'#include "{folder}/(\w+)', file.read_text())) - {part}
    assert includes
    graphlib.TopologicalSorter(includes).prepare()


def test_only_the_scanner_can_change_an_environment():
    """Elsewhere it is `const`, so the compiler refuses a change."""
    changeable = re.compile(r"(?<!const )(?<!::)\b(?:scanner::)?Environment ?[&*]|_ptr<(?:scanner::)?Environment>")
    files = [file for folder in USES for file in (ROOT / folder).rglob("*.[hc]*") if file.suffix in (".h", ".cpp")]
    assert {file.relative_to(ROOT).parts[0] for file in files if changeable.search(file.read_text())} == {"scanner"}
