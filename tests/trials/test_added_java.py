"""A real JDK, added as the hint says. It needs Debian's `default-jre-headless`.

scripts/pytest tests/trials/test_added_java.py
"""

import shlex


def test_java_runs_once_its_hint_is_followed(cswbuild, sample_venv, repository, podman):
    [told] = cswbuild("check", "--venv", sample_venv, "--add-program", "java", "--json").findings("missing-data")
    options = ["--add-program", "java", *shlex.split(told["hint"].split("`")[1])]
    built = cswbuild.build(sample_venv, *options, "--registry", repository)
    assert built.findings("missing-data") == []
    assert "Runtime Environment" in podman.run(built.image, "java", "--version").stdout
