"""What a worker's report may say of an exception, and what it reads of the system."""

import json
import os
import random
import re
import string
import types

import pytest

from rig.commands import ROOT, run

report = types.ModuleType("worker_report")
report.ENTRY = "/cswbuild-report-to/"
for source in ("support/credentials/variables.py", "contents/worker_report.py"):
    exec((ROOT / source).read_text(), vars(report))


def made_up(length, letters=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(seed).choices(letters, k=length))


def traceback_of(message, variables=()):
    try:
        try:
            raise ValueError(message)
        except ValueError as cause:
            raise ImportError(repr(message)) from cause
    except ImportError as error:
        return report.traceback_of(error, list(dict(variables).items()))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("hunter2", "cannot log in with {}"),
        ("abc", "no such project: /data/{}/shards"),
        ("two\nlines 'quoted'", "{}"),
        ("correct-horse", "x{}x"),
        ("/scratch/private-project", "No such file or directory: '{}/a'"),
    ],
)
def test_a_variables_value_is_replaced_by_its_name(value, message):
    text = traceback_of(message.format(value), {"SETTING": value, "EMPTY": "", "ONE": "1"})
    assert text.count("$SETTING") == 2
    assert value.split()[0] not in text.replace(__file__, "")


def test_a_word_of_a_value_is_replaced_too():
    assert "swordfish" not in traceback_of("refused swordfish", {"DATABASE": "postgres://me:swordfish@db/a"})


@pytest.mark.parametrize(
    ("secret", "message"),
    [
        ("hunter2", "cannot reach https://me:{}@host.example/a"),
        ("hunter2", "403 for url: https://host.example/a?sig={}"),
        ("hunter2", "bad settings {{'db_password': 'my {}'}}"),
        ("hunter2", "Authorization: Bearer {}"),
        ("hunter2", "invalid token '{}'"),
        ("hunter2", "-----BEGIN PRIVATE KEY-----\n{}\n"),
        ("a" * 34, "refused hf_{}"),
        (made_up(16, string.ascii_uppercase), "refused AKIA{}"),
        (made_up(40, "0123456789abcdef"), "refused {}"),
        (made_up(12) + "/" + made_up(12, seed=1) + "+" + made_up(14, seed=2), "refused {}"),
    ],
)
def test_a_credential_is_hidden(secret, message):
    assert secret not in traceback_of(message.format(secret))


def test_random_keys_are_hidden():
    keys = [made_up(random.Random(seed).randint(32, 64), seed=seed) for seed in range(300)]
    assert [key for key in keys if key in report.without_credentials(f"refused {key}.")] == []


@pytest.mark.parametrize(
    "message",
    [
        "/lib/x86_64-linux-gnu/libc.so.6: version `GLIBC_2.36' not found (required by /opt/9f8e7d6c5b4a3f2e/b.so)",
        "/opt/_C.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN3c104impl3cow11cow_deleterEPv",
        "cannot import name 'AutoModelForSequenceClassification' from 'transformers'",
        "No module named 'cerebras.modelzoo.data_preparation.hf_data_processor'",
    ],
)
def test_the_usual_causes_stay_legible(message):
    assert f"ValueError: {message}\n" in traceback_of(message, {"LANG": "C.UTF-8", "SHLVL": "6"})


def test_source_is_shown_unless_it_has_a_string_and_the_whole_is_short():
    try:
        int("literal-in-source"[:0])
    except ValueError as error:
        assert "literal-in-source" not in report.traceback_of(error, [])
    text = traceback_of("word " * 100_000)
    assert "raise ImportError(repr(message)) from cause" in text
    assert len(text) <= 12_000


def test_any_text_is_json():
    value = {'"\\\n\0é': [True, 1, "\x7f\u2028"], "": {}}
    assert json.loads(report.as_json(value)) == value


def test_symbol_versions_are_those_that_readelf_lists(tmp_path):
    (tmp_path / "libcut.so.1").write_bytes(b"\x7fELF\2\1" + b"\xff" * 58)
    (tmp_path / "libtext.so").write_text("GROUP ( libc.so.6 )")
    libraries = report.system_libraries([str(tmp_path)])
    assert not {"libcut.so.1", "libtext.so"} & set(libraries)
    for name in ("libc.so.6", "libstdc++.so.6", "libz.so.1"):
        listing = run("readelf", "--version-info", "--wide", run("gcc", f"-print-file-name={name}").strip())
        assert libraries[name] == re.findall(r"Index: \d+ +Cnt: \d+ +Name: (\S+)", listing)


def test_a_module_is_hidden_only_if_python_would_take_another(tmp_path):
    shipped = ["plain.py", "package/__init__.py", "regular/__init__.py", "regular/a.py", "spread/a.py", "merged/a.py"]
    live = ["plain/__init__.py", "package.py", "regular/a.py", "spread/b.py", "merged/a.py", "own.py", "plain.txt"]
    for file in [*(f"root/site/{name}" for name in shipped), *(f"live/{name}" for name in live)]:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    stdlib, root, site, live = (
        os.path.dirname(os.__file__),
        *(str(tmp_path / at) for at in ("root", "root/site", "live")),
    )
    assert report.hidden_modules(root, [live, stdlib, site]) == ["merged", "package", "plain"]
    assert report.hidden_modules(root, [stdlib, site, live]) == []
