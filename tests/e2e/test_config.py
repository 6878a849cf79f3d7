"""Cerebras's files as settings, `cswbuild config`, and `config --check`."""

import base64
import json

import pytest

from rig.registry import PASSWORD, USER, Registry

DEFAULTS = "CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS"


def cluster_config(folder, context="cs", **fields):
    """Returns the variable that names the file."""
    cluster = {"name": "cs", "server": "cluster.example:9000", "authority": "server.example"} | fields
    config = {"clusters": [cluster], "contexts": [{"name": "c", "cluster": context}], "currentContext": "c"}
    (folder / "config_v2").write_text(json.dumps(config, indent=2))
    return {"CSCONFIG_PATH": folder / "config_v2"}


def namespace(name, pem):
    return {"name": name, "certificateAuthorityData": base64.encodebytes(pem.encode()).decode()}


def values(result, section):
    return {each["name"]: each["values"] for each in result.report[section]}


def check(cswbuild, *arguments, **options):
    result = cswbuild("config", "--check", "--json", *arguments, status=None, **options)
    outcomes = {each["name"]: each["result"] for each in result.report["checks"]}
    assert result.status == int("failed" in outcomes.values())
    return outcomes, " ".join(each["message"] for each in result.report["checks"])


@pytest.mark.parametrize(("folder", "outcome"), [("{user}/cache", "ok"), ("$USER", "failed"), ("file/cache", "failed")])
def test_the_cache_folder_is_tried_and_not_made(cswbuild, tmp_path, folder, outcome):
    (tmp_path / "file").touch()
    outcomes, _ = check(cswbuild, "--output", f"oci:{tmp_path}/out", "--cache-dir", tmp_path / folder)
    assert outcomes["cache-dir"] == outcome
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "home"]


def test_each_setting_has_its_source(cswbuild):
    cswbuild.site_config.write_text("jobs: 3\nregistry: registry.example/site\n")
    result = cswbuild("config", "--json", "--tag", "a", "--tag", "b", env={"CSWBUILD_JOBS": 5})
    found = {each["name"]: (each["values"], each["source"]) for each in result.report["settings"]}
    assert found["jobs"] == (["5"], "`CSWBUILD_JOBS`")
    assert found["tag"] == (["a", "b"], "`--tag`")
    assert found["registry"] == (["registry.example/site"], f"`{cswbuild.site_config}`: line 2: `registry`")
    assert found["compression"] == (["gzip"], "")
    assert {"role": "user settings", "path": str(cswbuild.config), "state": "absent"} in result.report["files"]
    rows = [line.split() for line in cswbuild("config").stdout.splitlines()]
    assert ["compression", "gzip", "default"] in rows
    assert found["loader"] == ([], "")
    assert ["loader"] not in rows


@pytest.mark.parametrize("check_flag", ["--check", "--no-check"])
@pytest.mark.parametrize(
    "form", ["http://me:SECRET@{}/a", "http://SECRET@{}/a", "me:SECRET@{}/a", "http://me:p/SECRET@{}"]
)
def test_no_password_is_shown(cswbuild, dead_host, form, check_flag):
    value = form.format(dead_host)
    flags = [word for name in ("--index-url", "--registry", "--base") for word in (name, value)]
    flags += ["--extra-index-url", f"http://{dead_host}/simple?token=SECRET", "--no-offline"]
    result = cswbuild("config", "--json", check_flag, *flags, env={"CSWBUILD_PASSWORD": "SECRET"}, status=None)
    assert dead_host in values(result, "settings")["index-url"][0]
    assert "secret" not in (result.stdout + result.stderr).lower()


@pytest.mark.parametrize("kind", ["oci", "oci-archive", "sif", "dir"])
def test_a_path_is_not_taken_for_a_login(cswbuild, kind):
    output = f"{kind}:/home/me@site/worker"
    assert values(cswbuild("config", "--json", "--output", output), "settings")["output"] == [output]


def test_the_clusters_values(cswbuild, tmp_path, certificate):
    env = cluster_config(
        tmp_path, namespaces=[namespace("a", certificate.key.read_text() + certificate.path.read_text())]
    )
    (tmp_path / "admin.yaml").write_text("CBCORE_IMAGE: r.example/cbcore:1.8\nMOUNT_DIRS: /a, /b c\nTOKEN: SECRET\n")
    (tmp_path / "jobs.yaml").write_text("mount_dirs: [/m, /n]\npython_paths: /m/p\ndebug_args_path: /d.out\n")
    env[DEFAULTS] = tmp_path / "jobs.yaml"
    result = cswbuild("config", "--json", "--admin-defaults", tmp_path / "admin.yaml", env=env)
    assert values(result, "cluster") == {
        "cluster": ["cs"],
        "server": ["cluster.example:9000"],
        "authority": ["server.example"],
        "namespaces": ["a"],
        "certificate": ["(in the file)"],
        "CBCORE_IMAGE": ["r.example/cbcore:1.8"],
        "MOUNT_DIRS": ["/a", "/b c"],
        "TOKEN": ["(not used)"],
        "mount_dirs": ["/m", "/n"],
        "python_paths": ["/m/p"],
        "debug_args_path": ["/d.out"],
    }
    assert values(result, "settings")["base"] == ["host"]
    assert result.findings() == []


def test_a_context_that_leads_nowhere_gives_the_sole_cluster(cswbuild, tmp_path):
    result = cswbuild("config", "--json", env=cluster_config(tmp_path, context="other"))
    assert values(result, "cluster")["cluster"] == ["cs"]
    assert "`other`" in result.findings("cluster-context", "warning")[0]["message"]


def test_a_misspelt_key_is_named(cswbuild, tmp_path):
    (tmp_path / "jobs.yaml").write_text("num_csx: 1\nmount-dirs: /a\n")
    [finding] = cswbuild("config", "--json", env={DEFAULTS: tmp_path / "jobs.yaml"}).findings()
    assert "line 2: `mount-dirs`" in finding["message"]
    assert finding["hint"] == "did you mean `mount_dirs`?"


def test_the_clusters_certificate_is_trusted(cswbuild, tmp_path, tls_registry, certificate):
    target = ["--registry", tls_registry.new_repository()]
    assert check(cswbuild, *target)[0]["registry"] == "failed"
    assert (
        check(cswbuild, *target, env=cluster_config(tmp_path, certificateAuthority=str(certificate.path)))[0]["push"]
        == "ok"
    )
    (tmp_path / "admin.yaml").write_text(f"CERTIFICATE_PATH: {certificate.path}\n")
    assert check(cswbuild, *target, "--admin-defaults", tmp_path / "admin.yaml")[0]["push"] == "ok"


def test_broken_files_do_not_stop_a_build(cswbuild, sample_venv, tmp_path, tls_registry, certificate):
    damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    env = cluster_config(tmp_path, namespaces=[namespace("a", damaged), namespace("b", certificate.path.read_text())])
    (tmp_path / "jobs.yaml").write_text("mount_dirs: /a\npython_paths: a: b\n")
    repository = tls_registry.new_repository()
    result = cswbuild.build(sample_venv, "--registry", repository, env=env | {DEFAULTS: tmp_path / "jobs.yaml"})
    assert tls_registry.has_manifest(repository)
    first, second = (each["message"] for each in result.findings("cluster-file", "warning"))
    assert "jobs.yaml`: line 2" in first
    assert "namespace `a`: a certificate is damaged" in second


@pytest.mark.parametrize(
    ("text", "cause"), [("{\n,}", "line 2"), ("[]", "no `clusters`"), ('{"clusters": 1}', "no list")]
)
def test_a_broken_cluster_config_fails_only_the_check(cswbuild, tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    env = {"CSCONFIG_PATH": tmp_path / "config"}
    assert cause in cswbuild("config", "--json", env=env).findings("cluster-file")[0]["message"]
    outcomes, _ = check(cswbuild, "--output", f"oci:{tmp_path}/new/images", env=env)
    assert (outcomes["cluster"], outcomes["registry"], outcomes["output"]) == ("failed", "skipped", "ok")


def test_broken_admin_defaults_are_an_error(cswbuild, tmp_path):
    (tmp_path / "admin.yaml").write_text("DEF_NODES=1\n")
    assert "admin.yaml`: line 1" in cswbuild("config", "--admin-defaults", tmp_path / "admin.yaml", status=2).error


@pytest.mark.parametrize("output", ["registry.example:5000/worker", "zip:images", "sif:folder/", "oci:file/a:tag"])
def test_check_fails_an_output_that_a_build_would_refuse(cswbuild, output):
    (cswbuild.home / "file").touch()
    assert check(cswbuild, "--output", output)[0]["output"] == "failed"


def test_check_passes_and_publishes_nothing(cswbuild, registry, repository, debian_base, index, wheels):
    index.publish(*wheels.values())
    registry.take_requests()
    outcomes, detail = check(cswbuild, "--registry", repository, "--base", debian_base, index=index.url)
    assert outcomes == dict.fromkeys(["registry", "login", "push", "base", "index"], "ok")
    assert "has Python `3.11`" in detail
    writes = [(each.method, each.status) for each in registry.take_requests() if each.method not in ("GET", "HEAD")]
    assert writes == [("POST", 202), ("DELETE", 204)]


def test_check_goes_on_after_each_failure(cswbuild, dead_host, repository, index):
    outcomes, _ = check(cswbuild, "--registry", f"{dead_host}/a", "--base", f"{repository}:1", index=index.url + "no/")
    assert outcomes == {
        "registry": "failed",
        "login": "skipped",
        "push": "skipped",
        "base": "failed",
        "index": "failed",
    }
    assert "neither `registry` nor `output`" in check(cswbuild)[1]


@pytest.mark.parametrize("fixture", ["basic_registry", "bearer_registry"])
def test_check_tells_a_bad_login_from_a_bad_registry(cswbuild, request, fixture):
    target = ["--registry", request.getfixturevalue(fixture).new_repository()]
    for password, expected in [(PASSWORD, ["ok", "ok", "ok"]), ("wrong", ["ok", "failed", "skipped"])]:
        outcomes, _ = check(cswbuild, *target, env={"CSWBUILD_USERNAME": USER, "CSWBUILD_PASSWORD": password})
        assert [outcomes[name] for name in ("registry", "login", "push")] == expected


@pytest.mark.parametrize(
    ("setting", "hint"),
    [
        ("registry: {host}/workers/$USER", "write `{user}`"),
        ("base: /absent/cbcore.sif", "write `sif:/absent/cbcore.sif`"),
        ("base: base.tar", "write `oci-archive:base.tar`"),
        ("base: {host}/absent", "no tag means `latest`"),
        ("registry: {host}/a\nca-cert: absent.pem", "starts at the current folder"),
    ],
)
def test_check_says_how_to_mend_a_setting(cswbuild, registry, setting, hint):
    (cswbuild.home / "base.tar").touch()
    cswbuild.site_config.write_text(setting.format(host=registry.host))
    assert hint in cswbuild("config", "--check", status=1).stdout


def test_an_indexs_authority_goes_in_pips_settings(cswbuild, tls_registry, certificate, sample_venv):
    index = f"https://{tls_registry.host}/simple"
    assert "pip's `cert`" in cswbuild("config", "--check", "--ca-cert", certificate.path, index=index, status=1).stdout
    [finding] = cswbuild("check", "--venv", sample_venv, "--json", index=index).findings("index-unavailable")
    assert "pip's `cert`" in finding["hint"]


def test_check_says_what_a_login_is_needed_for(cswbuild, basic_registry):
    host = basic_registry.host
    _, detail = check(cswbuild, "--registry", f"{host}/team/worker", "--base", f"{host}/site/python:3")
    assert "cannot push to `team/worker`" in detail
    assert "cannot pull from `site/python`" in detail


def test_check_finds_a_read_only_registry(cswbuild, tmp_path, sample_venv):
    registry = Registry(tmp_path / "registry")
    registry.config["storage"]["maintenance"] = {"readonly": {"enabled": True}}
    with registry:
        outcomes, _ = check(cswbuild, "--registry", registry.new_repository(), "--venv", sample_venv)
    assert (outcomes["login"], outcomes["push"], outcomes["venv"]) == ("ok", "failed", "ok")


def test_a_settings_file_that_is_not_read_gets_a_note(cswbuild):
    for file in (cswbuild.home / "cswbuild.yaml", cswbuild.config.with_suffix(".yml")):
        file.write_text("jobs: 3\n")
    hints = [finding["hint"] for finding in cswbuild("config", "--json").findings("settings-not-read")]
    assert sorted(("--config" in hint, "`config.yaml`" in hint) for hint in hints) == [(False, True), (True, False)]
    assert len(cswbuild("config", "--json", "--config", "cswbuild.yaml").findings("settings-not-read")) == 1
