"""`/v1/systemone`, as TypeSafe's own SDK and the conformance suite see it."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
import typesafe_sdk as sdk
from conftest import serving

from adjudge.server.bodies import zstd

NOUL = {"type": "noul", "instructions": "Is it late?"}
REQUEST = {"model": "jev-latest", "state": "It is late.", "questions": {"q": NOUL}}
BODY = json.dumps(REQUEST).encode()


def jevcompat(url, report, *arguments):
    command = [Path(sys.executable).with_name("jevcompat"), "test", url, "--json", report]
    env = os.environ | {"TYPESAFE_BASE_URL": url, "KEY": "secret"}
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout
    summary = json.loads(report.read_text())["summary"]
    return [(summary[level]["passed"], summary[level]["failed"]) for level in ("MUST", "SHOULD")]


def test_jevcompat_without_a_key(server, tmp_path):
    assert jevcompat(server.url, tmp_path / "report.json") == [(32, 0), (13, 0)]


def test_jevcompat_with_a_key(tmp_path):
    with serving(tmp_path, ADJUDGE_API_KEY="secret") as keyed:
        passed = jevcompat(keyed.url, tmp_path / "report.json", "--key-env", "KEY")
    assert passed == [(32, 0), (15, 0)]


def test_the_official_sdk_with_a_compressed_body(server):
    sent = []
    watched = httpx2.Client(event_hooks={"request": [sent.append]})
    with sdk.TypeSafeClient(api_key="any", base_url=server.url, http_client=watched) as client:
        response = client.system_one(
            {"note": "Parcel came soaked, the lamp inside is cracked.", "log": "scanned. " * 150},
            {
                "damaged": sdk.Noul(instructions="Does `note` report damage?"),
                "desk": sdk.Choice(criteria={"claims": "Damage in transit", "returns": None}),
                "harm": sdk.Score(criteria=["Box only", "Usable", {"label": "Unusable"}]),
            },
        )
        assert {"jev-latest", "local"} <= {each.name for each in client.models.list().models}
        with pytest.raises(sdk.TypeSafeBadRequestError, match="no model 'gpt'"):
            client.system_one("a", {"q": sdk.Noul(instructions="Is it?")}, model="gpt")
    assert sent[0].headers["content-encoding"] == "zstd"
    assert response.model == "local"
    assert response.request_id.startswith("req_")
    assert response.answers["damaged"].noul > 0.8
    assert response.answers["desk"].choice == "claims"
    assert response.answers["harm"].legend[2] == {"label": "Unusable"}


@pytest.mark.parametrize(
    ("encoding", "body"),
    [("gzip", gzip.compress(BODY)), ("X-Gzip", gzip.compress(BODY)), ("zstd", zstd.compress(BODY))],
    ids=["gzip", "x-gzip", "zstd"],
)
def test_compressed_bodies(encoding, body, server):
    response = server.post("/v1/systemone", content=body, headers={"Content-Encoding": encoding})
    assert response.json()["answers"]["q"]["noul"] > 0.5


def with_state(raw):
    return BODY.replace(b'"It is late."', raw)


def asking(**changes):
    return json.dumps(REQUEST | changes).encode()


BOMB = b" " * 40 * 2**20
BAD_REQUESTS = {
    "not JSON": (b"{", {}, 422, "Invalid JSON"),
    "not UTF-8": (with_state(b'"\xff"'), {}, 422, "Invalid JSON"),
    "byte-order mark": (b"\xef\xbb\xbf" + BODY, {}, 422, "byte-order mark"),
    "NaN": (with_state(b"[NaN]"), {}, 422, "Invalid JSON"),
    "overflow": (with_state(b"[1e999]"), {}, 422, "not finite"),
    "leading surrogate": (with_state(b'"\\ud800"'), {}, 422, "surrogate"),
    "trailing surrogate": (with_state(b'"\\udc00 a"'), {}, 422, "surrogate"),
    "nested": (with_state(b"[" * 70 + b"]" * 70), {}, 422, "nested more than 64"),
    "very nested": (with_state(b"[" * 100_000), {}, 422, "nested more than 64"),
    "a number for a state": (asking(state=3), {}, 422, "string, object or array"),
    "blank noul": (asking(questions={"q": {"type": "noul"}}), {}, 422, "needs `instructions`"),
    "box": (asking(questions={"q": {"type": "box"}}), {}, 422, "'box'"),
    "images": (asking(assets={"<a>": {"type": "image"}}), {}, 422, "text only"),
    "multipart": (BODY, {"Content-Type": "multipart/form-data; boundary=a"}, 415, "text only"),
    "unknown model": (asking(model="gpt"), {}, 400, "api_usage_error"),
    "tokens": (asking(state="word " * 40_000), {}, 400, "max_tokens_exceeded"),
    "size": (BOMB, {}, 413, "32 MiB"),
    "values": (with_state(b"[" + b"[]," * 2_000_000 + b"1]"), {}, 413, "1,000,000 values"),
    "gzip bomb": (gzip.compress(BOMB), {"Content-Encoding": "gzip"}, 413, "once decompressed"),
    "zstd bomb": (zstd.compress(BOMB), {"Content-Encoding": "zstd"}, 413, "once decompressed"),
    "cut gzip": (gzip.compress(BODY)[:-9], {"Content-Encoding": "gzip"}, 400, "not valid gzip"),
    "not zstd": (BODY, {"Content-Encoding": "zstd"}, 400, "not valid zstd"),
    "brotli": (BODY, {"Content-Encoding": "br"}, 415, "gzip or zstd"),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_a_bad_request_names_its_cause(name, server):
    body, headers, status, cause = BAD_REQUESTS[name]
    response = server.post("/v1/systemone", content=body, headers=headers)
    assert (response.status_code, cause in response.text) == (status, True), response.text
    assert response.headers["x-typesafe-request-id"]
    detail = response.json()["detail"]
    shape = set(detail[0] if status == 422 else detail)
    assert shape == ({"loc", "msg", "type"} if status == 422 else {"error_type", "message"})


def test_an_object_for_a_scores_levels_names_the_question_and_the_field(server):
    questions = {"harm": {"type": "score", "criteria": {"0": "Low", "1": "High"}}}
    response = server.post("/v1/systemone", content=asking(questions=questions))
    assert response.status_code == 422
    assert response.json()["detail"][0]["loc"] == ["body", "questions", "harm", "score", "criteria"]


def test_the_long_context_header_lifts_the_token_limit(server):
    single = {"q": {"type": "choice", "criteria": {"only": None}}}  # so that nothing need be read
    body = asking(state="word " * 70_000, questions=single)
    long = {"TypeSafe-Danger-Zone-Long-Context": "true"}
    assert server.post("/v1/systemone", content=body).status_code == 400
    assert server.post("/v1/systemone", content=body, headers=long).status_code == 200


@pytest.mark.parametrize(("path", "status"), [("/v1/systemone/", 404), ("/v1/models", 405)])
def test_other_routes_are_errors_and_never_redirects(path, status, server):
    response = server.post(path, content=BODY)
    assert response.status_code == status
    assert set(response.json()["detail"]) == {"error_type", "message"}
    assert response.headers["x-typesafe-request-id"]
