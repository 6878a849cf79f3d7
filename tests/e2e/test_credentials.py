"""A credential is in no file, variable, label, message or cache, wherever it lay."""

import gzip
import json
import os
import shutil

import pytest

from rig.bases import tar_of
from rig.credentials import made_up_credentials
from rig.images import write_layout
from rig.venvs import Venv, plain_editable
from rig.wheels import make_wheel

CREDENTIALS = made_up_credentials()
TOKEN = CREDENTIALS["hugging-face"]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def one_of_each(form):
    return {form.format(kind.replace("-", "_")): credential.line for kind, credential in CREDENTIALS.items()}


def everything_in(*folders):
    """The bytes of all their files, with layers unpacked."""
    contents = [path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()]
    return b"\n".join(gzip.decompress(each) if each.startswith(b"\x1f\x8b") else each for each in contents)


def leaked(*texts):
    whole = b"\n".join(text if isinstance(text, bytes) else text.encode() for text in texts)
    return [kind for kind, credential in CREDENTIALS.items() if credential.secret.encode() in whole]


def named(result, level=None):
    return {finding["message"].split("`")[1] for finding in result.findings("secret-left-out", level)}


def under(folder, names):
    return {str(folder / name) for name in names}


@pytest.fixture
def bare_venv(tmp_path):
    return Venv.make(tmp_path / "venv")


@pytest.fixture
def base(tmp_path):
    """Options for a base so small that the whole image is quick to search."""
    return ["--base", write_layout(tmp_path / "base", [tar_of({"file": b"small"})]), "--allow=base-no-python"]


def test_each_kind_is_found_in_each_kind_of_place(cold_cswbuild, bare_venv, base, tmp_path):
    cswbuild, venv = cold_cswbuild, bare_venv
    modules, notes = one_of_each("{}_module.py"), one_of_each("{}_notes.txt")
    edited = {f"owner/{name}": "" for name in modules | notes}
    published = one_of_each("owner/{}_published.txt")
    shutil.unpack_archive(make_wheel(tmp_path, "owner", files=edited), venv.site, "zip")
    write(venv.site / "owner", modules | notes)
    source = write(tmp_path / "source", modules | notes | {"app.py": "KEPT = 'editable'"})
    plain_editable(venv, source)
    included = write(tmp_path / "included", modules | notes)
    data = write(tmp_path / "data", notes | {"plain": "KEPT = 'data'"})
    scripts = {name: "#!/bin/sh\n" + text for name, text in one_of_each("bin/{}").items()}
    write(venv.path, scripts)
    write(venv.site, modules)
    options = [*base, "--include", included, "--add-file", f"{data}:/data", "--sbom", f"--output=oci:{tmp_path}/image"]
    options += [f"--env={each.name}={each.value}" for each in CREDENTIALS.values()]

    refused = cswbuild.build(venv, *options, status=3)
    assert not (tmp_path / "image").exists()
    errors = [under(folder, modules) for folder in (venv.site / "owner", source, included, venv.site)]
    assert named(refused, "error") == set().union(*errors, under(data, notes))
    warnings = [under(folder, notes) for folder in (venv.site / "owner", source, included)]
    variables = {each.name for each in CREDENTIALS.values()}
    assert named(refused, "warning") == set().union(*warnings, under(venv.path, scripts), variables)

    built = cswbuild.build(venv, *options, "--allow", "secret-left-out")
    assert built.findings("modified-files") == []
    image = everything_in(tmp_path / "image")
    assert (b"KEPT = 'editable'" in image, b"KEPT = 'data'" in image) == (True, True)
    said = [refused.stdout, refused.stderr, built.stdout, built.stderr, cswbuild("config", *options).stdout]
    assert leaked(image, everything_in(cswbuild.home), *said) == []

    shutil.unpack_archive(make_wheel(tmp_path, "vouched", files=published), venv.site, "zip")
    assert named(cswbuild.build(venv, *options, "--allow", "secret-left-out")) == named(built)


def test_where_tools_leave_them(cswbuild, bare_venv, base, tmp_path):
    token, wandb = TOKEN.value, CREDENTIALS["wandb"].value
    in_project = {
        "hf_token.txt": token + "\n",
        "wandb_key.txt": wandb + "\n",
        "secrets.yaml": f"hub: {token}\n",
        "try.ipynb": json.dumps({"cells": [{"outputs": [{"text": f"logged in with\n{token}"}]}]}),
        "slurm-4711.out": "step\n" * 100_000 + f"+ export WANDB_API_KEY={wandb}\n",
        "wandb/run-1/wandb-metadata.json": json.dumps({"args": ["--api_key", wandb]}, indent=4),
    }
    in_venv = {
        "bin/postactivate": f"#!/bin/bash\nexport HF_TOKEN={token}\n",
        "bin/activate~": f"export HF_TOKEN={token}\n",
        "pip.conf.bak": f"[global]\nindex-url = https://ann:{wandb}@index.example/simple\n",
        "share/jupyter/kernels/a/kernel.json": json.dumps({"env": {"WANDB_API_KEY": wandb}}),
    }
    logins = {
        "hf_cache/token": token,
        "hf_cache/stored_tokens": f"[a]\nhf_token = {token}\n",
        ".config/containers/auth.json": json.dumps({"auths": {"a.example": {"auth": wandb}}}),
        ".config/gh/hosts.yml": f"a.example:\n  oauth_token: {CREDENTIALS['github-oauth'].value}\n",
        ".config/gcloud/credentials.db": f"\0{wandb}",
        ".config/tool/settings.toml": CREDENTIALS["openai"].line,
        ".kaggle/kaggle.json": json.dumps({"username": "ann", "key": wandb}),
    }
    harmless = {"hf_cache/hub/a": "KEPT 1", ".envs/data/a": "KEPT 2", "my.env/a": "KEPT 3", ".config/tool/a": "KEPT 4"}
    source = write(tmp_path / "source", in_project | {"app.py": ""})
    plain_editable(bare_venv, source)
    write(bare_venv.path, in_venv)
    write(cswbuild.home, logins | harmless)
    url = json.dumps({"url": CREDENTIALS["channel"].value + "/far-1.0-py3-none-any.whl", "archive_info": {}})
    far = make_wheel(tmp_path, "far", files={"far-1.0.dist-info/direct_url.json": url})
    shutil.unpack_archive(far, bare_venv.site, "zip")
    added = [f"--add-file=~/{name}" for name in ("hf_cache", ".config", ".kaggle", ".envs/data", "my.env")]

    built = cswbuild.build(bare_venv, *base, *added, f"--output=oci:{tmp_path}/image")
    in_home = {path.removesuffix("/credentials.db") for path in under(cswbuild.home, logins)}
    assert named(built, "warning") == under(source, in_project) | under(bare_venv.path, in_venv) | in_home
    assert "slurm-4711.out` holds a key or a token in line 100001" in built.stdout
    image = everything_in(tmp_path / "image")
    assert leaked(image, built.stdout, built.stderr) == []
    assert all(text.encode() in image for text in [*harmless.values(), "/team/far-1.0-py3-none-any.whl"])
    _, opened = cswbuild.traced_build(bare_venv, *base, *added, f"--output=oci:{tmp_path}/image")
    assert not [path for path in opened if path.is_relative_to(source) or path.is_relative_to(bare_venv.site)]


def test_one_file_ships_on_purpose(cswbuild, bare_venv, base, tmp_path):
    data = write(tmp_path / "data", {"one.txt": TOKEN.line, "two.txt": CREDENTIALS["github"].line})
    (tmp_path / "settings.yaml").write_text("allow: [base-no-python, secret-left-out, 'secret-left-out:data/one.txt']")
    options = [*base[:2], "--add-file", f"{data}:/data", f"--output=oci:{tmp_path}/image"]
    refused = cswbuild.build(bare_venv, *options, base[2], f"--allow=secret-left-out:{data}/one.txt", status=3)
    assert named(refused) == {f"{data}/two.txt"}
    variable = {"CSWBUILD_ALLOW": "base-no-python,secret-left-out,secret-left-out:../data/one.txt"}
    by_variable = cswbuild.build(bare_venv, *options, env=variable)
    assert cswbuild.build(bare_venv, *options, "--config", tmp_path / "settings.yaml").image == by_variable.image
    assert leaked(everything_in(tmp_path / "image")) == ["hugging-face"]
    assert "names no file" in cswbuild("--venv", bare_venv, "--allow=secret-left-out:", status=2).error


def test_what_is_added_by_name_is_an_error(cswbuild, bare_venv, base, tmp_path):
    write(tmp_path, {"fetch": "#!/bin/sh\n" + TOKEN.line, ".netrc": "machine a"})
    (tmp_path / "fetch").chmod(0o755)
    added = ["--add-program", tmp_path / "fetch", "--add-file", tmp_path / ".netrc"]
    assert named(cswbuild.build(bare_venv, *base, *added, status=3), "error") == under(tmp_path, ["fetch", ".netrc"])


@pytest.mark.parametrize("output", ["oci", "dir"])
def test_an_edit_that_keeps_size_and_date_does_not_leak(cswbuild, bare_venv, base, tmp_path, output):
    large = "word\n" * 300_000
    wheel = make_wheel(tmp_path, "owner", files={"owner/large.txt": large, "owner/small.txt": large[:500]})
    shutil.unpack_archive(wheel, bare_venv.site, "zip")
    files = sorted(bare_venv.site.glob("owner/*.txt"))
    for file in files:
        before = file.stat()
        with file.open("r+") as stream:
            stream.write(TOKEN.line)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    options = [*base, f"--output={output}:{tmp_path}/out"]

    stopped = cswbuild.build(bare_venv, *options, status=3)
    assert "large.txt` was edited" in stopped.stdout
    assert leaked(everything_in(tmp_path / "out")) == []
    assert named(cswbuild.build(bare_venv, *options), "warning") == set(map(str, files))
    assert leaked(everything_in(tmp_path / "out")) == []
