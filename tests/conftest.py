"""Fixtures for every Python test. Those of the session are shared: a test must not change them."""

import shutil
import tempfile
from pathlib import Path

import pytest

from rig.bases import aged_files, derive_base
from rig.clients import TO_RUN, client_venv_at
from rig.commands import RIG_CACHE
from rig.conda import conda_program
from rig.images import copy_image, write_layout
from rig.index import serving_index
from rig.jobs import Submitter
from rig.podman import Podman
from rig.product import Cswbuild
from rig.registry import Registry, htpasswd_auth
from rig.servers import Certificate, refusing
from rig.sifs import make_site_sif
from rig.tokens import token_auth
from rig.venvs import Venv
from rig.wheels import make_samples

pytest.register_assert_rewrite("rig.combinations")


@pytest.fixture
def cswbuild(tmp_path, tmp_path_factory):
    """The program in a fresh home. Its cache is the session's, so a base is packed or inspected only once."""
    program = Cswbuild(tmp_path / "home", cache=tmp_path_factory.getbasetemp() / "cache")
    # What another test's index served must not answer for this one's.
    for section in ("wheels-*", "records-*", "index-*"):
        for folder in program.cache.glob(section):
            shutil.rmtree(folder)
    return program


@pytest.fixture
def cold_cswbuild(tmp_path):
    """The program in a fresh home with an empty cache."""
    return Cswbuild(tmp_path / "cold-home")


@pytest.fixture
def public_path():
    """Like `tmp_path`, but any user can reach it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    return make_samples(tmp_path_factory.mktemp("wheels"))


@pytest.fixture(scope="session")
def sample_venv(tmp_path_factory, wheels):
    """Holds `wheels`, installed by pip."""
    return Venv.make(tmp_path_factory.mktemp("sample") / "venv", *wheels.values())


@pytest.fixture
def venv(tmp_path, sample_venv):
    """A copy of `sample_venv` that the test may change."""
    return sample_venv.copy(tmp_path / "venv")


@pytest.fixture
def user(cswbuild, tmp_path):
    """Someone who submits jobs from a venv with the hook, and whose workers get snapshots."""
    user = Submitter(cswbuild, client_venv_at(tmp_path / "venv", TO_RUN))
    user.install_hook()
    cswbuild.env |= {"CSWBUILD_OUTPUT": f"dir:{tmp_path}/packages"}
    return user


@pytest.fixture
def index(tmp_path):
    with serving_index(tmp_path / "index") as index:
        yield index


@pytest.fixture
def dead_host():
    with refusing() as host:
        yield host


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate.make(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture
def repository(registry):
    """An empty repository of `registry`, as HOST:PORT/NAME."""
    return registry.new_repository()


@pytest.fixture(scope="session")
def tls_registry(tmp_path_factory, certificate):
    with Registry(tmp_path_factory.mktemp("tls-registry"), certificate) as registry:
        yield registry


@pytest.fixture(scope="session")
def basic_registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("basic-registry")
    with Registry(folder, auth=htpasswd_auth(folder)) as registry:
        yield registry


@pytest.fixture(scope="session")
def bearer_registry(tmp_path_factory, certificate):
    with token_auth(certificate) as auth, Registry(tmp_path_factory.mktemp("bearer-registry"), auth=auth) as registry:
        yield registry


@pytest.fixture(scope="session")
def debian_layout(tmp_path_factory):
    """Debian 12 with Python, as `oci:DIR:TAG`."""
    config = {"Env": ["PATH=/usr/sbin:/usr/bin:/sbin:/bin", "FROM_BASE=kept"], "Cmd": ["bash"], "WorkingDir": "/srv"}
    return write_layout(tmp_path_factory.mktemp("debian"), [(RIG_CACHE / "debian.tar").read_bytes()], config)


@pytest.fixture(scope="session")
def debian_base(registry, debian_layout):
    """The same image in `registry`."""
    name = f"{registry.host}/bases/debian:12"
    copy_image(debian_layout, name)
    return name


@pytest.fixture(scope="session")
def old_glibc_layout(tmp_path_factory, debian_layout):
    """A base on which `manylinux_2_33` code loads and `manylinux_2_34` code does not, as `oci:DIR:TAG`."""
    return derive_base(tmp_path_factory.mktemp("old-glibc"), debian_layout, aged_files())


@pytest.fixture(scope="session")
def podman():
    with Podman() as podman:
        yield podman


@pytest.fixture(scope="session")
def crane():
    return conda_program("crane")


@pytest.fixture(scope="session")
def apptainer():
    """The program's path. Mark the test `conda`."""
    return conda_program("apptainer")


@pytest.fixture(scope="session")
def site_sif(apptainer, tmp_path_factory):
    """Stands for a site's image. Mark the test `conda`."""
    return make_site_sif(apptainer, tmp_path_factory.mktemp("site-sif"))


@pytest.fixture(params=["image", "snapshot"])
def build_either(request, cswbuild, venv, debian_base, repository, tmp_path):
    """Builds `venv` in each form that an IMAGE has, and returns the name."""

    def build():
        if request.param == "image":
            return cswbuild.build(venv, "--base", debian_base, "--registry", repository).image
        built = cswbuild.build(venv, "--base", debian_base, "--output", f"dir:{tmp_path}/packages")
        return "dir:" + built.report["snapshot"]["path"]

    return build
