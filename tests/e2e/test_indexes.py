"""Index servers, their failures, and the settings that lead to them."""

import base64
import json
import shutil
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import pip
import pytest

from rig.commands import run
from rig.index import serving_index
from rig.servers import listening, refusing, serving
from rig.venvs import Venv
from rig.wheels import make_wheel

ONLINE = {"CSWBUILD_OFFLINE": None}
PASSWORD = "open/sesame"
NAMES = ["public", "secret", "zope.interface"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    return {name: make_wheel(folder, name) for name in NAMES}


@pytest.fixture(scope="module")
def small_venv(tmp_path_factory, files):
    return Venv.make(tmp_path_factory.mktemp("small") / "venv", *files.values())


@pytest.fixture
def uv_venv(tmp_path, files):
    venv = Venv.make(tmp_path / "project/.venv")
    uv = [Path(sys.executable).with_name("uv"), "--no-config", "--no-cache", "--offline", "pip", "install"]
    run(*uv, "--python", venv.python, "--no-index", "--find-links", files["public"].parent, *NAMES)
    return venv


@pytest.fixture
def private(tmp_path, files):
    with serving_index(tmp_path / "private") as index:
        index.publish(files["secret"])
        yield index


def origins(result):
    """In the order of NAMES."""
    assert "sesame" not in result.stdout + result.stderr
    return " ".join(package["origin"] for package in result.packages.values())


def check(cswbuild, venv, *arguments, env=None, **options):
    return cswbuild("check", "--venv", venv, "--json", *arguments, env=ONLINE | (env or {}), **options)


def with_login(url, password="open%2Fsesame"):
    return url.replace("://", f"://ann:{password}@")


@contextmanager
def answering(answer):
    """Yields an index whose pages are `answer(path)`: a status, a type and a body, or None for silence."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if page := answer(self.path):
                self.send_response(page[0])
                self.send_header("Content-Type", page[1])
                self.end_headers()
                self.wfile.write(page[2].encode())
            else:
                over.wait()

    with serving(Handler) as url:
        try:
            yield f"{url}/simple/"
        finally:
            over.set()


def pypiserver(folder, wheels, locked):
    shutil.copytree(wheels[0].parent, folder / "packages")
    run("htpasswd", "-cb", folder / "users", "ann", PASSWORD)
    login = ["-a", "list,download", "-P", folder / "users"] if locked else ["-a", ".", "-P", "."]
    server = [sys.executable, "-m", "pypiserver", "run", "--disable-fallback", "-i", "127.0.0.1", *login]
    return listening(lambda port: [*server, "-p", port, folder / "packages"])


def static_folder(folder, wheels, locked):
    for wheel in wheels:
        project = folder / "simple" / wheel.name.partition("-")[0]  # `zope.interface`, as old mirrors spell it.
        project.mkdir(parents=True)
        shutil.copy(wheel, project)
    login = "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def do_GET(self):
            if locked and self.headers["Authorization"] != login:
                self.send_error(401)
            else:
                super().do_GET()

    return serving(Handler)


@pytest.mark.parametrize("server", [pypiserver, static_folder])
def test_an_open_index(cswbuild, small_venv, files, tmp_path, server):
    with server(tmp_path, list(files.values()), locked=False) as url:
        result = check(cswbuild, small_venv, "--require-published", index=f"{url}/simple")
    assert origins(result) == "index index index"
    assert (result.packages["public"]["yanked"], result.packages["public"]["wheel_fits"]) == (False, True)


@pytest.mark.parametrize("server", [pypiserver, static_folder])
def test_an_index_with_a_password(cswbuild, small_venv, files, tmp_path, server):
    with server(tmp_path, list(files.values()), locked=True) as root:
        url = f"{root}/simple"
        assert origins(check(cswbuild, small_venv, index=url)) == "unchecked unchecked unchecked"
        (cswbuild.home / ".netrc").write_text(f"machine 127.0.0.1 login ann password {PASSWORD}\n")
        assert origins(check(cswbuild, small_venv, index=url)) == "index index index"
        (cswbuild.home / ".netrc").write_text("machine 127.0.0.1 login ann password stale\n")
        assert origins(check(cswbuild, small_venv, "-v", index=with_login(url))) == "index index index"


@pytest.mark.parametrize("status", [200, 401, 500])
def test_a_login_page_or_an_error_never_means_unpublished(cswbuild, small_venv, status):
    with answering(lambda _: (status, "text/html", "<form><input type=password></form>")) as url:
        result = check(cswbuild, small_venv, "-v", index=with_login(url))
    assert origins(result) == "unchecked unchecked unchecked"
    [warning] = result.findings("index-unavailable")
    assert url in warning["message"]


@pytest.mark.parametrize(
    "mark", ["data-yanked", 'data-yanked=""', 'data-yanked="bad"', {"yanked": True}, {"yanked": "bad"}]
)
def test_a_yanked_version_is_available_with_a_warning(cswbuild, small_venv, mark):
    name = "public-1.0-cp27-cp27m-win32.whl"
    if isinstance(mark, str):
        page = (200, "text/html", f'<a href="{name}" {mark}>{name}</a>')
    else:
        page = (
            200,
            "application/vnd.pypi.simple.v1+json",
            json.dumps({"files": [{"filename": name, "url": name} | mark]}),
        )
    with answering(lambda _: page) as url:
        result = check(cswbuild, small_venv, index=url)
    assert origins(result) == "index local local"
    assert (result.packages["public"]["yanked"], result.packages["public"]["wheel_fits"]) == (True, False)
    assert len(result.findings("yanked", "warning")) == len(result.findings("wheels-unfit", "note")) == 1


def test_a_local_version_is_not_the_public_one(cswbuild, index, tmp_path):
    index.publish(make_wheel(tmp_path / "public", "torch", "2.7.1"))
    venv = Venv.make(tmp_path / "venv", make_wheel(tmp_path / "cuda", "torch", "2.7.1+cu128"))
    assert origins(check(cswbuild, venv, index=index.url)) == "local"


def test_require_published_stops_the_build_before_it_publishes(cswbuild, small_venv, private, tmp_path):
    strict = ["--require-published", "--output", f"oci:{tmp_path}/out"]
    result = cswbuild.build(small_venv, *strict, index=private.url, status=3)
    assert [error["package"] for error in result.findings("unpublished", "error")] == ["public", "zope-interface"]
    assert len(cswbuild.build(small_venv, *strict, status=3).findings("publication-unchecked", "error")) == 3
    assert list(tmp_path.glob("out/blobs/*/*")) == []
    assert cswbuild.build(small_venv, *strict, "--allow", "unpublished", index=private.url).image


def test_names_stay_private_while_their_index_is_down(cold_cswbuild, small_venv, files, index, private, dead_host):
    index.publish(files["public"])
    down = ["--extra-index-url", f"http://{dead_host}/"]
    assert origins(check(cold_cswbuild, small_venv, *down, index=index.url)) == "unchecked unchecked unchecked"
    assert index.requests == []
    check(cold_cswbuild, small_venv, "--extra-index-url", private.url, index=index.url)
    index.requests.clear()
    assert origins(check(cold_cswbuild, small_venv, *down, index=index.url)) == "index unchecked unchecked"
    assert index.requests == ["/simple/public/"]


def test_an_index_that_falls_silent_is_not_waited_for_again(cswbuild, small_venv):
    asked = []

    def answer(path):
        asked.append(path)
        return (404, "text/plain", "") if "public" in path else None

    with answering(answer) as url:
        assert origins(cswbuild.build(small_venv, index=url)) == "local unchecked unchecked"
        first_run = list(asked)
        [warning] = cswbuild.build(small_venv, index=url).findings("index-unavailable")
        assert "moments ago" in warning["message"]
        assert asked == first_run


def test_the_venvs_install_section_keeps_names_from_other_indexes(cswbuild, small_venv, index, private, tmp_path):
    venv = small_venv.copy(tmp_path / "venv")
    (venv.path / "pip.conf").write_text(f"[install]\nindex-url = {private.url}\n")
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {index.url}\n")
    assert origins(check(cswbuild, venv, env={"PIP_CONFIG_FILE": tmp_path / "pip.conf"})) == "local index local"
    assert index.requests == []


def test_the_built_in_default_is_that_of_the_venvs_pip(cswbuild, small_venv, private, tmp_path):
    venv = small_venv.copy(tmp_path / "venv")
    source = (Path(pip.__file__).parent / "_internal/models/index.py").read_text()
    head, call, tail = source.partition("\nPyPI = PackageIndex(")
    assert call
    module = venv.site / "pip/_internal/models/index.py"
    module.parent.mkdir(parents=True)
    module.write_text(head + call + tail.replace(tail.split('"')[1], private.url.removesuffix("simple/"), 1))
    # Should the patch be passed over, the request for another index ends at this proxy.
    with refusing() as host:
        assert origins(check(cswbuild, venv, env={"https_proxy": f"http://{host}"})) == "local index local"


def test_a_proxy_is_used_unless_no_proxy_names_the_host(cswbuild, small_venv, private, tmp_path, dead_host):
    def tinyproxy(port):
        (tmp_path / "proxy.conf").write_text(f"Port {port}\nListen 127.0.0.1\n")
        return ["tinyproxy", "-d", "-c", tmp_path / "proxy.conf"]

    # Loopback addresses always bypass the proxy variables. This one leads to the same server, and does not.
    url = private.url.replace("127.0.0.1", "0.0.0.0")

    def origins_with(**env):
        return origins(check(cswbuild, small_venv, "--index-url", url, env=env))

    with listening(tinyproxy) as proxy:
        assert origins_with(http_proxy=proxy) == "local index local"
        assert origins_with(http_proxy=f"http://{dead_host}", PIP_PROXY=proxy) == "local index local"
    assert origins_with(http_proxy=f"http://{dead_host}") == "unchecked unchecked unchecked"
    port = urlsplit(url).port
    assert "index" not in origins_with(http_proxy=f"http://{dead_host}", no_proxy=f"0.0.0.0:{port + 1}")
    assert origins_with(http_proxy=f"http://{dead_host}", PIP_NO_PROXY_ENV="1") == "local index local"
    for hosts in ["0.0.0.0/8", ",other.example,0.0.0.0", f"0.0.0.0:{port}"]:
        assert origins_with(http_proxy=f"http://{dead_host}", no_proxy=hosts) == "local index local"


def test_an_explicit_index_of_uv_hears_only_of_its_pins(cswbuild, uv_venv, files, index, private):
    index.publish(files["public"])
    (uv_venv.path.parent / "pyproject.toml").write_text(
        f'[[tool.uv.index]]\nurl = "{index.url}"\ndefault = true\n'
        f'[[tool.uv.index]]\nname = "team"\nurl = "{private.url}"\nexplicit = true\n'
        '[tool.uv.sources]\nSecret = { index = "team" }\n'
    )
    assert origins(check(cswbuild, uv_venv)) == "index index local"
    assert private.requests == ["/simple/secret/"]
    assert "/simple/secret/" not in index.requests


def test_mirror_asks_uvs_index_about_pins_too(cswbuild, uv_venv, files, index, private, tmp_path):
    index.publish(files["public"], files["zope.interface"])
    (uv_venv.path.parent / "uv.toml").write_text(f'[[index]]\nurl = "{private.url}"\n')
    (pins := tmp_path / "pins.txt").write_text("secret==1.0\n")
    mirror = ["mirror", "--venv", uv_venv, "-r", pins, "--wheel-cache", tmp_path / "mirror"]
    cswbuild(*mirror, env=ONLINE, index=index.url)
    assert (tmp_path / "mirror" / files["secret"].name).is_file()
    assert "/simple/secret/" not in index.requests


def test_uvs_variables_outrank_its_files_and_log_in(cswbuild, uv_venv, small_venv, files, index, tmp_path):
    (cswbuild.home / ".config/uv").mkdir()
    (cswbuild.home / ".config/uv/uv.toml").write_text(f'index-url = "{index.url}"\n')
    with static_folder(tmp_path, [files["secret"]], locked=True) as url:
        env = {"UV_INDEX": f"my-team={url}/simple", "UV_INDEX_MY_TEAM_USERNAME": "ann"}
        env["UV_INDEX_MY_TEAM_PASSWORD"] = PASSWORD
        assert origins(check(cswbuild, uv_venv, env=env)) == "local index local"
        assert "/simple/public/" in index.requests
        assert "/simple/secret/" not in index.requests
        assert origins(check(cswbuild, small_venv, env=env, index=index.url)) == "local local local"


DEEP_TOML = ("a." * 999 + "a = [\n{") * 120 + "}]" * 120


@pytest.mark.parametrize(
    "text",
    ['index-url = "https://ann:sesame@a.example', "index = 3", "[=", "\u00e9 = 1", "a." * 50_000 + "a = 1", DEEP_TOML],
    ids=len,
)
def test_broken_settings_of_uv_send_no_name_anywhere(cswbuild, uv_venv, index, text):
    (uv_venv.path.parent / "uv.toml").write_text(text)
    result = check(cswbuild, uv_venv, index=index.url)
    assert origins(result) == "unchecked unchecked unchecked"
    assert "uv.toml" in result.findings("uv-settings")[0]["message"]
    assert index.requests == []


@pytest.mark.parametrize(
    "place", [".", "simple/public", "web/simple/public", "web/simple/p/public", "wheels/0a/1b/2c/3d4e5f"]
)
def test_the_wheel_cache_takes_the_folders_that_people_have(cswbuild, small_venv, files, tmp_path, place):
    cache = tmp_path / "wheel-cache"
    (cache / place).mkdir(parents=True)
    shutil.copy(files["public"], cache / place)
    if is_pips := place.startswith("wheels/"):
        (cache / "http-v2").mkdir()
    result = check(cswbuild, small_venv, "--offline", "--wheel-cache", cache)
    assert origins(result) == "wheel-cache local local"
    assert len(result.findings("pip-cache")) == is_pips
