"""The token service of a registry with bearer auth."""

import base64
import json
import ssl
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from rig.commands import run
from rig.registry import PASSWORD, USER
from rig.servers import serving

NAME = "tests"
LOGIN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


def write_auth_file(path, host, login=LOGIN):
    """As `docker login` and `podman login` do."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"auths": {host: {"auth": login}}}))


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def signed_token(certificate, scopes):
    der = ssl.PEM_cert_to_DER_cert(certificate.path.read_text())
    header = {"typ": "JWT", "alg": "RS256", "x5c": [base64.b64encode(der).decode()]}
    parts = (scope.split(":") for scope in scopes)
    access = [{"type": kind, "name": name, "actions": actions.split(",")} for kind, name, actions in parts]
    now = int(time.time())
    claims = {"iss": NAME, "aud": NAME, "sub": USER, "nbf": now - 60, "exp": now + 600, "access": access}
    body = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
    signature = run("openssl", "dgst", "-sha256", "-sign", certificate.key, input=body, text=False)
    return (body + b"." + encode(signature)).decode()


@contextmanager
def token_auth(certificate, like_quay=False):
    """Yields the `auth` setting of a registry. USER and PASSWORD get just the scopes that they ask for.

    Quay answers status 400 to a request for `delete`, and lets whoever may push delete too.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Basic {LOGIN}":
                return self.send_error(401)
            scopes = " ".join(parse_qs(urlsplit(self.path).query).get("scope", [])).split()
            if like_quay and any("delete" in scope for scope in scopes):
                return self.send_error(400)
            if like_quay:
                scopes = [scope.replace("push", "push,delete") for scope in scopes]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"token": signed_token(certificate, scopes), "expires_in": 600}).encode())

        def log_message(self, *_):
            pass

    with serving(Handler) as url:
        yield {"token": {"realm": url, "service": NAME, "issuer": NAME, "rootcertbundle": str(certificate.path)}}
