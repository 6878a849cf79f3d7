"""What every way to install cswbuild must give."""

import os

from rig.commands import ROOT, run
from rig.images import read_image

FILES = [
    "bin/cswbuild",
    "share/bash-completion/completions/cswbuild",
    "share/doc/cswbuild/LICENSE",
    "share/man/man1/cswbuild.1",
]


def git_url(folder):
    """Of a new repository that holds the checkout as it is now, committed or not."""
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    git = [
        "git",
        f"--git-dir={folder}",
        f"--work-tree={ROOT}",
        "-c",
        "user.name=tests",
        "-c",
        "user.email=tests@invalid",
    ]
    run("git", "init", "--quiet", "--bare", folder, env=env)
    run(*git, "add", "--all", cwd=ROOT, env=env)
    run(*git, "commit", "--quiet", "--message=The checkout", cwd=ROOT, env=env)
    return f"git+{folder.as_uri()}"


def install_from_source(venv, requirement):
    """With the release preset's compiler and warnings, so that ccache has most objects already."""
    cache = ROOT / "build/release/CMakeCache.txt"
    strict = cache.exists() and "CMAKE_COMPILE_WARNING_AS_ERROR:UNINITIALIZED=ON" in cache.read_text()
    env = {"CXX": "c++", "CMAKE_ARGS": "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON" if strict else ""}
    venv.pip("install", "--no-cache-dir", requirement, env=env | os.environ, cwd=venv.path, timeout=3600)


def check_files(prefix):
    assert [name for name in FILES if not (prefix / name).is_file()] == []
    assert (prefix / "bin/cswbuild").read_bytes().startswith(b"\x7fELF")
    assert ".TH " in (prefix / "share/man/man1/cswbuild.1").read_text()
    completion = prefix / "share/bash-completion/completions/cswbuild"
    assert "cswbuild" in run("bash", "-c", 'source "$0" && complete -p cswbuild', completion)


def check_image(podman, image):
    """Of a venv that holds `greeter`."""
    assert podman.run(image, "greet", "worker").stdout == "hello worker\n"
    names = [member.name for layer in read_image(image).layers for member in layer]
    assert "opt/cswbuild/bin/greet" in names
    assert [name for name in names if name.startswith("opt/cswbuild/") and "cswbuild" in name[13:]] == []


def check_packs_its_own_venv(cswbuild, venv, without, registry, podman):
    """`venv` holds cswbuild, and is otherwise the same as `without`. `registry` speaks TLS."""
    check_files(venv.path)
    cswbuild.program = venv.path / "bin/cswbuild"
    version = venv.pip("list", "--format=freeze").partition("cswbuild==")[2].split()[0]
    assert cswbuild("--version").stdout == f"cswbuild {version}\n"

    push = ["--registry", registry.new_repository(), "--ca-cert", registry.certificate.path]
    expected = cswbuild.build(without, *push).report
    built = cswbuild.build(venv, *push).report
    assert (built["digest"], built["findings"]) == (expected["digest"], expected["findings"])
    check_image(podman, built["image"])

    cswbuild("hook", "install", "--venv", venv)
    assert cswbuild("hook", "status", "--venv", venv, "--json").report["hook"]["program"] == str(cswbuild.program)
    (cswbuild.home / "run.py").write_text("import os; print('CSWBUILD_LAUNCHED' in os.environ)")
    assert run(venv.python, "run.py", "CSX", env=cswbuild.env, cwd=cswbuild.home) == "True\n"
    assert cswbuild.build(venv, *push).report["digest"] == expected["digest"]
