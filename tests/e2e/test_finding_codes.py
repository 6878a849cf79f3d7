"""The sources, docs/findings.md and the table behind `--allow` name the same codes."""

import re

from rig.commands import ROOT

ALLOWANCES = ROOT / "cli/settings/allowances.cpp"
CODE = r'"([a-z]+(?:-[a-z]+)*)"'
TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'|.', re.DOTALL)

# The resolver tells its own failures apart by these, and reports them all as `index-unavailable`.
INTERNAL = {"bucket-denied", "busy", "too-slow"}
# Whoever reads a tar words this one anew.
INTERNAL |= {"bad-archive"}
# The key under which the job's Python gives one.
INTERNAL |= {"code"}


def files_in(folder):
    return [*folder.rglob("*.cpp"), *folder.rglob("debug_args.py")]


def sources():
    folders = [folder for folder in ROOT.iterdir() if folder.name not in ("build", "tests") and any(folder.glob("*.h"))]
    return "\n".join(file.read_text() for folder in folders for file in files_in(folder) if file != ALLOWANCES)


def arguments_from(text, start):
    """The arguments between `start` and the bracket that closes them."""
    arguments, depth = [""], 0
    for match in TOKEN.finditer(text, start):
        depth += (match[0] in "({[") - (match[0] in ")}]")
        if depth < 0:
            break
        if depth == 0 and match[0] == ",":
            arguments.append("")
        else:
            arguments[-1] += match[0]
    return arguments


def codes_in(text):
    """Those of a `Finding`, the fourth argument of an `Error`, and those that a code is compared with."""
    places = re.findall(r"\bcode(?:\(\))? [=!]?= ([^,;{]*)", text)
    for error in re.finditer(r"(?<=[({])\s*Failure::\w+,", text):
        places += arguments_from(text, error.start())[3:]
    return {code for place in places for code in re.findall(CODE, place)} - INTERNAL


def documented_levels():
    rows = re.findall(r"^\| `([^`]+)` \| ([^|]+) \|", (ROOT / "docs/findings.md").read_text(), re.MULTILINE)
    assert len(rows) == len(dict(rows)), "a code has two rows"
    return dict(rows)


def test_every_code_has_a_row():
    codes = codes_in(sources())
    assert {"file-changed", "modified-files", "stale-dist-info", "tls"} <= codes
    assert codes - documented_levels().keys() == set()


def test_every_row_has_a_code():
    assert documented_levels().keys() - set(re.findall(CODE, sources())) == set()


def test_the_errors_that_checks_find_can_be_allowed():
    allowable = set(re.findall(rf"^ +{CODE},$", ALLOWANCES.read_text(), re.MULTILINE))
    found = set(re.findall(rf"\.level = Level::error,\s*\.code = {CODE}", sources()))
    assert "unmet-requirement" in found
    assert found - allowable == set()
    assert allowable - {code for code, level in documented_levels().items() if "error" in level} == set()
