"""One venv with all that installers and their users leave behind works in the container as it does here."""

import os
import zipfile

import pytest

from rig.commands import run
from rig.installers import compiled_at_start
from rig.product import Cswbuild
from rig.venvs import Venv
from rig.wheels import make_wheel

NSPKG = (
    "import os, sys, types; p = os.path.join(sys._getframe(1).f_locals['sitedir'], 'oldspace');"
    "sys.modules.setdefault('oldspace', types.ModuleType('oldspace')).__path__ = [p]\n"
)

LEGACY = {
    "listed-1-py3.11.egg-info/PKG-INFO": "Name: listed\nVersion: 1\n",
    "listed-1-py3.11.egg-info/installed-files.txt": "PKG-INFO\n../listed.py\n../__pycache__/listed.pyc\n",
    "listed.py": "",
    "single.egg-info": "Name: single\nVersion: 2\n",
    "single.py": "",
    "folder-3.egg/EGG-INFO/PKG-INFO": "Name: folder\nVersion: 3\n",
    "folder-3.egg/folder.py": "",
    "easy-install.pth": "./folder-3.egg\n./zipped-4.egg\n",
}

SURVEY = """
import os, sys, importlib.metadata as metadata
import listed, single, folder, zipped, linked, space.a, space.b, oldspace.c, shared
print(sorted((each.name, each.version) for each in metadata.distributions()))
print(space.__file__, shared.OWNER, linked.WHERE, open(sys.prefix + "/share/a/data.txt").read())
print(os.listdir(space.__path__[0] + "/plugins"))
"""


@pytest.fixture(scope="module")
def odd_venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    contents = {
        "a": {"space/a.py": "", "shared.py": "OWNER = 'a'", "a-1.0.data/data/share/a/data.txt": "data"},
        "b": {"space/b.py": "", "shared.py": "OWNER = 'b'"},
        "c": {"oldspace/c.py": "", "c-1.0-nspkg.pth": NSPKG},
    }
    venv = Venv.make(folder / "venv", *(make_wheel(folder, name, files=files) for name, files in contents.items()))
    for name, text in LEGACY.items():
        (venv.site / name).parent.mkdir(parents=True, exist_ok=True)
        (venv.site / name).write_text(text)
    with zipfile.ZipFile(venv.site / "zipped-4.egg", "w", zipfile.ZIP_DEFLATED) as egg:
        egg.writestr("zipped.py", "")
        egg.writestr("EGG-INFO/PKG-INFO", "Name: zipped\nVersion: 4\n")
    (folder / "outside.py").write_text("WHERE = 'outside'")
    (venv.site / "linked.py").symlink_to(folder / "outside.py")
    (venv.site / "space/plugins").mkdir()
    (venv.site / ".wh.shared.py").write_text("")
    (venv.site / (".nfs" + "0" * 24)).write_text("")
    (venv.site / "dangling").symlink_to(folder / "absent")
    os.mkfifo(venv.site / "pipe")
    return venv


@pytest.fixture(scope="module")
def built(tmp_path_factory, odd_venv, registry):
    cswbuild = Cswbuild(tmp_path_factory.mktemp("home"), cache=tmp_path_factory.getbasetemp() / "cache")
    return cswbuild.build(odd_venv, "--registry", registry.new_repository())


def test_python_sees_the_same_on_both_sides(built, odd_venv, podman):
    assert podman.python(built.image, SURVEY) + "\n" == run(odd_venv.python, "-I", "-B", "-c", SURVEY)


def test_all_of_it_has_bytecode(built, podman):
    assert compiled_at_start(podman, built.image, "import listed, single, folder, linked, space.a, oldspace.c") == []


def test_eggs_are_packages(built):
    versions = {name: package["version"] for name, package in built.packages.items()}
    assert versions == dict.fromkeys("abc", "1.0") | {"listed": "1", "single": "2", "folder": "3", "zipped": "4"}


def test_two_owners_of_a_file_are_told_of_and_keep_their_own_layers(built):
    assert not any({"a", "b"} <= set(layer["packages"]) for layer in built.report["layers"])
    assert len(built.findings("conflicting-files")) == 1


def test_what_cannot_ship_is_named_and_left_out(built, podman):
    [finding] = built.findings("unshippable-file")
    assert all(name in finding["message"] for name in ("dangling", "pipe", ".wh.shared.py"))
    names = podman.python(built.image, "import os, shared; print(*os.listdir(os.path.dirname(shared.__file__)))")
    assert [name for name in names.split() if name.startswith((".", "dangling", "pipe"))] == []
