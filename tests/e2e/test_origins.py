"""Where each package is published."""

import shutil

from rig.wheels import make_wheel


def origins(result):
    return {name: package["origin"] for name, package in result.packages.items()}


def test_a_package_is_published_only_in_its_own_version(cswbuild, sample_venv, wheels, index, tmp_path):
    index.publish(wheels["word-table"], make_wheel(tmp_path, "greeter", "2.0"))
    result = cswbuild.build(sample_venv, index=index.url)
    assert origins(result) == {"word-table": "index", "greeter": "local", "doubler": "local"}
    assert sorted(index.requests) == ["/simple/doubler/", "/simple/greeter/", "/simple/word-table/"]


def test_the_default_index_is_the_one_in_the_venvs_pip_conf(cswbuild, venv, wheels, index):
    index.publish(*wheels.values())
    (venv.path / "pip.conf").write_text(f"[global]\nindex-url = {index.url}\n")
    result = cswbuild.build(venv, env={"CSWBUILD_OFFLINE": None, "PIP_CONFIG_FILE": None})
    assert set(origins(result).values()) == {"index"}
    assert len(index.requests) == len(wheels)


def test_the_flag_outranks_pips_settings(cswbuild, sample_venv, wheels, index, dead_host):
    index.publish(*wheels.values())
    result = cswbuild.build(sample_venv, "--index-url", index.url, index=f"http://{dead_host}/simple/")
    assert set(origins(result).values()) == {"index"}


def test_a_dead_index_is_one_warning_and_the_wheel_cache_answers(cswbuild, sample_venv, wheels, dead_host, tmp_path):
    (tmp_path / "wheels").mkdir()
    shutil.copy(wheels["greeter"], tmp_path / "wheels")
    result = cswbuild.build(sample_venv, "--wheel-cache", tmp_path / "wheels", index=f"http://{dead_host}/simple/")
    assert origins(result)["greeter"] == "wheel-cache"
    assert origins(result)["doubler"] == "unchecked"
    [warning] = result.findings(level="warning")
    assert dead_host in warning["message"]


def test_offline_and_scan_ask_no_index(cswbuild, sample_venv, index):
    assert set(origins(cswbuild.build(sample_venv, "--offline", index=index.url)).values()) == {"unchecked"}
    cswbuild("scan", "--venv", sample_venv, index=index.url)
    assert index.requests == []


def test_a_wheel_installed_by_its_path_comes_from_a_url(cswbuild, venv, index, tmp_path):
    venv.pip("install", "--isolated", "--no-index", make_wheel(tmp_path, "direct"))
    assert origins(cswbuild.build(venv, index=index.url))["direct"] == "url"


def test_what_an_index_says_is_not_in_the_image(cswbuild, sample_venv, wheels, index):
    index.publish(*wheels.values())
    assert cswbuild.build(sample_venv, index=index.url).image == cswbuild.build(sample_venv).image
