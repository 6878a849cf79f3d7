"""What the standard library finds by compiled-in paths here, it finds in an image on `host`."""

import shutil

import pytest

from rig.commands import run
from rig.venvs import Venv

TRUST_ROOTS = """
import ssl
print(*(root["serialNumber"] for root in ssl.create_default_context().get_ca_certs()))
"""

SUMMER_IN_PARIS = """
import datetime, zoneinfo
print(datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")).utcoffset())
"""

FETCH_FROM_ITSELF = """
import http.server, ssl, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/server/certificate.pem", "/server/key.pem")
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"https://127.0.0.1:{server.server_port}/").status)
"""


def test_the_systems_python_has_its_trust_roots_and_time_zones(cswbuild, sample_venv, repository, podman):
    image = cswbuild.build(sample_venv, "--registry", repository).image
    here = set(run(sample_venv.python, "-c", TRUST_ROOTS, env={}).split())
    assert len(here) > 100
    assert here <= set(podman.python(image, TRUST_ROOTS).split())
    assert podman.python(image, SUMMER_IN_PARIS) == "2:00:00"


def test_trust_roots_in_the_environment_do_not_reach_the_image(cswbuild, sample_venv, repository, certificate):
    variables = {"SSL_CERT_FILE": certificate.path, "SSL_CERT_DIR": certificate.path.parent, "LD_LIBRARY_PATH": "/none"}
    images = {cswbuild.build(sample_venv, "--registry", repository, env=env).image for env in (variables, {})}
    assert len(images) == 1


@pytest.mark.conda
def test_a_conda_python_has_its_own(cswbuild, repository, podman, certificate, tmp_path):
    prefix = tmp_path / "conda"
    run("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", "python=3.12")
    venv = Venv.make(tmp_path / "venv", python=prefix / "bin/python")
    server = shutil.copytree(certificate.path.parent, tmp_path / "server")
    for path in [server, *server.iterdir()]:
        path.chmod(0o755)
    serving = {"options": [f"--volume={server}:/server:ro", "--http-proxy=false"]}

    image = cswbuild.build(venv, "--registry", repository).image
    assert podman.python(image, SUMMER_IN_PARIS) == "2:00:00"
    assert (
        "CERTIFICATE_VERIFY_FAILED" in podman.run(image, "python", "-c", FETCH_FROM_ITSELF, status=1, **serving).stderr
    )

    # The cache knows the old roots. The new one comes with its key, as a server's file may.
    name = run("openssl", "x509", "-noout", "-subject_hash", "-in", certificate.path).strip()
    (prefix / "ssl/certs").mkdir(exist_ok=True)
    (prefix / f"ssl/certs/{name}.0").write_text(certificate.key.read_text() + certificate.path.read_text())
    image = cswbuild.build(venv, "--registry", repository).image
    assert podman.python(image, FETCH_FROM_ITSELF, **serving) == "200"
    assert "PRIVATE KEY" not in podman.python(image, "print(open('/etc/ssl/certs/ca-certificates.crt').read())")
