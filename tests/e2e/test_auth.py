"""Logins and TLS, against the real registry."""

import pytest

from rig.images import read_image
from rig.registry import PASSWORD, USER
from rig.tokens import LOGIN, write_auth_file

CREDENTIALS = {"CSWBUILD_USERNAME": USER, "CSWBUILD_PASSWORD": PASSWORD}


@pytest.fixture(params=["basic_registry", "bearer_registry"])
def locked(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("file", [".docker/config.json", "run/containers/auth.json", ".config/containers/auth.json"])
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
