"""Where logins are found, beside skopeo, and how Harbor refuses them."""

import base64
import json
import uuid

import pytest

from rig.commands import run
from rig.faults import Answer, proxying
from rig.images import copy_image, write_layout
from rig.registry import PASSWORD, USER
from rig.tokens import LOGIN, write_auth_file


@pytest.fixture
def layout(tmp_path):
    return write_layout(tmp_path / "layout", [bytes(1024)], {})


@pytest.fixture
def site_helper(cswbuild, basic_registry):
    helper = cswbuild.home / "docker-credential-site"
    login = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {basic_registry.host}' ] && echo '{login}'\n")
    helper.chmod(0o755)
    cswbuild.env["PATH"] += f":{cswbuild.home}"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.usefixtures("site_helper")
@pytest.mark.parametrize("file", ["registries.conf", "registries.conf.d/50-site.conf"])
def test_the_helpers_of_registries_conf(cswbuild, basic_registry, layout, file):
    write_auth_file(cswbuild.home / "run/containers/auth.json", basic_registry.host, "c3RhbGU6c3RhbGU=")
    helpers = 'credential-helpers = ["absent", "site", "containers-auth.json"]\n'
    write(cswbuild.home / ".config/containers" / file, helpers)
    name = basic_registry.new_repository() + ":1"
    cswbuild("copy", layout, name)
    env = {name: str(value) for name, value in cswbuild.env.items()}
    run("skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{name}", env=env)


@pytest.mark.usefixtures("site_helper")
def test_dockers_store_beats_a_stale_entry(cswbuild, basic_registry, layout):
    stale = {basic_registry.host: {"auth": base64.b64encode(f"{USER}:stale".encode()).decode()}}
    write(cswbuild.home / ".docker/config.json", json.dumps({"auths": stale, "credsStore": "site"}))
    cswbuild("copy", layout, basic_registry.new_repository() + ":1")


def test_a_missing_helper_is_an_error_only_if_no_other_place_has_a_login(cswbuild, basic_registry, layout):
    write(cswbuild.home / ".docker/config.json", '{"credsStore": "absent"}')
    name = basic_registry.new_repository() + ":1"
    assert "`docker-credential-absent` is not on" in cswbuild("copy", layout, name, status=1).error
    write_auth_file(cswbuild.home / ".apptainer/docker-config.json", basic_registry.host)
    cswbuild("copy", layout, name)


class Harbor:
    """A rule that refuses as Harbor's `v2auth` does. Its one project is public, and a token lasts two requests."""

    def __init__(self):
        self.uses = {}

    def __call__(self, request):
        given = request.headers["Authorization"]
        if request.path.startswith("/service/token"):
            token = uuid.uuid4().hex
            self.uses[f"Bearer {token}"] = iter([True, True])
            return Answer(200, body=json.dumps({"token": token}).encode())
        bearer = f'Bearer realm="http://{request.headers["Host"]}/service/token",service="harbor-registry"'
        project = request.path.split("/")[2]
        if project not in ("", "tests") and (given or request.command != "HEAD"):
            return self.refusal(request, "", f"project {project} not found")
        if next(self.uses.get(given, iter([])), False):
            return None
        return self.refusal(request, 'Basic realm="harbor"' if given else bearer, "unauthorized")

    @staticmethod
    def refusal(request, challenge, message):
        body = json.dumps({"errors": [{"code": "UNAUTHORIZED", "message": message}]}).encode()
        return Answer(401, {"Www-Authenticate": challenge}, b"" if request.command == "HEAD" else body)


def test_harbor_names_a_mistyped_project(cswbuild, registry, layout):
    with proxying(registry, Harbor()) as harbor:
        write_auth_file(cswbuild.home / ".docker/config.json", harbor.host, LOGIN)
        for places in [(layout, f"{harbor.host}/tsets/a:1"), (f"{harbor.host}/tsets/a:1", "oci:copied")]:
            error = cswbuild("copy", *places, status=1).error
            assert "project tsets not found" in error
            assert "refused" not in error


def test_harbors_basic_challenge_gets_a_new_token_even_with_no_login(cswbuild, registry, repository, layout):
    copy_image(layout, f"{repository}:1")
    write(cswbuild.home / ".docker/config.json", '{"credsStore": "absent"}')
    rule = Harbor()
    with proxying(registry, rule) as harbor:
        cswbuild("copy", harbor.front(f"{repository}:1"), "oci:copied")
    assert len(rule.uses) > 1
