"""The outline of a debug args file, and the edit that turns the flag on."""

import importlib.util
import random

import pytest

from rig.commands import ROOT

spec = importlib.util.spec_from_file_location("flag", ROOT / "cluster/job/python/flag.py")
flag = importlib.util.module_from_spec(spec)
spec.loader.exec_module(flag)

LABEL = "debug_mgr { labels: [{key: 'a'}, <key: \"build_custom_worker\", value: 'True'>] }"
PIECES = ["debug_usr", "debug_mgr", "labels", "build_custom_worker", "true", "f", "{", "}", "<", ">", "[", "]", ":"]
PIECES += [",", ";", "\n", "\r", "# c }\n", "'s {'", '"\\""', '"', "-1.5e3", "\ufeff", "\udcff", "a { b: 1 }"]


@pytest.mark.parametrize(
    ("text", "is_on"),
    [
        ("debug_usr{build_custom_worker:t}", True),
        ("\ufeff# mine\rdebug_usr: < build_custom_worker: True; >", True),
        ("debug_usr { build_custom_worker: true } debug_usr { build_custom_worker: 0 }", False),
        ("debug_usr { build_custom_worker: true } broken {{", True),
        ("# debug_usr { build_custom_worker: true }", False),
        ("note: 'debug_usr { build_custom_worker: true }'", False),
        ("other { debug_usr { build_custom_worker: true } }", False),
        (LABEL, True),
        ("debug_usr { build_custom_worker: false }" + LABEL, False),
    ],
)
def test_the_flag_is_read_as_protobuf_would(text, is_on):
    assert flag.outline_of(text).is_flagged() == is_on


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("debug_usr { build_custom_worker: false } # why", "debug_usr { build_custom_worker: true } # why"),
        ("debug_usr <a: 1>", "debug_usr <a: 1 build_custom_worker: true >"),
        ("debug_usr {\n}", "debug_usr {\n  build_custom_worker: true\n}"),
        ("a: 1 # b", "a: 1 # b\ndebug_usr {\n  build_custom_worker: true\n}\n"),
        (LABEL, LABEL),
    ],
)
def test_the_edit_keeps_all_else(before, after):
    assert flag.with_flag(before) == after


def test_any_text_is_refused_or_gets_the_flag_and_keeps_its_comments():
    chance = random.Random(7)
    edited = 0
    for _ in range(20_000):
        text = " ".join(chance.choices(PIECES, k=chance.randrange(8)))
        try:
            after = flag.with_flag(text)
        except flag.Refusal as refusal:
            assert refusal.message.startswith("line ")
            continue
        edited += 1
        assert flag.outline_of(after).is_flagged(), text
        assert after.count("# c }") == text.count("# c }")
        assert flag.with_flag(after) == after
    assert edited > 1000
