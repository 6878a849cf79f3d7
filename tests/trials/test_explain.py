"""`inspect`, `diff` and `sbom` on a real data loader venv of about 1 GB.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_explain.py

TRIAL_VENV names a venv of tests/workloads/loader.txt to copy; without it, pip makes one.
"""

from rig.sboms import CYCLONEDX, discover, syft_finds, syft_reads, valid_bom
from rig.venvs import loader_venv


def test_the_loader_explains_itself(cswbuild, registry, repository, tmp_path):
    loader = loader_venv(tmp_path / "venv")
    first = cswbuild.build(loader, "--registry", repository, "--sbom")
    loader.edit("tqdm/std.py", "import sys", "import sys  # by hand")
    foreseen = cswbuild("diff", first.image, loader, "--json")
    second = cswbuild.build(loader, "--registry", repository)

    registry.take_requests()
    found = cswbuild("diff", first.image, second.image, "--json")
    fetched = [request.path.rpartition("/")[2] for request in registry.take_requests() if request.fetches_blob]
    layers = {layer["digest"] for built in (first, second) for layer in built.report["layers"]}
    assert (len(fetched), layers.intersection(fetched)) == (2, set())
    assert [(each["kind"], each["file"]) for each in found.report["changes"]] == [("edited", "tqdm/std.py")]
    assert found.report["changes"] == foreseen.report["changes"]
    assert found.report["push_bytes"] == foreseen.report["push_bytes"] == second.report["uploaded_bytes"]
    print(cswbuild("inspect", second.image).stdout, cswbuild("diff", first.image, second.image).stdout, sep="\n")

    text = cswbuild("sbom", first.image).stdout
    components = valid_bom(text)["components"]
    (tmp_path / "bom.json").write_text(text)
    assert syft_reads(tmp_path / "bom.json") == {each["purl"] for each in components}
    assert syft_finds(first.image) == {(each["name"], each["version"]) for each in components}
    assert list(discover(first.image).values()) == [CYCLONEDX]
    counts = {field: sum(field in each for each in components) for field in ("purl", "hashes", "licenses")}
    print(f"{len(components)} packages in an SBOM of {len(text)} bytes: {counts}")
