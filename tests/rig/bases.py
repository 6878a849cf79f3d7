"""Bases that are the Debian base with one more layer, which makes it unfit in some way."""

import gzip
import io
import json
import os
import re
import tarfile
from pathlib import Path

from rig.commands import RIG_CACHE
from rig.images import OCI, digest_of


def debian_files(pattern):
    """The bytes of the Debian base's regular files whose paths match, by path."""
    with tarfile.open(RIG_CACHE / "debian.tar") as archive:
        members = {member.name.removeprefix("./"): member for member in archive if member.isfile()}
        return {path: archive.extractfile(each).read() for path, each in members.items() if re.fullmatch(pattern, path)}


def whiteout(path):
    return {str(Path(path).with_name(f".wh.{Path(path).name}")): b""}


def tar_of(files):
    """A `Path` in the place of a file's bytes makes it a hard link to that member."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, Path):
                member.type, member.linkname, content = tarfile.LNKTYPE, str(content), b""
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


class Layout:
    """An OCI layout that starts with the blobs of the image `oci:DIR:TAG`."""

    def __init__(self, folder, parent):
        source = Path(parent.split(":")[1])
        self.folder = folder
        (folder / "blobs/sha256").mkdir(parents=True)
        for file in [source / "oci-layout", *source.glob("blobs/sha256/*")]:
            os.link(file, folder / file.relative_to(source))
        [self.parent] = json.loads((source / "index.json").read_text())["manifests"]

    def get(self, descriptor):
        return json.loads(self._path(descriptor["digest"]).read_bytes())

    def put(self, kind, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        if not self._path(digest_of(content)).exists():
            self._path(digest_of(content)).write_bytes(content)
        return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(content), "size": len(content)}

    def derive(self, files=None, env=(), **fields):
        """Adds the parent with a layer of `files`, more variables, and other `fields` in its config."""
        manifest = self.get(self.parent)
        config = self.get(manifest["config"]) | fields
        config["config"].setdefault("Env", []).extend(env)
        if files:
            tar = tar_of(files)
            manifest["layers"].append(self.put("layer.v1.tar+gzip", gzip.compress(tar, 1, mtime=0)))
            config["rootfs"]["diff_ids"].append(digest_of(tar))
            config["history"].append({"created_by": "tests"})
        manifest["config"] = self.put("config.v1+json", config)
        platform = {key: config[key] for key in ("os", "architecture")}
        return self.put("manifest.v1+json", manifest) | {"platform": platform}

    def name(self, descriptor):
        """Makes `descriptor` the layout's one image, and returns its name."""
        entry = descriptor | {"annotations": {"org.opencontainers.image.ref.name": "base"}}
        (self.folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
        return f"oci:{self.folder}:base"

    def _path(self, digest):
        return self.folder / "blobs" / digest.replace(":", "/")


def derive_base(folder, parent, files=None, env=(), **fields):
    layout = Layout(folder, parent)
    return layout.name(layout.derive(files, env, **fields))


def base_without_python(folder, parent):
    programs = ["python3", "python3.11"]
    files = whiteout("usr/lib/python3.11") | {name: b"" for each in programs for name in whiteout(f"usr/bin/{each}")}
    return derive_base(folder, parent, files)


def aged_files():
    """The files that turn the Debian base into one with glibc 2.33 and the libstdc++ of GCC 11.

    Newer symbol versions get another name, both where they are defined and where they are needed. So the base's Python
    and shell still run, while the real loader refuses any other file that needs them.
    `GLIAS` has the ELF hash of `GLIBC`.
    """
    newer = re.compile(rb"GLIBC(?=(_2\.3[4-6]|XX_3\.4\.30)\0)")
    binaries = r"usr/bin/(python3.*|dash|env)|usr/lib/([^/]+-linux-gnu|python3.*/lib-dynload)/(?!libperl)[^/]+"
    files = {}
    for path, content in debian_files(binaries).items():
        aged = newer.sub(b"GLIAS", content)
        if path.endswith("/libc.so.6"):
            aged = re.sub(rb"(release version |glibc |\0)2\.36(?=[.\0])", rb"\g<1>2.33", aged)
        if aged != content:
            files[path] = aged
    return files
