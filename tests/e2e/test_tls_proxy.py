"""A proxy that is itself reached over TLS is checked against the roots that cswbuild finds, not libcurl's own."""

import ssl
from http.server import BaseHTTPRequestHandler

import pytest

from rig.servers import serving


@pytest.fixture
def tls_proxy(certificate):
    """Its URL, and the requests that reached it. It refuses them all, so no name is looked up."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.path, certificate.key)
    asked = []

    class Refusal(BaseHTTPRequestHandler):
        def setup(self):
            self.request = context.wrap_socket(self.request, server_side=True)
            super().setup()

        def refuse(self):
            asked.append(self.path)
            self.send_error(403)

        do_CONNECT = do_GET = do_HEAD = refuse

    with serving(Refusal) as url:
        yield url.replace("http:", "https:"), asked


@pytest.mark.parametrize("trusted", [True, False])
def test_a_proxy_is_spoken_to_only_if_the_machine_trusts_it(cswbuild, tls_proxy, certificate, trusted):
    url, asked = tls_proxy
    env = {"http_proxy": url, "https_proxy": url, "SSL_CERT_FILE": certificate.path if trusted else None}
    result = cswbuild("copy", "registry.example:5000/team/worker:1", "oci:copied", env=env, status=1)
    assert ("registry.example:5000" in asked) == trusted
    assert ("certificate" in result.error) != trusted
