"""Adjudge in front of another System One server."""

import base64
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import typesafe_sdk as sdk
from conftest import TICKET, adjudge, serving, write_decision, write_settings
from upstreams import free_port, jev, running

from adjudge import Adjudge, AdjudgeError, Choice, Noul, Score

JEVCOMPAT = Path(sys.executable).with_name("jevcompat")
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 20
QUESTIONS = {
    "team": Choice(criteria={"Billing": "Payments", "Café": "Food", "Sales": "Prices"}),
    "late": Noul(instructions="Is it late?"),
    "harm": Score(instructions="How bad?", criteria=["None", "Some", "Much"]),
}
# Where the probabilities cannot be trusted. The other faults leave them whole.
FATAL = """wrong-route xssi-200 reject-jev-latest first-question-only nfd-keys extra-answer
    boolean-type nan noul-range choice-key-case choice-sum choice-second score-keys-1-based
    score-sum""".split()  # noqa: SIM905


def test_adjudge_as_its_own_upstream(tmp_path, server):
    write_settings(tmp_path, models={"up": {"kind": "systemone", "url": server.url}})
    write_decision(tmp_path, f"{TICKET}models: [up]")
    with Adjudge(tmp_path) as front, Adjudge(url=server.url) as back:
        forwarded = front.ask("I was billed twice", QUESTIONS, model="up")
        for name, direct in back.ask("I was billed twice", QUESTIONS).items():
            assert forwarded[name].distribution == pytest.approx(direct.distribution)
        assert front.decide("ticket", "I was billed twice").outcome == "billing"


def test_an_upstream_that_leads_back_ends(tmp_path):
    port = free_port()
    models = {"up": {"kind": "systemone", "url": f"http://127.0.0.1:{port}"}}
    write_settings(tmp_path, models=models, default_models=["up"])
    with serving(tmp_path, "--port", str(port)) as client, Adjudge(url=client.url) as judge:
        with pytest.raises(AdjudgeError, match="in a loop"):
            judge.ask("Hi", QUESTIONS)


def test_jevcompats_mock_with_each_of_its_faults(tmp_path):
    listing = subprocess.run([JEVCOMPAT, "mock", "--list-faults"], capture_output=True, text=True)
    faults = [line.split()[0] for line in listing.stdout.splitlines()]
    assert set(FATAL) < set(faults)

    def try_one(fault):
        port, folder = free_port(), tmp_path / (fault or "none")
        url = f"http://127.0.0.1:{port}"
        folder.mkdir()
        write_settings(folder, models={"up": {"kind": "systemone", "url": url, "retries": 0}})
        command = [JEVCOMPAT, "mock", "--port", port, *(["--fault", fault] if fault else [])]
        with ExitStack() as stack:
            stack.enter_context(running(command, url))
            judge = stack.enter_context(Adjudge(folder))
            try:
                return judge.ask("The parcel is late.", QUESTIONS, model="up")
            except AdjudgeError:
                return None

    clean = try_one(None)
    with ThreadPoolExecutor(2) as pool:
        found = dict(zip(faults, pool.map(try_one, faults), strict=True))
    assert {fault for fault in faults if found[fault] is None} == set(FATAL)
    for fault in set(faults) - set(FATAL):
        # A leak moves the probabilities, which no check of one reply can see.
        assert found[fault] == clean or fault.endswith("-leaks"), fault


@pytest.fixture
def front(tmp_path, stub):
    assert adjudge("init", "--from-jev", "--dir", tmp_path).returncode == 0
    up, settings = stub(jev(lambda _, options: options[-1], sure=0.7)), tmp_path / "adjudge.yaml"
    settings.write_text(settings.read_text().replace("https://api.typesafe.ai", up.url))
    # With an empty cache and no Hub, as forwarding needs no model of its own.
    offline = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    with serving(tmp_path, TYPESAFE_API_KEY="the-owners-key", **offline) as client:
        retry = sdk.RetryPolicy(max_retries=0)
        with sdk.TypeSafeClient(api_key="a-callers", base_url=client.url, retry=retry) as official:
            yield official, up, client


def test_the_official_sdk_gets_jevs_own_answers(front):
    official, up, _ = front
    questions = {
        "desk": sdk.Choice(criteria={"returns": {"covers": ["size"]}, "claims": None}),
        "late": sdk.Noul(instructions="Late?"),
        "harm": sdk.Score(criteria=["Box", {"label": "Unusable"}]),
    }
    response = official.system_one({"note": "soaked " * 500}, questions, model="jev-1.13.0")
    assert (response.model, response.usage.input_tokens) == ("jev-1.14.0", 1000)
    assert response.answers["desk"].probabilities == pytest.approx({"returns": 0.3, "claims": 0.7})
    assert (response.answers["late"].noul, response.answers["harm"].score) == (0.02, 0.7)
    (sent,) = up.posts
    assert sent["model"] == "jev-1.13.0"
    assert list(sent["questions"]["desk"]["criteria"].items()) == [
        ("returns", {"covers": ["size"]}),
        ("claims", None),
    ]
    assert up.headers[0]["Authorization"] == "Bearer the-owners-key"

    up.reply = lambda _: (429, {}, {"Retry-After": "120"})
    with pytest.raises(sdk.TypeSafeRateLimitError):
        official.system_one("Hi", questions)


def test_images_and_boxes_are_forwarded_and_not_stored(front, tmp_path):
    official, up, client = front
    questions = {"broken": sdk.Noul(instructions="Broken?"), "at": sdk.Box(instructions="A crack")}
    response = official.system_one({"photo": sdk.Image(data=PNG)}, questions)
    assert response.answers["at"].box.right == 0.6
    ((placeholder, asset),) = up.posts[0]["assets"].items()
    assert up.posts[0]["state"] == {"photo": placeholder}
    assert asset == {
        "type": "image",
        "format": "png",
        "data_base64": base64.b64encode(PNG).decode(),
    }
    assert up.headers[0]["TypeSafe-Danger-Zone-Images"] == "true"
    stored = b"".join(file.read_bytes() for file in (tmp_path / ".adjudge").glob("ledger*"))
    assert asset["data_base64"][:60].encode() not in stored
    for body in (
        b"",
        b"--a\r\nbroken",
        b'--a\r\nContent-Disposition: form-data; name="request"\r\n\r\n[]\r\n--a--',
    ):
        headers = {"Content-Type": "multipart/form-data; boundary=a"}
        assert client.post("/v1/systemone", content=body, headers=headers).status_code == 422


def test_from_jev_never_overwrites_settings(tmp_path):
    (tmp_path / "adjudge.yaml").write_text("record: false\n")
    done = adjudge("init", "--from-jev", "--dir", tmp_path)
    assert (done.returncode, "kind: systemone" in done.stderr) == (2, True)
    assert (tmp_path / "adjudge.yaml").read_text() == "record: false\n"
