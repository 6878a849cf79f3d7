"""Names cannot steer a terminal, and a script still reads the true path."""

import json
import os
import pty
from contextlib import suppress

import pytest

ODD = "a\x1b[2J\u009b\u202e\u200fz"
SPELT = r"a\x1b[2J\xc2\x9b\xe2\x80\xae\xe2\x80\x8fz"


def drawn_by(cswbuild, *arguments):
    """All that a terminal gets from standard output and standard error."""
    ours, theirs = pty.openpty()
    drawn = b""
    with cswbuild.start(*arguments, stdout=theirs, stderr=theirs, env={"TERM": "dumb"}) as process:
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal's output with EIO.
            while piece := os.read(ours, 65536):
                drawn += piece
        os.close(ours)
    assert process.returncode == 0, drawn
    return drawn.decode()


def is_harmless(text):
    return not set(text) & set("\x1b\u009b\u202e\u200f")


@pytest.mark.parametrize("command", ["oci", "debug-args"])
def test_a_path_is_spelt_out_only_for_a_terminal(cswbuild, sample_venv, tmp_path, command):
    path = tmp_path / ODD
    words = (command, path) if command == "debug-args" else ("--output", f"{command}:{path}")
    drawn = drawn_by(cswbuild, *words, "--venv", sample_venv)
    assert is_harmless(drawn) and SPELT in drawn
    piped = cswbuild(*words, "--venv", sample_venv)
    assert str(path) in piped.stdout and is_harmless(piped.stderr)


def test_json_escapes_a_name_and_keeps_its_value(cswbuild, venv):
    (venv.site / ODD).touch()
    words = ("scan", "--venv", venv, "--json", "-q")
    for text in (cswbuild(*words).stdout, drawn_by(cswbuild, *words)):
        assert is_harmless(text)
        assert json.dumps(ODD)[1:] in json.dumps(json.loads(text))
