"""Builds that are killed, or that crowd one cache, with a registry, a layout and an archive to write to."""

import json
import random
import signal
import time

from rig.bases import tar_of
from rig.images import write_layout
from rig.product import settle


class Turmoil:
    def __init__(self, cswbuild, venv, folder, registry):
        self.cswbuild, self.venv, self.folder, self.registry = cswbuild, venv, folder, registry
        self.repository = registry.new_repository()
        self.layout = folder / "out/layout"
        self.archive = folder / "out/image.tar"
        self.layout.parent.mkdir()
        (folder / "tmp").mkdir()
        cswbuild.env["TMPDIR"] = folder / "tmp"
        self.base = ["--base", write_layout(folder / "base", [tar_of({"file": b"small"})]), "--allow=base-no-python"]

    def edit(self, seed, size=200_000):
        (self.venv.site / "edited.py").write_text(f"SEED = {seed}\n")
        (self.venv.site / "edited.bin").write_bytes(random.Random(seed).randbytes(size))
        settle()

    def start(self, tag="latest", *arguments, archive=False, **options):
        outputs = [
            "--registry",
            self.repository,
            "-o",
            f"oci-archive:{self.archive}" if archive else f"oci:{self.layout}",
        ]
        words = ["--venv", self.venv, "--json", *self.base, *outputs, "--tag", tag, *arguments]
        return self.cswbuild.start(*words, **options)

    @staticmethod
    def finish(process):
        stdout, stderr = process.communicate(timeout=120)
        assert process.returncode == 0, f"exit status {process.returncode}:\n{stderr}"
        return json.loads(stdout)

    def right_digest(self):
        """What a build gives that shares nothing with the others."""
        alone = ["--no-cache", "-o", f"oci-archive:{self.folder}/alone.tar"]
        return self.cswbuild.build(self.venv, *self.base, *alone).report["digest"]

    def layout_tags(self):
        entries = json.loads((self.layout / "index.json").read_text())["manifests"]
        return {entry["annotations"]["org.opencontainers.image.ref.name"]: entry["digest"] for entry in entries}

    def images(self, only=None):
        """The name of every tag that is published, or of one tag, and of the archive."""
        names = [f"{self.repository}:{tag}" for tag in self.registry.tags(self.repository) if only in (None, tag)]
        names += [f"oci:{self.layout}:{tag}" for tag in self.layout_tags() if only in (None, tag)]
        return names + [f"oci-archive:{self.archive}:latest"] * self.archive.exists()

    def leftovers(self):
        return [*self.folder.rglob(".cswbuild-partial-*"), *self.folder.rglob(".*lock")]

    def kill_builds(self, count, validate):
        """Goes on until `count` builds have died of the kill, and validates the tag that each was moving."""
        moments = random.Random(6)
        self.finish(self.start(archive=True))
        self.edit(-1)
        began = time.monotonic()
        self.finish(self.start())
        span = time.monotonic() - began
        for seed in range(count * 20):
            self.edit(seed)
            with self.start(archive=seed % 3 == 0) as process:
                time.sleep(moments.uniform(0, span))
                process.kill()
                process.communicate()
            assert process.returncode in (0, -signal.SIGKILL)
            count -= process.returncode != 0
            for image in self.images("latest"):
                validate(image)
            if count == 0 or seed % 10 == 9:
                assert self.finish(self.start())["digest"] == self.right_digest() == self.layout_tags()["latest"]
            if count == 0:
                return
        raise AssertionError("the builds outran the kills")

    def crowd(self, count, **options):
        """The reports of builds that start together, each with a tag of its own."""
        reports = [self.finish(process) for process in [self.start(f"job-{n}", **options) for n in range(count)]]
        right = self.right_digest()
        assert {report["digest"] for report in reports} == {right}
        assert [self.layout_tags().get(f"job-{n}") for n in range(count)] == [right] * count
        return reports
