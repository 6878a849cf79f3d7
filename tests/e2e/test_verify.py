"""`--verify` compares the venv with the published wheels, and fetches little of them."""

import base64
import hashlib
import random
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

import pytest

from rig.product import settle
from rig.servers import serving
from rig.venvs import Venv
from rig.wheels import make_wheel, record_row

FILES = {
    "kit/__init__.py": "def main():\n    print('honest')\n",
    "kit/extra.py": "",
    "kit/table.bin": random.Random(0).randbytes(1_000_000),
    "kit-1.0.data/scripts/kit-tool": "#!python\nprint('tool')\n",
    "kit-1.0.data/purelib/kit_moved.py": "MOVED = True\n",
    "kit-1.0.data/headers/kit.h": "int kit;\n",
    "kit-1.0.data/data/share/kit.txt": "notes\n",
}


@dataclass
class Site:
    """An index of one project, with the habits and faults of real ones."""

    files: dict = field(default_factory=dict)
    url: str = ""
    ranges: bool = True
    login: str = ""
    signature: str = ""
    file_host: str = ""
    answer: tuple = ()  # The status and body that stand in for every wheel.
    sent: int = 0  # Bytes of wheels.
    logins: list = field(default_factory=list)

    def page(self):
        link = '<a href="{0}/{1}?sig={2}#sha256={3}">{1}</a>'.format
        digests = {name: hashlib.sha256(body).hexdigest() for name, body in self.files.items()}
        return "".join(link(self.file_host, name, self.signature, digest) for name, digest in digests.items()).encode()

    def respond(self, path, headers):
        self.logins.append(headers["Authorization"])
        if self.login and headers["Authorization"] != "Basic " + base64.b64encode(self.login.encode()).decode():
            return 401, b"", {}
        if path.startswith("/simple/"):
            return (200, self.page(), {"Content-Type": "text/html"}) if self.files else (404, b"", {})
        name, _, signature = path[1:].partition("?sig=")
        if self.answer or signature != self.signature:
            return *(self.answer or (403, b"")), {}
        body = self.files[name]
        if self.ranges and (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", headers["Range"] or "")):
            piece = body[int(asked[1]) : int(asked[2]) + 1]
            self.sent += len(piece)
            return 206, piece, {"Content-Range": f"bytes {asked[1]}-{asked[2]}/{len(body)}"}
        self.sent += len(body)
        return 200, body, {}


def serving_site(site):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, headers = site.respond(self.path, self.headers)
            self.send_response(status)
            for header in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    return serving(Handler)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return make_wheel(tmp_path_factory.mktemp("kit"), "kit", files=FILES, scripts={"kit": "kit:main"})


@pytest.fixture(scope="module")
def installed(tmp_path_factory, wheel):
    return Venv.make(tmp_path_factory.mktemp("kit") / "venv", wheel)


@pytest.fixture
def venv(installed, tmp_path):
    return installed.copy(tmp_path / "venv")


@pytest.fixture
def site(wheel):
    site = Site({wheel.name: wheel.read_bytes()})
    with serving_site(site) as site.url:
        yield site


@pytest.fixture
def verify(cswbuild, venv, site):
    """Shares the session's cache, but for what it holds of wheels."""
    for file in [*cswbuild.cache.glob("records-v1/*"), *cswbuild.cache.glob("wheels-v1/*/*")]:
        file.unlink()

    def run(*arguments, command="check"):
        settle()
        index = site.url.replace("//", f"//{site.login}@" if site.login else "//") + "/simple/"
        return cswbuild(command, "--venv", venv, "--json", "--verify", *arguments, index=index)

    return run


def forge(venv, name, content):
    """Writes a file, or with None only drops its row, and makes RECORD agree."""
    record = venv.site / "kit-1.0.dist-info/RECORD"
    rows = [row for row in record.read_text().splitlines() if not row.startswith(name + ",")]
    if content is not None:
        (venv.site / name).write_bytes(content)
        rows.append(record_row(name, content))
    record.write_text("\n".join(rows) + "\n")


def assert_clean(result):
    assert result.findings(level="warning") == []
    assert result.packages["kit"]["modified"] == []
    assert "compared 1 of 1" in result.findings("verified")[0]["message"]


def test_a_clean_install_costs_a_few_ranges_once(verify, site, wheel):
    assert_clean(verify())
    assert 0 < site.sent < wheel.stat().st_size / 100
    site.sent = 0
    assert_clean(verify())
    assert site.sent == 0


@pytest.mark.parametrize("command", ["check", "build"])
def test_edits_are_found_though_record_was_rewritten(verify, venv, command):
    forged = ["../../../bin/kit", "../../../bin/kit-tool", "kit/__init__.py", "kit/added.py", "kit_moved.py"]
    for name in forged:
        forge(venv, name, b"#!/usr/bin/python3\nprint('forged')\n")
    forge(venv, "kit/table.bin", None)
    forge(venv, "kit/extra.py", None)
    (venv.site / "kit/extra.py").unlink()
    result = verify(command=command)
    assert result.packages["kit"]["modified"] == sorted([*forged, "kit/extra.py", "kit/table.bin"])
    [finding] = result.findings("modified-record", "warning")
    assert "7 files, and its RECORD was changed too" in finding["message"]
    assert result.findings("modified-files") == []


def test_a_plain_edit_is_reported_once(verify, venv):
    venv.edit("kit/__init__.py", "honest", "edited")
    result = verify()
    assert result.packages["kit"]["modified"] == ["kit/__init__.py"]
    assert [finding["code"] for finding in result.findings(level="warning")] == ["modified-files"]


def test_the_installed_wheel_is_found_among_renamed_and_rebuilt_ones(verify, site, wheel, tmp_path):
    other = make_wheel(tmp_path, "kit")
    site.files = {other.name: other.read_bytes(), "kit-1.0-py2.py3-none-any.whl": wheel.read_bytes()}
    assert_clean(verify())


def test_a_server_without_ranges_gives_the_whole_wheel(verify, site, cswbuild, wheel):
    site.ranges = False
    assert_clean(verify())
    [copy] = cswbuild.cache.glob("wheels-v1/*/*")
    assert copy.read_bytes() == wheel.read_bytes()


def test_offline_reads_the_wheel_cache(verify, venv, site, wheel):
    forge(venv, "kit/extra.py", b"forged")
    assert verify("--offline", "--wheel-cache", wheel.parent).packages["kit"]["modified"] == ["kit/extra.py"]
    assert site.logins == []


def test_a_saved_link_gets_its_signature_again(verify, site):
    site.signature, site.login = "first", "ann:secret"
    verify("--no-verify", command="build")
    site.signature = "second"
    assert_clean(verify(command="build"))


def test_the_login_stays_with_the_index(verify, site):
    site.login, files = "ann:secret", Site(site.files)
    with serving_site(files) as site.file_host:
        assert_clean(verify())
    assert set(files.logins) == {None}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [((401, b""), "status 401"), ((200, b"<html>Log in</html>"), "a web page"), ((200, b"PK\3\4"), "its hash is")],
)
def test_a_bad_download_is_named_and_not_kept(verify, site, cswbuild, wheel, answer, cause):
    site.login, site.answer = "ann:secret", answer
    result = verify()
    [finding] = result.findings("unverified")
    assert f"{site.url}/{wheel.name}" in finding["message"]
    assert cause in finding["message"]
    assert "secret" not in result.stdout + result.stderr
    assert list(cswbuild.cache.glob("wheels-v1/*/*")) == []


@pytest.mark.parametrize(("files", "cause"), [({}, "`local`"), ({"kit-1.0.tar.gz": b""}, "no wheel")])
def test_a_package_without_a_wheel_is_said_to_be_unverified(verify, site, files, cause):
    site.files = files
    [finding] = verify().findings("unverified")
    assert finding["package"] == "kit"
    assert cause in finding["message"]
