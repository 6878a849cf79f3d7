"""pyspec gives the answers that `packaging`, `marshal` and `importlib` give, on seeded inputs."""

import importlib.util
import marshal
import os
import platform
import random
import subprocess
import sys
import sysconfig
import types
from pathlib import Path

import pytest
from packaging import markers, tags, utils
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

THIS_PYTHON = platform.python_version()
COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "~=", "==="]


@pytest.fixture
def rng():
    return random.Random(440)


def ask(question, cases):
    probe = Path(os.environ["CSWBUILD_TEST_BIN"]).parent / "tests" / "pyspec_probe"
    lines = "".join("\t".join([question, *case]) + "\n" for case in cases)
    result = subprocess.run([probe], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    return result.stdout.splitlines()


def assert_agrees(question, cases, oracle):
    def expected(case):
        try:
            return str(oracle(*case))
        except ValueError:
            return "invalid"

    wanted = [expected(case) for case in cases]
    assert len(set(wanted) - {"invalid"}) > 1
    answers = zip(cases, ask(question, cases), wanted, strict=True)
    differences = [f"{case}: {ours!r}, not {theirs!r}" for case, ours, theirs in answers if ours != theirs]
    assert not differences, "\n".join(differences[:10])


def pick(rng, *groups):
    return "".join(rng.choice(group) for group in groups)


def damaged(rng, text, characters):
    """The text, one time in four with a character dropped or added."""
    if rng.random() < 0.75:
        return text
    at = rng.randrange(len(text) + 1)
    return text[:at] + rng.choice([text[at + 1 :], rng.choice(characters) + text[at:]])


def plain_version(rng):
    """From few enough values that neighbours and equals are common."""
    return pick(
        rng,
        [""] * 15 + ["1!"],
        ["1", "1.0", "1.0", "1.0.0", "1.0.1", "1.1", "2"],
        ["", "", "", "", "a1", "b0", "rc1"],
        ["", "", "", ".post0", ".post1"],
        ["", "", "", ".dev0", ".dev1"],
        [""] * 12 + ["+cpu", "+9", "+10", "+cpu.1", "+1a"],
    )


def spelled_version(rng):
    def suffix(*labels):
        separators = ["", ".", "-", "_"]
        return rng.choice(["", pick(rng, separators, labels, separators, ["", "0", "07"])])

    text = pick(rng, ["", " ", "v", "V"], ["", "", "0!", "02!"], ["1", "01.20", "2024.1.0.0"])
    text += suffix("a", "alpha", "B", "beta", "c", "RC", "pre", "preview")
    text += rng.choice(["-3", suffix("post", "rev", "r")]) + suffix("dev")
    return damaged(rng, text + rng.choice(["", "", "+CU-128", "+00.007_0a"]), ".-_+!a1 ")


def test_versions_are_read_alike(rng):
    assert_agrees("version", [(spelled_version(rng),) for _ in range(5000)], Version)


def test_versions_are_ordered_alike(rng):
    cases = [(plain_version(rng), plain_version(rng)) for _ in range(10000)]
    assert_agrees("order", cases, lambda a, b: f"{Version(a) < Version(b)} {Version(a) == Version(b)}")


def test_specifiers_hold_alike(rng):
    def clause():
        return pick(rng, COMPARISONS, ["", " "], [plain_version(rng)], [""] * 5 + [".*"])

    def clauses():
        return damaged(rng, ",".join(clause() for _ in range(rng.choice([1, 1, 1, 2]))), ", =*")

    cases = [(clauses(), plain_version(rng)) for _ in range(20000)]
    assert_agrees("specifier", cases, lambda text, version: SpecifierSet(text).contains(version, prereleases=True))


def marker_text(rng, depth=2):
    if depth > 0 and rng.random() < 0.5:
        text = marker_text(rng, depth - 1) + rng.choice([" and ", " or "]) + marker_text(rng, depth - 1)
        return rng.choice([text, f"({text})"])
    ordered = ["==", "!=", "<", "<=", ">", ">=", " in ", " not in "]
    names, literals = rng.choice(
        [
            (["python_version", "python_full_version", "implementation_version"], ["3", "3.9", "3.11", "3.11.*"]),
            (["python_version", "platform_release"], ["3.8 3.11", "3.11.0", "5.0"]),
            (["sys_platform", "sys.platform", "os_name", "platform_system"], ["linux", "Linux", "posix", "win32"]),
            (["platform_machine", "platform_version"], ["x86_64", "aarch64 arm64", ""]),
            (["implementation_name", "platform_python_implementation"], ["cpython", "CPython", "PyPy"]),
            (["extra"], ["test", "Dev_Tools", "dev-tools", ""]),
        ]
    )
    quote = rng.choice("'\"")
    sides = [rng.choice(names), quote + rng.choice(literals) + quote]
    rng.shuffle(sides)
    return sides[0] + pick(rng, ["", " "], ordered, ["", " "]) + sides[1]


def marker_holds(text, target, extra):
    python, machine, _ = target.split()
    environment = {
        "python_version": python.rpartition(".")[0],
        "python_full_version": python,
        "implementation_version": python,
        "platform_machine": machine,
        "platform_release": "",
        "platform_version": "",
        "extra": extra,
    }
    return markers.Marker(text).evaluate(environment)


def test_markers_hold_alike(rng):
    targets = ["3.8.18 x86_64 2.17", "3.11.0 aarch64 2.28", "3.14.1 x86_64 2.36"]
    cases = [
        (damaged(rng, marker_text(rng), "() x"), rng.choice(targets), rng.choice(["", "test", "dev.tools"]))
        for _ in range(5000)
    ]
    assert_agrees("marker", cases, marker_holds)


def test_requirements_are_read_alike(rng):
    def described(text):
        parsed = Requirement(text)
        extras = ",".join(sorted({utils.canonicalize_name(extra) for extra in parsed.extras}))
        name = utils.canonicalize_name(parsed.name, validate=True)
        return f"{name} [{extras}] {parsed.specifier} @{parsed.url or ''} {parsed.marker is not None}"

    def requirement():
        return pick(
            rng,
            ["numpy", "Zope.Interface", " a_b "],
            ["", "", "[]", "[socks]", " [ Web , cli,web ] "],
            ["", "<3,>=1.0", " (==2.*)", " ~= 1.4", " @ https://files.example/a.whl;b ", "@file:///a"],
            ["", "", "; extra == 'test'", ';python_version<"3.9"'],
        )

    assert_agrees("requirement", [(damaged(rng, requirement(), "[]();@ "),) for _ in range(5000)], described)


def supported_tags(python, machine, glibc, threading):
    """In the order of `packaging`, but for `linux_*`, which cswbuild puts last."""
    aliases = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
    platforms = []
    for minor in range(glibc, 4 if machine == "x86_64" else 16, -1):
        platforms += [f"{name}_{machine}" for name in (f"manylinux_2_{minor}", aliases.get(minor)) if name]
    platforms.append(f"linux_{machine}")
    cpython = f"cp3{python}"
    return [
        *tags.cpython_tags((3, python), [cpython + threading], platforms),
        *tags.compatible_tags((3, python), cpython, platforms),
    ]


@pytest.mark.parametrize(
    ("python", "machine", "glibc", "threading"),
    [(8, "x86_64", 17, ""), (11, "x86_64", 36, ""), (13, "aarch64", 28, ""), (14, "x86_64", 28, "t")],
)
def test_wheels_are_ranked_alike(rng, python, machine, glibc, threading):
    ranks = {tag: rank for rank, tag in enumerate(supported_tags(python, machine, glibc, threading))}

    def described(filename, _target):
        name, version, build, its_tags = utils.parse_wheel_filename(filename)
        rank = min((ranks[tag] for tag in its_tags if tag in ranks), default=None)
        return f"{name} {version} {''.join(map(str, build))} {rank}"

    def filename():
        return pick(
            rng,
            ["numpy", "Zope.Interface", "a_b"],
            ["-1.0", "-2.7.1+cu128", "-1!2rc1", "-one"],
            ["", "", "", "-1", "-2b", "-b2"],
            ["-py3", "-py2.py3", "-py39", "-cp38", "-cp311", "-CP313", "-cp314", "-pp310"],
            ["-none", "-none", "-abi3", "-abi3.abi3t", "-cp38", "-cp311", "-cp313", "-cp314t"],
            ["-any", "-linux_x86_64", "-manylinux1_x86_64", "-manylinux_2_28_x86_64", "-musllinux_1_2_x86_64", ""],
            ["", "", ".manylinux2014_aarch64", ".manylinux_2_34_x86_64"],
            [".whl"] * 9 + [".zip"],
        )

    target = f"3.{python}.0 {machine} 2.{glibc} {threading}".strip()
    filenames = [filename() for _ in range(2000)] + [f"a-1-{tag}.whl" for tag in ranks]
    assert_agrees("wheel", [(name, target) for name in filenames], described)


def test_sources_are_hashed_alike(rng):
    magic = str(int.from_bytes(importlib.util.MAGIC_NUMBER, "little"))
    cases = [(rng.randbytes(size).hex(), magic, THIS_PYTHON) for size in [*range(40), 255, 256, 1000]]
    assert_agrees(
        "source-hash",
        cases,
        lambda source, *_: int.from_bytes(importlib.util.source_hash(bytes.fromhex(source)), "little"),
    )


def canonical(marshalled, filename=b"/image/module.py"):
    answers = ask("canonical", [(code.hex(), filename.hex(), THIS_PYTHON) for code in marshalled])
    return [bytes.fromhex(answer) for answer in answers]


def constant_text(rng, depth=2):
    if depth > 0 and rng.random() < 0.6:
        return "(" + "".join(constant_text(rng, depth - 1) + "," for _ in range(rng.randrange(4))) + ")"
    return rng.choice(
        ["None", "True", "...", "1", "1.0", "0.0", "-0.0", "2j", "-2**40", "b'name'", "'name'", "'two words'", "''"]
        + [r"'\xe9'", r"'\udc80'", "'long'*80", "(7,)*256"]
    )


@pytest.fixture
def sources(rng, tmp_path):
    """Some of the standard library, and modules that are full of constants."""
    paths = rng.sample(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")), 15)
    for number in range(10):
        paths.append(tmp_path / f"constants{number}.py")
        sets = ["{" + ",".join(constant_text(rng) for _ in range(8)) + "}" for _ in range(10)]
        paths[-1].write_text("".join(f"f = lambda x: (x[1:2] in {text}, {constant_text(rng)})\n" for text in sets))
    return paths


def compiled_elsewhere(paths, folder, hash_seed, marshal_version):
    program = """if True:
        import marshal, pathlib, sys
        folder, version, *paths = sys.argv[1:]
        for path in paths:
            print(marshal.dumps(compile(pathlib.Path(path).read_bytes(), folder + path, "exec"), int(version)).hex())
    """
    command = [sys.executable, "-c", program, folder, str(marshal_version), *paths]
    output = subprocess.check_output(command, env={**os.environ, "PYTHONHASHSEED": str(hash_seed)}, text=True)
    return [bytes.fromhex(line) for line in output.split()]


def all_code(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from all_code(constant)


def test_canonical_code_ignores_path_and_hash_seed_and_loads_equal(sources):
    first = compiled_elsewhere(sources, "/home/one", 1, marshal.version)
    # Version 2 has no references, no interning and no short forms. It has no slices either.
    second = compiled_elsewhere(sources, "/another", 2, 2 if sys.version_info < (3, 14) else marshal.version)
    results = canonical(first)
    assert results == canonical(second) == canonical(results)
    for original, result in zip(first, results, strict=True):
        assert marshal.loads(result) == marshal.loads(original)
        assert {code.co_filename for code in all_code(marshal.loads(result))} == {"/image/module.py"}
    assert sum(map(len, results)) <= sum(map(len, first))


@pytest.mark.parametrize(
    "filename",
    ["/é€😀.py".encode(), b"/caf\xe9.py", b"/\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80\xff\xe2\x82", b"/a" * 200],
)
def test_any_file_name_loads_as_python_would_decode_it(filename):
    [result] = canonical([marshal.dumps(compile("", "old", "exec"))], filename)
    assert marshal.loads(result).co_filename == filename.decode(errors="surrogateescape")


def test_a_set_keeps_each_of_its_nans():
    code = compile("", "old", "exec").replace(co_consts=(frozenset([float("nan"), float("nan")]),))
    [result] = canonical([marshal.dumps(code)])
    assert len(marshal.loads(result).co_consts[0]) == 2
