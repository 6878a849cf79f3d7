"""Indexes are asked as pip and uv ask them. Where the real tool can show its own behaviour, it runs too."""

import base64
import shutil
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler

import pytest

from rig.commands import PYTHON, run
from rig.index import serving_index
from rig.installers import TOOLS
from rig.servers import Certificate, serving
from rig.venvs import Venv
from rig.wheels import make_wheel

ONLINE = {"CSWBUILD_OFFLINE": None}
LINK = '<a href="secret-1.0-py3-none-any.whl">secret</a>'


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return make_wheel(tmp_path_factory.mktemp("wheel"), "secret")


@pytest.fixture(scope="module")
def installed(tmp_path_factory, wheel):
    """By uv, so that its settings count."""
    venv = Venv.make(tmp_path_factory.mktemp("installed") / "venv")
    options = ["--no-config", "--no-cache", "--no-index", "--find-links", wheel.parent]
    run(TOOLS / "uv", "pip", "install", "--python", venv.python, *options, "secret")
    return venv


@pytest.fixture
def private(tmp_path, wheel):
    with serving_index(tmp_path / "private") as index:
        index.publish(wheel)
        yield index


@pytest.fixture
def tool(cswbuild):
    """Whether a program succeeds with the variables and in the folder that cswbuild gets."""

    def succeeds(*command, env=None, cwd=cswbuild.home):
        variables = {name: str(value) for name, value in (cswbuild.env | (env or {})).items()}
        return subprocess.run(command, env=variables, cwd=cwd, timeout=120).returncode == 0

    return succeeds


@pytest.fixture
def pip_finds(tool):
    options = ["--disable-pip-version-check", "--no-cache-dir", "--no-input", "--retries=0"]
    return lambda env: tool(sys.executable, "-m", "pip", "index", "versions", *options, "secret", env=env)


@pytest.fixture
def uv_finds(tool):
    options = ["--no-cache", "--dry-run", "--python", PYTHON, "--target", "unused"]
    return lambda: tool(TOOLS / "uv", "pip", "install", *options, "secret")


@pytest.fixture
def origin(cswbuild, installed):
    def of_the_package(env=None, *arguments, **options):
        result = cswbuild("check", "--venv", installed, "--json", *arguments, env=ONLINE | (env or {}), **options)
        return result.packages["secret"]["origin"]

    return of_the_package


@contextmanager
def guarded(index, refusal=lambda _: None, certificate=None):
    """The same index at another URL, which answers with the status `refusal(request)` if there is one."""

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            with suppress(OSError):
                super().__init__(*arguments, directory=index.folder)

        def setup(self):
            if certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(certificate.path, certificate.key)
                self.request = context.wrap_socket(self.request, server_side=True)
            super().setup()

        def do_GET(self):
            if status := refusal(self):
                self.send_error(status)
            else:
                super().do_GET()

    with serving(Handler) as url:
        yield f"{url}/simple/".replace("http:", "https:" if certificate else "http:")


def hashed_folder(folder, certificate):
    folder.mkdir()
    shutil.copy(certificate.path, folder)
    run("openssl", "rehash", folder)
    return folder


def test_a_slow_index_gets_pips_timeout(origin, private):
    private.delay = 3
    assert origin(index=private.url) == "index"
    assert origin({"PIP_DEFAULT_TIMEOUT": "0.2"}, index=private.url) == "unchecked"
    assert origin({"PIP_TIMEOUT": "60"}, "--timeout", "1", index=private.url) == "unchecked"


def test_verify_waits_for_a_slow_index(cswbuild, installed, private):
    private.delay = 3
    result = cswbuild.build(installed, "--verify", index=private.url)
    assert result.packages["secret"]["origin"] == "index"
    assert result.findings("verified")


def test_mirror_waits_for_a_slow_index(cswbuild, installed, private, wheel, tmp_path):
    private.delay = 3
    cswbuild("mirror", "--venv", installed, "--wheel-cache", tmp_path / "wheels", index=private.url)
    assert (tmp_path / "wheels" / wheel.name).read_bytes() == wheel.read_bytes()


def test_a_403_sends_pip_on_to_the_next_index(cswbuild, installed, origin, pip_finds, private, index):
    with guarded(private, lambda _: 403) as denying:
        env = {"PIP_EXTRA_INDEX_URL": denying, "PIP_INDEX_URL": private.url}
        assert pip_finds(env)
        result = cswbuild("check", "--venv", installed, "--json", env=ONLINE | env)
        assert result.packages["secret"]["origin"] == "index"
        assert not result.findings("index-unavailable")
        assert origin(env | {"PIP_INDEX_URL": index.url}) == "unchecked"


@pytest.mark.parametrize(("ignored", "goes_on"), [("", False), ("ignore-error-codes = [403]", True)])
def test_a_403_stops_uv_unless_it_is_ignored(cswbuild, origin, uv_finds, private, ignored, goes_on):
    with guarded(private, lambda _: 403) as denying:
        # Line breaks and a last comma in an inline table are TOML 1.1.
        (cswbuild.home / "uv.toml").write_text(
            f'index = [{{\nurl = "{denying}",\n{ignored}\n}}, {{url = "{private.url}", default = true,}}]\n'
        )
        assert origin() == ("index" if goes_on else "unchecked")
        assert bool(private.requests) == goes_on
        assert uv_finds() == goes_on


@pytest.mark.parametrize("case", ["variable", "stale variable", "folder"])
def test_certificates_are_chosen_as_pip_does(origin, pip_finds, private, certificate, tmp_path, case):
    if case == "folder":
        env = {"PIP_CERT": hashed_folder(tmp_path / "roots", certificate)}
    else:
        files = [certificate.path, Certificate.make(tmp_path).path]
        env = dict(zip(["REQUESTS_CA_BUNDLE", "PIP_CERT"], files if case == "variable" else files[::-1], strict=True))
    with guarded(private, certificate=certificate) as url:
        env["PIP_INDEX_URL"] = url
        assert (origin(env) == "index") == pip_finds(env) == (case != "stale variable")


def test_a_stray_hash_link_does_not_hide_the_systems_bundle(origin, private, certificate, tmp_path):
    folder = hashed_folder(tmp_path / "certs", Certificate.make(tmp_path))
    under = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /etc/ssl/certs && exec "$@"', folder]
    with guarded(private, certificate=certificate) as url:
        assert origin(index=url, under=under) == "unchecked"
        (folder / "ca-certificates.crt").write_text(certificate.path.read_text() * 2)
        assert origin(index=url, under=under) == "index"


@pytest.mark.parametrize(
    ("page", "found"),
    [
        (f"1 < 2 <3 <<{LINK}", True),
        (f"<script>if (a<b) c = '</script></p>{LINK}", True),
        (f"<h1>Links for secret</h1><style>{LINK}</style>", False),
    ],
    ids=["stray", "script", "style"],
)
def test_a_page_is_read_as_pip_reads_it(origin, pip_finds, private, page, found):
    (private.folder / "simple/secret/index.html").write_text(page)
    assert pip_finds({"PIP_INDEX_URL": private.url}) == found
    assert origin(index=private.url) == ("index" if found else "local")


@pytest.mark.parametrize("start", ["root", "member", "no-config"])
def test_the_pins_of_a_workspaces_member_count(cswbuild, origin, tool, private, index, start):
    root = cswbuild.home / "project"
    member = root / "packages/loader"
    member.mkdir(parents=True)
    project = '[project]\nname = "{}"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = {}\n'
    (root / "pyproject.toml").write_text(project.format("root", []) + '[tool.uv.workspace]\nmembers = ["packages/*"]\n')
    (member / "pyproject.toml").write_text(
        project.format("loader", ["secret"]) + '[tool.uv.sources]\nsecret = { index = "team" }\n'
        f'[[tool.uv.index]]\nname = "team"\nurl = "{private.url}"\n'
    )
    folder = member if start == "member" else root
    env = {"UV_DEFAULT_INDEX": index.url} | ({"UV_NO_CONFIG": "1"} if start == "no-config" else {})
    assert tool(TOOLS / "uv", "lock", "--no-cache", "--python", PYTHON, env=env, cwd=folder)
    assert origin(env, cwd=folder) == "index"
    assert index.requests == []


def test_uv_auth_login_is_enough(cswbuild, origin, tool, uv_finds, private):
    login = "Basic " + base64.b64encode(b"ann:open sesame").decode()
    settings = cswbuild.home / "uv.toml"
    with guarded(private, lambda request: request.headers["Authorization"] != login and 401) as url:
        settings.write_text(f'[[index]]\nurl = "{url}"\ndefault = true\n')
        store = [TOOLS / "uv", "auth", "login", "--username", "ann", "--password", "open sesame"]
        assert tool(*store, url.replace("simple", "sim"))
        assert origin() == "unchecked"
        assert tool(*store, url)
        assert uv_finds()
        assert origin() == "index"
        settings.write_text(settings.read_text() + 'authenticate = "never"\n')
        assert not uv_finds()
        assert origin() == "unchecked"
