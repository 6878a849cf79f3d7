"""Every fault at every request of a build, and a second implementation of the registry."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from rig.commands import run
from rig.faults import Answer, SmallBuild, proxying
from rig.servers import listening


def test_every_fault_at_every_request(tmp_path, bearer_registry):
    small = SmallBuild(tmp_path, bearer_registry)
    cases = small.cases()
    with ThreadPoolExecutor(8) as pool:
        runs = [pool.submit(small.survive, case) for case in cases]
    print(f"{len(cases)} builds")
    assert [str(each.exception()) for each in runs if each.exception()] == []


def test_cranes_registry(cswbuild, sample_venv, debian_layout, crane):
    with listening(lambda port: [crane, "registry", "serve", "--address", f"127.0.0.1:{port}"]) as url:
        host = url.removeprefix("http://")
        cswbuild("copy", debian_layout, f"{host}/base:12")
        build = [sample_venv, "--base", f"{host}/base:12", "--registry"]
        first = cswbuild.build(*build, f"{host}/worker")
        second = cswbuild.build(*build, f"{host}/worker")
        assert (second.report["digest"], second.report["uploaded_bytes"]) == (first.report["digest"], 0)
        run(crane, "validate", "--remote", second.image)


def test_cranes_registry_takes_chunks(cswbuild, debian_layout, crane):
    methods = []

    def rule(request):
        methods.append(request.command)
        return Answer(413) if len(request.body) > 6 << 20 else None

    with listening(lambda port: [crane, "registry", "serve", "--address", f"127.0.0.1:{port}"]) as url:
        host = url.removeprefix("http://")
        with proxying(SimpleNamespace(host=host), rule) as proxy:
            cswbuild("copy", debian_layout, f"{proxy.host}/base:12")
        run(crane, "validate", "--remote", f"{host}/base:12")
    assert "PATCH" in methods
