"""Writes and reads OCI images with none of cswbuild's code."""

import gzip
import hashlib
import io
import json
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rig.commands import run

OCI = "application/vnd.oci.image"


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def with_transport(image):
    return image if image.startswith(("oci:", "oci-archive:", "docker-archive:")) else f"docker://{image}"


def copy_image(source, destination, *options):
    trust = ["--src-tls-verify=false", "--dest-tls-verify=false"]  # Tests' registries speak plain HTTP.
    run(
        "skopeo", "copy", "--quiet", "--preserve-digests", *trust, *options, *map(with_transport, (source, destination))
    )


def write_layout(folder, tars, config=None, tag="base"):
    """Makes an image of one layer for each tar's bytes, and returns its name."""
    (folder / "blobs/sha256").mkdir(parents=True)

    def put(kind, content):
        (folder / "blobs" / digest_of(content).replace(":", "/")).write_bytes(content)
        return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(content), "size": len(content)}

    image = {
        "architecture": run("dpkg", "--print-architecture").strip(),
        "os": "linux",
        "config": config or {},
        "rootfs": {"type": "layers", "diff_ids": [digest_of(tar) for tar in tars]},
        "history": [{"created_by": "tests"} for _ in tars],
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{OCI}.manifest.v1+json",
        "config": put("config.v1+json", json.dumps(image).encode()),
        "layers": [put("layer.v1.tar+gzip", gzip.compress(tar, 1, mtime=0)) for tar in tars],
    }
    entry = put("manifest.v1+json", json.dumps(manifest).encode())
    entry["annotations"] = {"org.opencontainers.image.ref.name": tag}
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return f"oci:{folder}:{tag}"


@dataclass
class Image:
    digest: str
    manifest: dict
    config: dict
    layers: list  # For each layer, its `TarInfo`s in order.


def unpacked(blob, media_type):
    return run("zstd", "-dc", input=blob, text=False) if media_type.endswith("zstd") else gzip.decompress(blob)


def read_image(name, *skopeo_options):
    """Fetches an image with skopeo, and checks every size, digest and diff_id."""
    with tempfile.TemporaryDirectory() as folder:
        copy_image(name, f"oci:{folder}:copy", *skopeo_options)

        def get(descriptor):
            content = Path(folder, "blobs", *descriptor["digest"].split(":")).read_bytes()
            assert (digest_of(content), len(content)) == (descriptor["digest"], descriptor["size"])
            return content

        [entry] = json.loads(Path(folder, "index.json").read_text())["manifests"]
        manifest = json.loads(get(entry))
        config = json.loads(get(manifest["config"]))
        layers = []
        for descriptor, diff_id in zip(manifest["layers"], config["rootfs"]["diff_ids"], strict=True):
            tar = unpacked(get(descriptor), descriptor["mediaType"])
            assert digest_of(tar) == diff_id
            with tarfile.open(fileobj=io.BytesIO(tar), mode="r:") as archive:
                layers.append(archive.getmembers())
    assert len([step for step in config["history"] if not step.get("empty_layer")]) == len(layers)
    return Image(entry["digest"], manifest, config, layers)
