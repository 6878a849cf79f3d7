"""Packages that a venv sees outside itself: in a module's tree, in the user's folder, behind a `.pth` file."""

import shutil

import pytest

from rig.bases import derive_base
from rig.natives import library
from rig.venvs import Venv
from rig.wheels import make_wheel

SITE = "lib/python3.11/site-packages"
CODEC = "import ctypes\nANSWER = ctypes.CDLL(__path__[0] + '/libfront.so').front()\n"


def unpack(folder, name, version="1.0", **options):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.unpack_archive(make_wheel(folder.parent / "wheels", name, version, **options), folder, "zip")


@pytest.fixture
def user(tmp_path):
    venv = Venv.make(tmp_path / "venv")
    unpack(venv.site, "trainer", requires=["codec"])
    return venv


@pytest.fixture
def module(tmp_path, cswbuild):
    """A tree as EasyBuild makes one, loaded. `codec` needs `helper`, and libraries by `$ORIGIN` and by a variable."""
    tree, other = tmp_path / "apps/codec/1.0", tmp_path / "apps/deep/2"
    deep = library(other / "lib/libdeep.so.2", "int deep(void) { return 40; }")
    near = library(tree / "lib/libnear.so.1", "int near(void) { return 2; }")
    code = "int deep(void), near(void); int front(void) { return deep() + near(); }"
    front = library(tmp_path / "libfront.so", code, deep, near, "-Wl,-rpath,$ORIGIN/../../..")
    files = {"codec/__init__.py": CODEC, "codec/libfront.so": front.read_bytes()}
    unpack(tree / SITE, "codec", files=files, requires=["helper"])
    for name in ("helper", "plots", "unused"):
        unpack(tree / SITE, name)
    cswbuild.env |= {"PYTHONPATH": tree / SITE, "LD_LIBRARY_PATH": other / "lib"}
    return tree / SITE


def inherited(result):
    return {name for name, package in result.packages.items() if package["place"] != "venv"}


def test_scan_says_where_each_lives(cswbuild, user, module, tmp_path):
    unpack(cswbuild.home / ".local" / SITE, "mine")
    unpack(tmp_path / "shared", "linked")
    unpack(tmp_path / "shared", "codec", "0.1")
    (user.site / "shared.pth").write_text(f"{tmp_path}/shared\n")
    unpack(tmp_path / "further", "far")
    (cswbuild.home / ".local" / SITE / "far.pth").write_text(f"{tmp_path}/further\n")
    config = user.path / "pyvenv.cfg"
    config.write_text(config.read_text().replace("packages = false", "packages = true"))
    outside = {each["name"]: each for each in cswbuild("scan", "--venv", user, "--json").report["outside"]}
    assert [outside[name]["place"] for name in ("codec", "linked", "mine", "far")] == [
        "pythonpath",
        "pth",
        *["user-site"] * 2,
    ]
    assert (outside["codec"]["version"], outside["codec"]["folder"]) == ("1.0", str(module))
    assert str(module) in cswbuild("scan", "--venv", user).stdout


def test_without_the_option_the_user_is_told_all_of_it(cswbuild, user, module):
    refused = cswbuild.build(user, status=3)
    (unmet,) = refused.findings("unmet-requirement")
    assert ("on `PYTHONPATH`" in unmet["message"], "`--inherit needed`" in unmet["hint"]) == (True, True)
    (lost,) = refused.findings("system-site-packages")
    assert lost["message"].endswith("`codec`, `helper`, `plots` and `unused`")
    assert "and 1 more" in cswbuild("check", "--venv", user, status=3).stderr
    assert "and 1 more" not in cswbuild("check", "--venv", user, "-v", status=3).stderr


@pytest.mark.parametrize("on_host", [True, False])
def test_what_is_needed_ships_with_its_libraries(cswbuild, user, module, repository, podman, debian_layout, on_host):
    base = "host" if on_host else debian_layout
    built = cswbuild.build(user, "--inherit", "needed", "--registry", repository, "--base", base)
    assert inherited(built) == {"codec", "helper"}
    assert podman.python(built.image, "import codec, helper; print(codec.ANSWER)") == "42"


def test_the_rehearsal_says_what_else_is_needed(cswbuild, user, module, podman):
    options = ["--import", "plots", "--runtime", podman.as_runtime()]
    (lacking,) = cswbuild.build(user, *options, "--inherit", "codec", status=3).findings("missing-code")
    assert "`--inherit plots`" in lacking["hint"]
    for is_remembered in (False, True):
        built = cswbuild.build(user, *options, "--inherit", "needed")
        assert inherited(built) == {"codec", "helper", "plots"}
        assert built.report["rehearsal"]["remembered"] == is_remembered


def test_the_order_is_pythons(cswbuild, user, module, tmp_path, repository, podman):
    unpack(user.site, "helper", "0.5")
    unpack(user.site, "clash", files={"plots.py": "VERSION = 'venv'"})
    unpack(tmp_path / "shared", "late", files={"trainer.py": "VERSION = 'late'", "late.py": ""})
    (user.site / "shared.pth").write_text(f"{tmp_path}/shared\n")
    (hidden,) = cswbuild.build(user, status=3).findings("shadowed-package")
    assert "`--inherit helper`" in hidden["hint"]
    built = cswbuild.build(user, "--inherit", "all", "--exclude", "unused", "--registry", repository)
    assert (inherited(built), built.findings("unknown-exclusion")) == ({"codec", "helper", "late", "plots"}, [])
    code = "import helper, late, plots, trainer; print(helper.VERSION, plots.VERSION, trainer.VERSION)"
    assert podman.python(built.image, code) == "1.0 1.0 1.0"


def test_what_the_base_has_is_not_shipped_again(cswbuild, user, module, debian_layout, tmp_path):
    files = {}
    for name, version in (("helper", "1.0"), ("codec", "0.9")):
        metadata = f"Name: {name}\nVersion: {version}\n"
        files[f"usr/lib/python3/dist-packages/{name}-{version}.dist-info/METADATA"] = metadata.encode()
    base = derive_base(tmp_path / "base", debian_layout, files)
    assert inherited(cswbuild.build(user, "--inherit", "needed", "--base", base)) == {"codec"}
    (other,) = cswbuild.build(user, "--base", base).findings("shadowed-package")
    assert (other["package"], "the base's 0.9" in other["message"]) == ("codec", True)
    (module / "helper.py").write_text("EDITED = True\n")
    assert inherited(cswbuild.build(user, "--inherit", "needed", "--base", base)) == {"codec", "helper"}


def test_what_was_added_by_hand_and_data_ship_too(cswbuild, user, module, repository, podman):
    for path in ("codec/added.py", "codec/new/deep.py", "loose.py", "../../../share/codec/table", "../../../share/no"):
        (module / path).parent.mkdir(parents=True, exist_ok=True)
        (module / path).write_text("WORD = 'here'")
    with (module / "codec-1.0.dist-info/RECORD").open("a") as record:
        record.write("../../../share/codec/table,,\n")
    built = cswbuild.build(user, "--inherit", "needed", "--registry", repository)
    code = """import codec.added, codec.new.deep, os, sys
for prefix in (codec.__path__[0] + "/../../../..", sys.prefix):
    print(os.listdir(prefix + "/share"), open(prefix + "/share/codec/table").read())
print(os.path.exists(codec.__path__[0] + "/../loose.py"))"""
    assert podman.python(built.image, code).splitlines() == [*["['codec'] WORD = 'here'"] * 2, "False"]
    assert built.findings("files-outside-venv") == []


def test_an_exclusion_moves_no_other_layer(cswbuild, user, module):
    cswbuild.build(user, "--inherit", "all")
    fewer = cswbuild.build(user, "--inherit", "all", "--exclude", "codec", "--allow", "unmet-requirement")
    assert not {"helper", "plots"} & {name for layer in fewer.layers("uploaded") for name in layer["packages"]}


def test_what_would_not_import_is_an_error(cswbuild, user, module, tmp_path):
    next(module.glob("helper*/__init__.py"), module / "helper.py").unlink()
    unpack(tmp_path / "shared", "linked")
    (tmp_path / "shared/utils.py").touch()
    (user.site / "shared.pth").write_text(f"{tmp_path}/shared\n")
    refused = cswbuild.build(user, "--inherit", "all", status=3)
    assert [each["package"] for each in refused.findings("missing-module")] == ["helper"]
    assert "`utils.py`" in refused.findings("dangling-path")[0]["message"]


def test_the_venvs_copy_stays_if_the_outside_one_cannot_ship(cswbuild, user, module):
    unpack(user.site, "helper", "0.5")
    (module / "helper-1.0.dist-info/RECORD").unlink()
    built = cswbuild.build(user, "--inherit", "needed", "--allow", "unlisted-package")
    assert (built.packages["helper"]["version"], "helper" in built.findings("inherited")[0]["message"]) == (
        "0.5",
        False,
    )


def test_bad_input_names_the_package_and_the_fix(cswbuild, user, module):
    assert "did you mean `codec`?" in cswbuild.build(user, "--inherit", "codek", status=2).stderr
    (module / "helper-1.0.dist-info/RECORD").unlink()
    (unlisted,) = cswbuild.build(user, "--inherit", "needed", status=3).findings("unlisted-package")
    assert (unlisted["package"], "--ignore-installed helper==1.0" in unlisted["hint"]) == ("helper", True)


def test_with_none_named_the_one_in_the_current_folder_is_used(cswbuild):
    unpack(Venv.make(cswbuild.home / ".venv").site, "local")
    found = cswbuild("scan")
    assert ("local" in found.stdout, "so `.venv` is used" in found.stderr) == (True, True)
