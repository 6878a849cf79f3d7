"""The SBOM, as printed and as attached, judged by the CycloneDX schema, syft and oras."""

import hashlib
import json
from pathlib import Path

import pytest

from rig.faults import Answer, proxying
from rig.images import OCI, read_image
from rig.sboms import CYCLONEDX, discover, oras, syft_finds, syft_reads, valid_bom
from rig.wheels import make_wheel


@pytest.fixture
def build(cswbuild, venv, debian_base, repository):
    return lambda *arguments: cswbuild.build(venv, "--base", debian_base, "--registry", repository, *arguments)


def components(cswbuild, image):
    return {each["name"]: each for each in valid_bom(cswbuild("sbom", image).stdout)["components"]}


def attached(result):
    return {each["digest"]: each["type"] for each in result.report["referrers"]}


def test_licences_and_dependencies(cswbuild, venv, build_either, tmp_path):
    venv.install(
        make_wheel(tmp_path, "app", "1.0+cpu", requires=["lib[words]", "doubler; extra == 'fast'"]),
        make_wheel(
            tmp_path,
            "lib",
            requires=[
                "greeter; extra == 'x' or os_name == 'posix'",
                "Word_Table; extra == 'words'",
                "doubler; os_name == 'nt'",
            ],
        ),
    )
    venv.edit("app-1.0+cpu.dist-info/METADATA", "Version: 1.0", "License-Expression: MIT OR 0BSD\nVersion: 1.0")
    venv.edit("lib-1.0.dist-info/METADATA", "Version: 1.0", "Classifier: License :: Public Domain\nVersion: 1.0")
    built = build_either()
    bom = valid_bom(cswbuild("sbom", built).stdout)
    found = {each["name"]: each for each in bom["components"]}
    seen = cswbuild("inspect", built, "--json")
    assert found.keys() == seen.packages.keys()
    assert found["app"]["purl"] == "pkg:pypi/app@1.0%2Bcpu"
    assert found["app"]["licenses"] == [{"expression": "MIT OR 0BSD"}]
    assert found["lib"]["licenses"] == [{"license": {"name": "Public Domain"}}]
    needs = {each["ref"]: each["dependsOn"] for each in bom["dependencies"] if each["dependsOn"]}
    assert needs == {seen.report["digest"]: ["app", "doubler"], "app": ["lib"], "lib": ["greeter", "word-table"]}
    assert cswbuild("sbom", built, "--json").report["sbom"] == bom


def test_packages_that_need_each_other_belong_to_the_image(cswbuild, venv, build_either, tmp_path):
    venv.install(
        make_wheel(tmp_path, "tool", requires=["tool-plugin", "greeter"]),
        make_wheel(tmp_path, "tool-plugin", requires=["tool"]),
    )
    built = build_either()
    bom = valid_bom(cswbuild("sbom", built).stdout)
    needs = {each["ref"]: each["dependsOn"] for each in bom["dependencies"]}
    assert needs[cswbuild("inspect", built, "--json").report["digest"]] == ["doubler", "tool", "word-table"]


def test_every_licence_classifier_counts(cswbuild, venv, build_either):
    names = ["OSI Approved", "OSI Approved :: Apache Software License", "OSI Approved :: BSD License"]
    classifiers = "".join(f"Classifier: License :: {name}\n" for name in names)
    venv.edit("greeter-1.0.dist-info/METADATA", "Version: 1.0", f"{classifiers}Version: 1.0")
    licenses = components(cswbuild, build_either())["greeter"]["licenses"]
    assert licenses == [{"license": {"name": "Apache Software License, BSD License"}}]


def test_a_hash_can_be_computed_in_the_image(cswbuild, venv, build, podman):
    venv.edit("greeter/__init__.py", "hello", "howdy")
    image = build().image
    hashes = {name: each["hashes"][0]["content"] for name, each in components(cswbuild, image).items()}

    def hash_of_output(script):
        output = podman.run(image, "sh", "-ec", f"cd /opt/cswbuild/lib/*/site-packages; {{ {script}; }} | sha256sum")
        return output.stdout.split()[0]

    assert hashes["doubler"] == hash_of_output("cat doubler-1.0.dist-info/RECORD")
    assert hashes["greeter"] == hash_of_output("cat greeter-1.0.dist-info/RECORD; sha256sum greeter/__init__.py")


@pytest.mark.conda
def test_syft_reads_it_and_finds_the_same_packages(cswbuild, build, tmp_path):
    image = build().image
    (tmp_path / "bom.json").write_text(cswbuild("sbom", image).stdout)
    ours = components(cswbuild, image).values()
    assert len(ours) == 3
    assert syft_reads(tmp_path / "bom.json") == {each["purl"] for each in ours}
    assert syft_finds(image) == {(each["name"], each["version"]) for each in ours}


@pytest.mark.conda
def test_it_is_attached_once_and_changes_no_digest(cswbuild, build, registry, repository, tmp_path):
    plain = build()
    assert discover(plain.image) == {}
    oras("attach", plain.image, "--artifact-type", "text/note", "--annotation", "by=tests")
    note = discover(plain.image)

    built = build("--sbom")
    assert built.image == plain.image
    [(digest, kind)] = attached(built).items()
    assert kind == CYCLONEDX
    assert discover(built.image) == attached(cswbuild("inspect", built.image, "--json")) == note | {digest: kind}
    oras("pull", f"{repository}@{digest}", "--output", tmp_path)
    assert (tmp_path / "sbom.cdx.json").read_text() == cswbuild("sbom", built.image).stdout

    registry.take_requests()
    build("--sbom")
    assert {request.method for request in registry.take_requests()} == {"GET", "HEAD"}


@pytest.mark.conda
def test_copy_carries_referrers_through_every_store(cswbuild, build, registry, repository, tmp_path):
    built = build("--sbom")
    [sbom] = attached(built)
    oras("attach", f"{repository}@{sbom}", "--artifact-type", "text/signature", "--annotation", "by=tests")
    signature = discover(f"{repository}@{sbom}")
    far = registry.new_repository()
    place = built.image
    for store in (f"oci:{tmp_path}/layout", f"oci-archive:{tmp_path}/a.tar", f"docker-archive:{tmp_path}/b.tar", far):
        copied = cswbuild("copy", place, store, "--json")
        assert (copied.report["digest"], attached(copied)) == (built.report["digest"], attached(built) | signature)
        if not store.startswith("docker-archive:"):
            assert discover(copied.image) == attached(built)
            assert read_image(copied.image).digest == built.report["digest"]
        place = store  # With no tag: the referrers do not count as images.
    assert discover(f"{far}@{sbom}") == signature


def test_a_licence_expression_that_is_none_is_a_name(cswbuild, venv):
    venv.edit("greeter-1.0.dist-info/METADATA", "Name:", "License-Expression: not spdx\nName:")
    components = valid_bom(cswbuild("sbom", cswbuild.build(venv).image).stdout)["components"]
    assert [each["licenses"] for each in components if "licenses" in each] == [[{"license": {"name": "not spdx"}}]]


def test_pruning_an_image_takes_its_sbom_along(cswbuild, venv):
    first = cswbuild.build(venv, "--sbom")
    venv.edit("greeter/__init__.py", "hello", "howdy")
    second = cswbuild.build(venv, "--sbom")
    layout = Path(first.image.split(":")[1])
    assert len(cswbuild("cache", "info", "--json").report["layout"]["images"]) == 2
    cswbuild("cache", "prune", first.report["tag"])
    listed = {each["digest"] for each in json.loads((layout / "index.json").read_text())["manifests"]}
    assert listed == {second.report["digest"], *attached(second)}
    bom = cswbuild("sbom", second.image).stdout.encode()
    assert (layout / "blobs/sha256" / hashlib.sha256(bom).hexdigest()).exists()
    assert not (layout / "blobs/sha256" / next(iter(attached(first))).removeprefix("sha256:")).exists()


def test_a_registry_with_the_referrers_api_gets_no_tag(cswbuild, venv, debian_base, registry, repository, tmp_path):
    """docker-registry lacks that API, so a proxy adds it, with one referrer a page."""
    listed = []

    def rule(request):
        if request.command == "PUT" and b'"subject"' in request.body:
            entry = {"digest": request.path.rpartition("/")[2], "size": len(request.body)}
            listed.append(entry | {"mediaType": f"{OCI}.manifest.v1+json"})
        if "/referrers/" not in request.path:
            return None
        path, _, page = request.path.partition("?page=")
        headers = {"Content-Type": f"{OCI}.index.v1+json"} | ({} if page else {"Link": f'<{path}?page=2>; rel="next"'})
        return Answer(200, headers, json.dumps({"schemaVersion": 2, "manifests": listed if page else []}).encode())

    with proxying(registry, rule) as proxy:
        built = cswbuild.build(venv, "--base", debian_base, "--registry", proxy.front(repository), "--sbom")
        assert attached(cswbuild("copy", built.image, f"oci:{tmp_path}/out", "--json")) == attached(built) != {}
    assert registry.tags(repository) == [built.report["tag"]]


def test_a_registry_that_takes_no_artifacts(cswbuild, venv, debian_base, registry, repository, tmp_path):
    def rule(request):
        refusal = Answer(400, body=b'{"errors": [{"code": "MANIFEST_INVALID", "message": "unknown media type"}]}')
        return refusal if request.command == "PUT" and b'"subject"' in request.body else None

    arguments = [venv, "--base", debian_base, "--sbom"]
    with proxying(registry, rule) as proxy:
        failed = cswbuild.build(*arguments, "--registry", proxy.front(repository), "--tag", "latest", status=1)
        assert "unknown media type" in failed.findings("referrer-refused", "error")[0]["message"]
        assert registry.tags(repository) == []

        local = cswbuild.build(*arguments, "--output", f"oci:{tmp_path}/out")
        copied = cswbuild("copy", local.image, proxy.front(repository), "--json")
    assert len(copied.findings("referrer-refused", "warning")) == 1
    assert (attached(copied), registry.tags(repository)) == ({}, [local.report["tag"]])


@pytest.mark.parametrize("status", [400, 403])
def test_a_registry_that_will_not_list_referrers(cswbuild, build, registry, tmp_path, status):
    built = build("--sbom")
    with proxying(registry, lambda request: Answer(status) if "/manifests/sha256-" in request.path else None) as proxy:
        image = proxy.front(built.image)
        for result in (cswbuild("inspect", image, "--json"), cswbuild("copy", image, f"oci:{tmp_path}/out", "--json")):
            assert (result.report["digest"], attached(result)) == (built.report["digest"], {})
            assert f"status {status}" in result.findings("referrers-unread", "warning")[0]["message"]


def test_an_output_that_cannot_carry_it(cswbuild, venv, tmp_path):
    assert len(cswbuild.build(venv, "--output", f"dir:{tmp_path}/out", "--sbom").findings("sbom-not-attached")) == 1
