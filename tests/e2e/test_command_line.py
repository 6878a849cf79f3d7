"""What the user types and sees."""

import re

from rig.images import read_image
from rig.wheels import make_wheel


def test_help_has_examples_and_version_is_one_line(cswbuild):
    assert "cswbuild --venv" in cswbuild("--help").stdout
    assert re.fullmatch(r"cswbuild \d+\.\d+\.\d+\n", cswbuild("--version").stdout)


def test_scan_lists_the_active_venv(cswbuild, sample_venv):
    active = {"VIRTUAL_ENV": sample_venv}
    packages = cswbuild("scan", "--json", env=active).packages
    versions = {name: package["version"] for name, package in packages.items()}
    assert versions == {"doubler": "1.0", "greeter": "1.0", "word-table": "2.5"}
    assert re.search(r"^greeter +1\.0\b", cswbuild("scan", env=active).stdout, re.MULTILINE)


def test_with_no_destination_the_one_line_names_a_layout_in_the_data_folder(cswbuild, sample_venv):
    [line] = cswbuild("--venv", sample_venv).stdout.splitlines()
    assert line.startswith(f"oci:{cswbuild.home}/.local/share/cswbuild")
    assert read_image(line).layers


def test_a_push_prints_the_digest_and_sets_both_tags(cswbuild, sample_venv, registry, repository):
    result = cswbuild("build", "--venv", sample_venv, "--registry", repository, "--tag", "mine", "-q")
    digest = re.fullmatch(re.escape(repository) + r"@sha256:([0-9a-f]{64})\n", result.stdout)[1]
    [derived] = set(registry.tags(repository)) - {"mine"}
    assert digest[:8] in derived
    assert "mine" in registry.tags(repository)
    assert result.stderr == ""


def test_settings_order_is_flag_variable_user_file_site_file(cswbuild, sample_venv, registry):
    def pushed_to(*flags, **variables):
        return cswbuild.build(sample_venv, *flags, env=variables).image.partition("@")[0].rpartition("/")[2]

    cswbuild.site_config.write_text(f"registry: {registry.host}/order/site\n")
    assert pushed_to() == "site"
    cswbuild.config.write_text(f"registry: {registry.host}/order/user\n")
    assert pushed_to() == "user"
    variable = {"CSWBUILD_REGISTRY": f"{registry.host}/order/variable"}
    assert pushed_to(**variable) == "variable"
    assert pushed_to("--registry", f"{registry.host}/order/flag", **variable) == "flag"


def test_a_terminal_shows_progress_and_a_log_plain_lines(cold_cswbuild, venv, tmp_path):
    venv.install(make_wheel(tmp_path, "large", files={"large/zeros.bin": bytes(64 << 20)}))
    shown = cold_cswbuild.on_terminal("--venv", venv)
    assert shown.status == 0, shown.stderr
    assert re.search(r"\r(?!\n)", shown.stderr), "no line was drawn over"
    assert re.search(r"\d [kMG]?B", shown.stderr)

    logged = cold_cswbuild("--venv", venv)
    assert logged.stdout == shown.stdout
    assert logged.stderr
    assert "\x1b" not in logged.stderr


def test_a_build_that_pushes_nothing_says_so(cswbuild, sample_venv, repository):
    kept = cswbuild("--venv", sample_venv).stderr
    assert "packages: 3 not checked against an index" in kept
    assert "only on this machine" in kept and " written (" in kept
    pushed = cswbuild("--venv", sample_venv, "--registry", repository).stderr
    assert "only on this machine" not in pushed and " sent" in pushed
    assert "no tag means `latest`" in cswbuild("inspect", repository, status=2).stderr


def test_scan_lists_the_venvs_own_files_only_on_request(cswbuild, sample_venv):
    assert "pyvenv.cfg" not in cswbuild("scan", "--venv", sample_venv).stdout
    assert "pyvenv.cfg" in cswbuild("scan", "--venv", sample_venv, "-v").stdout
    assert "pyvenv.cfg" in cswbuild("scan", "--venv", sample_venv, "--json").report["unowned"]


def test_an_image_operand_may_start_at_home(cswbuild, sample_venv):
    tag = cswbuild("--venv", sample_venv, "--output", "oci:~/images").stdout.strip().rpartition(":")[2]
    cswbuild("copy", f"oci:~/images:{tag}", "oci:~/copies")
    assert (cswbuild.home / "copies/index.json").exists()
    assert f"/cswbuild/images:{tag}`" in cswbuild("inspect", tag, status=2).stderr


def test_a_first_attempt_is_told_what_to_write(cswbuild, sample_venv):
    for option, value, hint in [
        ("--output", "worker.tar", "write `oci-archive:worker.tar`"),
        ("--output", "worker.sif", "write `sif:worker.sif`"),
        ("--registry", "worker", "write `HOST[:PORT]/REPO`, such as"),
        ("--registry", "https://127.0.0.1/worker", "leave that out"),
    ]:
        assert hint in cswbuild("--venv", sample_venv, option, value, status=2).stderr
