"""Logins and TLS, against the real registry."""

import json
import shutil

import pytest

from rig.faults import proxying
from rig.images import read_image
from rig.registry import PASSWORD, USER, Registry
from rig.servers import Certificate, listening
from rig.tokens import LOGIN, write_auth_file

CREDENTIALS = {"CSWBUILD_USERNAME": USER, "CSWBUILD_PASSWORD": PASSWORD}


@pytest.fixture(params=["basic_registry", "bearer_registry"])
def locked(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    "file",
    [
        ".docker/config.json",
        "run/containers/auth.json",
        ".config/containers/auth.json",
        ".apptainer/docker-config.json",
        ".singularity/docker-config.json",
    ],
)
def test_logs_in_from_an_auth_file(cswbuild, sample_venv, locked, file):
    write_auth_file(cswbuild.home / file, locked.host)
    repository = locked.new_repository()
    result = cswbuild.build(sample_venv, "--registry", repository, "-v")
    assert locked.has_manifest(repository)
    assert LOGIN not in result.stdout + result.stderr
    assert PASSWORD not in result.stdout + result.stderr


def test_logs_in_from_variables(cswbuild, sample_venv, locked):
    result = cswbuild.build(sample_venv, "--registry", locked.new_repository(), env=CREDENTIALS)
    assert read_image(result.image, f"--src-creds={USER}:{PASSWORD}").digest == result.report["digest"]


@pytest.mark.parametrize("env", [{}, CREDENTIALS | {"CSWBUILD_PASSWORD": "mistyped"}], ids=["none", "wrong"])
def test_a_refused_login_says_so_and_publishes_nothing(cswbuild, sample_venv, locked, env):
    repository = locked.new_repository()
    result = cswbuild("--venv", sample_venv, "--registry", repository, env=env, status=1)
    assert locked.host in result.error
    assert "mistyped" not in result.stderr
    assert not locked.has_manifest(repository)


def test_tls_with_a_private_authority(cswbuild, sample_venv, tls_registry, certificate):
    repository = tls_registry.new_repository()
    refused = cswbuild("--venv", sample_venv, "--registry", repository, status=1)
    assert "certificate" in refused.error
    assert "--ca-cert" in refused.stderr
    assert not tls_registry.has_manifest(repository)

    result = cswbuild.build(sample_venv, "--registry", repository, "--ca-cert", certificate.path)
    assert read_image(result.image).digest == result.report["digest"]


def test_no_tls_verify_accepts_an_unknown_authority(cswbuild, sample_venv, tls_registry):
    repository = tls_registry.new_repository()
    cswbuild.build(sample_venv, "--registry", repository, "--no-tls-verify")
    assert tls_registry.has_manifest(repository)


def test_client_certificates_from_flags_and_from_certs_d(cswbuild, sample_venv, certificate, tmp_path):
    client = Certificate.make(tmp_path)
    registry = Registry(tmp_path / "registry", certificate)
    registry.config["http"]["tls"]["clientcas"] = [str(client.path)]
    with registry:

        def push(*arguments, status=0):
            repository = registry.new_repository()
            result = cswbuild.build(sample_venv, "--registry", repository, *arguments, status=status)
            assert registry.has_manifest(repository) == (status == 0)
            return result

        assert "--client-cert" in push("--ca-cert", certificate.path, status=1).stderr
        push("--ca-cert", certificate.path, "--client-cert", client.path, "--client-key", client.key)
        for name in [".config/containers/certs.d", ".docker/certs.d"]:
            folder = cswbuild.home / name / registry.host
            folder.mkdir(parents=True)
            shutil.copy(certificate.path, folder / "ca.crt")
            shutil.copy(client.path, folder / "me.cert")
            assert "me.cert" in push(status=2).error
            shutil.copy(client.key, folder / "me.key")
            push()
            shutil.rmtree(folder)


def test_logs_in_through_a_credential_helper(cswbuild, sample_venv, locked, tmp_path):
    helper = tmp_path / "docker-credential-site"
    login = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {locked.host}' ] && echo '{login}'\n")
    helper.chmod(0o755)
    (tmp_path / "config.json").write_text(json.dumps({"credHelpers": {locked.host: "site"}}))
    repository = locked.new_repository()
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "DOCKER_CONFIG": tmp_path}
    result = cswbuild.build(sample_venv, "--registry", repository, "-v", env=env)
    assert locked.has_manifest(repository)
    assert PASSWORD not in result.stdout + result.stderr


def test_pushes_through_a_proxy(cswbuild, sample_venv, registry, tmp_path):
    """Only tinyproxy knows the way to `registry.example`, so no name is looked up."""

    def tinyproxy(port):
        (tmp_path / "proxy.conf").write_text(f"Port {port}\nListen 127.0.0.1\nUpstream http {gateway.host}\n")
        return ["tinyproxy", "-d", "-c", tmp_path / "proxy.conf"]

    repository = registry.new_repository()
    with proxying(registry) as gateway, listening(tinyproxy) as proxy:
        name = repository.replace(registry.host, "registry.example:5000")
        cswbuild.build(sample_venv, "--registry", name, "--plain-http", env={"http_proxy": proxy, "https_proxy": proxy})
    assert registry.has_manifest(repository)
