"""Pushes through a proxy that misbehaves, in front of the real registry. tests/trials has the full matrix."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.faults import FAULTS, Answer, SmallBuild, proxying


@pytest.fixture(scope="module")
def small(tmp_path_factory, bearer_registry):
    return SmallBuild(tmp_path_factory.mktemp("small"), bearer_registry)


def is_upload(request):
    return request.command in ("PUT", "PATCH") and "/blobs/uploads/" in request.path


def is_download(request):
    return request.command == "GET" and "/blobs/sha256:" in request.path


def test_a_sample_of_faults_ends_with_the_right_digest(small):
    cases = small.cases()
    random.Random(0).shuffle(cases)
    sample = [case for fault in FAULTS for case in [each for each in cases if each[2] == fault][:3]]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(small.survive, sample))


@pytest.mark.parametrize("fault", ["reset", "stall", "truncated", "429", "500", "expired"])
def test_a_fault_that_persists_publishes_nothing(small, fault):
    repository = small.registry.new_repository()
    attempts = []

    def rule(request):
        if is_upload(request):
            attempts.append(request.path.partition("digest=")[2])
            return fault

    limits = ["--retries", "1", "--timeout", "1" if fault == "stall" else "60"]
    assert small.push(rule, *limits, repository=repository, status=1).error
    assert not small.registry.has_manifest(repository)
    assert 0 < max(attempts.count(digest) for digest in attempts if digest) <= (12 if fault == "expired" else 4)


@pytest.mark.parametrize("ranges", ["served", "ignored", "refused"])
def test_a_download_that_is_cut_goes_on(small, ranges):
    asked = []

    def rule(request):
        if not is_download(request):
            return None
        follows_refusal = ranges == "refused" and any(asked[-1:])
        if "Authorization" not in request.headers:
            return None
        asked.append(request.headers["Range"])
        if not asked[-1]:
            return None if follows_refusal else "truncated"
        if ranges == "ignored":
            del request.headers["Range"]
        return Answer(416) if ranges == "refused" else None

    small.check_push(rule)
    assert len([each for each in asked if each]) == 3, asked


@pytest.mark.parametrize("refusal", [Answer(413), "reset"], ids=["413", "reset"])
def test_a_capped_body_goes_in_chunks_whatever_their_answers_say(small, refusal):
    chunks = []

    def rule(request):
        if len(request.body) > 600_000:
            return refusal
        if request.command == "PATCH":
            chunks.append(request.headers["Content-Range"])
            answer = request.forward()
            return Answer(201, answer.headers | {"Range": "0-0"}) if answer.status == 202 else answer

    small.check_push(rule)
    assert "0-524287" in chunks


@pytest.mark.parametrize("refusal", [*(Answer(status) for status in (202, 400, 401, 405)), "500", "reset"], ids=str)
def test_a_refused_mount_becomes_an_upload(small, refusal):
    result = small.check_push(lambda each: refusal if "mount=" in each.path else None, "--retries", "1", relayed=False)
    assert {layer["action"] for layer in result.report["layers"]} == {"uploaded"}


def test_an_immutable_tag_is_a_success_only_with_the_same_digest(small):
    def rule(request):
        if request.path.endswith("/manifests/v1") and request.command != "GET":
            cause = {"errors": [{"code": "PRECONDITION", "message": "no"}]}
            return Answer(412, body=json.dumps(cause).encode() if request.command == "PUT" else b"")

    repository = small.registry.new_repository()
    small.check_push(lambda _: None, repository=repository)
    small.check_push(rule, repository=repository)
    result = small.push(rule, "--compression", "zstd", repository=repository, status=1)
    assert small.digest in result.error
    assert "immutable" in result.stderr
    tagged = small.registry.tagged(repository)
    assert (len(tagged), tagged["v1"]) == (3, small.digest)


def test_a_blob_that_vanishes_before_the_manifest_is_sent_again(small):
    has_lost_them = []

    def rule(request):
        if request.command == "PUT" and "/manifests/" in request.path and "-by-" not in request.path:
            has_lost_them.append(True)
        return Answer(200) if request.command == "HEAD" and "/blobs/" in request.path and not has_lost_them else None

    small.check_push(rule)
    assert len(has_lost_them) == 3


def test_a_redirect_to_another_origin_gets_no_login(small):
    logins = []

    def storage(request):
        logins.append(request.headers["Authorization"])
        return stored[request.path]

    def rule(request):
        if is_download(request) and (answer := request.forward()).status == 200:
            stored[request.path] = answer
            return Answer(307, {"Location": f"http://{elsewhere.host}{request.path}"})

    stored = {}
    with proxying(small.registry, storage) as elsewhere:
        small.check_push(rule)
    assert logins == [None] * 3


@pytest.mark.parametrize("status", [0, 1])
def test_no_token_is_printed(small, status):
    secrets = set()

    def rule(request):
        secrets.update(request.headers.get("Authorization", "").split()[1:])
        return "reset" if status and is_upload(request) else None

    result = small.push(rule, "-v", "--retries", "0", status=status)
    assert len(secrets) > 1
    assert not [secret for secret in [*secrets, "_state="] if secret[:60] in result.stdout + result.stderr]
