"""The user's history of images, as time would leave it."""

import json
from concurrent.futures import ThreadPoolExecutor

from rig.commands import run
from rig.registry import Registry


def age_history(cswbuild, days):
    for file in cswbuild.home.glob(".local/share/cswbuild/history/images/*/*.json"):
        fields = json.loads(file.read_text())
        file.write_text(
            json.dumps(
                fields | {key: fields[key] - days * 86_400_000 for key in {"time", "built", "seen"} & set(fields)}
            )
        )


def run_jobs_beside_prunes(cswbuild, venv, folder, crane, count):
    """Returns the size of the registry after it has collected its garbage, against that of one image.

    Every third job goes back to the image before the last, which the prune beside it is about to remove.
    """
    source = venv.site / "greeter/__init__.py"
    original = source.read_text()
    with Registry(folder) as registry, ThreadPoolExecutor(2) as pool:
        repository = f"{registry.host}/worker"
        places = ["--venv", venv, "--registry", repository, "--base", "host"]
        tagged = cswbuild(*places, "--tag", "paper", "--json").report
        prune = ["images", "prune", "--older-than", "0", "--keep", "1"]
        for number in range(count):
            source.write_text(f"{original}# {number - 2 if number % 3 == 2 else number}\n")
            beside = pool.submit(cswbuild, *prune)
            given = cswbuild("exec", *places, "--runtime", printing_podman(cswbuild), "--", "true").stdout.strip()
            beside.result()
            assert {"paper", given.rpartition(":")[2]} <= set(registry.tags(repository))
        cswbuild(*prune)
    run("docker-registry", "garbage-collect", folder / "config.yml")
    with Registry(folder) as registry:
        for tag in ("paper", given.rpartition(":")[2]):
            run(crane, "validate", "--remote", f"{registry.host}/worker:{tag}")
        assert len([tag for tag in registry.tags(repository) if tag.startswith("csw-")]) == 2
    stored = sum(blob.stat().st_size for blob in folder.glob("storage/*/*/v2/blobs/*/*/*/data"))
    return stored / sum(layer["size"] for layer in tagged["layers"])


def build_edits(cswbuild, venv, count, *options):
    """Each after one more edit, the oldest first."""
    builds = []
    for _ in range(count):
        with (venv.site / "greeter/__init__.py").open("a") as file:
            file.write("# more\n")
        builds.append(cswbuild.build(venv, *options))
    return builds


def listed(cswbuild, *options):
    return cswbuild("images", "--json", *options).report["images"]


def prune(cswbuild, *options, **settings):
    return cswbuild("images", "prune", "--json", *options, **settings).report


def names(images):
    return [each["image"] for each in images]


def waiting_podman(cswbuild):
    """A runtime that prints a line, and then runs until its input ends."""
    runtime = cswbuild.home / "waiting/podman"
    if not runtime.exists():
        runtime.parent.mkdir()
        # No word of the image stays on its command line, so only the hold can keep that.
        runtime.write_text("#!/bin/sh\necho\nexec /usr/bin/env -i /bin/cat\n")
        runtime.chmod(0o755)
    return runtime


def printing_podman(cswbuild):
    """A runtime that only prints the image that it is given."""
    runtime = cswbuild.home / "podman"
    if not runtime.exists():
        runtime.write_text('#!/bin/sh\nfor word; do case $word in *:csw-*) echo "$word";; esac; done\n')
        runtime.chmod(0o755)
    return runtime


def path_without_slurm(folder):
    folder.mkdir()
    (folder / "env").symlink_to("/usr/bin/env")
    return folder
