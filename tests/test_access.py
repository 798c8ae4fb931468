"""Keys, roles and sessions; waiting, webhooks, metrics and the log."""

import base64
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from conftest import (
    ADMIN,
    ADMIN_KEY,
    TICKET,
    adjudge,
    eventually,
    serving,
    write_decision,
    write_settings,
)
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from adjudge import Adjudge, Forbidden
from adjudge.embedded import Embedded
from adjudge.project import Project
from adjudge.server.access import Access
from adjudge.server.app import create_app
from adjudge.server.health import Health

ROLES = [None, "caller", "reviewer", "owner"]
LEAST_ROLE = {
    None: "/healthz /readyz /openapi.json /console/static/{name} /console/sign-in",
    "caller": "/decide /decide/batch /v1/systemone /v1/models /verdicts/{id}/outcome",
    "reviewer": """/ /verdicts /verdicts/{id} /verdicts/{id}/labels /verdicts/{id}/retract
        /verdicts/{id}/readback /decisions /decisions/{name} /metrics /console/decisions/{name}
        /console/ledger /console/ledger/{id} /console/ledger/{id}/answer /console/ledger/{id}/undo
        /console/queue /console/similar/{id} /console/playground /console/sign-out""",
    "owner": """/decisions/{name}/labels /decisions/{name}/audits /decisions/{name}/learn
        /questions /questions/adopt""",
}
OPEN_CASE = {"message": "I was billed twice", "refund": 900}


def new_key(folder, name, role):
    return adjudge("keys", "create", name, "--role", role, "--dir", folder).stdout.strip()


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    write_decision(folder, TICKET)
    write_decision(folder, TICKET.replace("audit_rate: 0", "audit_rate: 1"), "audited")
    write_settings(folder, hosts=["review.example"])
    keys = {role: role and new_key(folder, f"a-{role}", role) for role in ROLES}
    with serving(folder, ADJUDGE_API_KEY="shared") as client:
        client.keys, client.folder = keys, folder
        yield client


def as_role(site, role):
    return Adjudge(url=site.url, api_key=site.keys[role], admin_key=site.keys[role])


def test_every_route_with_no_key_and_with_each_role(site, tmp_path):
    with closing(Embedded(Project(tmp_path))) as service:
        access = Access(service.project, "127.0.0.1", service.ledger)
        routes = create_app(service, access, Health(service)).routes
    least = {path: role for role, paths in LEAST_ROLE.items() for path in paths.split()}
    assert {route.path for route in routes} == set(least)
    for route in routes:
        for method in route.methods - {"HEAD"}:
            for role in ROLES:
                path = re.sub(r"\{\w+\}", "absent", route.path)
                status = site.request(method, path, headers=bearer(site.keys[role])).status_code
                allowed = ROLES.index(role) >= ROLES.index(least[route.path])
                expected = (200, 404, 422) if allowed else (403,) if role else (401,)
                is_form = route.path == "/console/sign-in"  # its key is in the body
                assert status in ((401,) if is_form else expected), (method, path, role)


def test_each_label_has_its_author_and_only_they_or_an_owner_retract_it(site):
    with as_role(site, "reviewer") as reviewer, as_role(site, "owner") as owner:
        verdict = reviewer.decide("ticket", OPEN_CASE)
        reviewer.label(verdict.id, {"team": "sales"})
        receipt = owner.label(verdict.id, {"team": "billing"})
        assert [each.author for each in receipt.said] == ["a-reviewer", "a-owner"]
        with pytest.raises(Forbidden, match="by a-owner"):
            reviewer.retract(verdict.id)
        assert owner.retract(verdict.id).outcome == "sales"
        assert reviewer.retract(verdict.id).queued


def test_a_reviewer_cannot_look_up_an_open_audits_answer(site):
    with as_role(site, "reviewer") as reviewer, as_role(site, "owner") as owner:
        verdict = owner.decide("audited", "I was billed twice")
        seen = [
            reviewer.receipt(verdict.id),
            reviewer.wait(verdict.id, 0),
            *reviewer.verdicts("audited"),
        ]
        assert not any("billing" in each.model_dump_json() for each in seen)
        assert reviewer.verdicts("audited", outcome="billing") == []
        assert owner.receipt(verdict.id).chosen == "billing"
        assert reviewer.label(verdict.id, {"team": "sales"}).chosen == "billing"


def test_sessions_need_their_token_and_end_with_their_key(site):
    key = new_key(site.folder, "leaver", "reviewer")
    assert key.encode() not in b"".join(
        f.read_bytes() for f in site.folder.glob(".adjudge/ledger*")
    )
    with httpx.Client(base_url=site.url) as browser:
        assert (
            browser.post("/console/sign-in", data={"key": site.keys["caller"]}).status_code == 403
        )
        cookie = browser.post("/console/sign-in", data={"key": key}).headers["set-cookie"]
        assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, key in cookie) == (
            True,
            True,
            False,
        )
        page = browser.get("/")
        assert "default-src 'none'" in page.headers["content-security-policy"]
        token = {"X-CSRF-Token": re.search('name="csrf" content="(.*?)"', page.text)[1]}
        path = "/console/ledger/absent/undo"
        for headers, status in [({}, 403), ({"X-CSRF-Token": "0"}, 403), (token, 404)]:
            assert browser.post(path, json={}, headers=headers).status_code == status
        assert browser.get("/verdicts").status_code == 401
        assert adjudge("keys", "revoke", "leaver", "--dir", site.folder).returncode == 0
        assert browser.get("/").status_code == 401
        assert "revoked" in site.post("/decide", headers=bearer(key)).text
    again = adjudge("keys", "create", "Leaver", "--role", "owner", "--dir", site.folder)
    assert (again.returncode, "has been used" in again.stderr) == (2, True)


def test_signing_out_ends_the_session_on_the_server(site):
    with httpx.Client(base_url=site.url, follow_redirects=True) as browser:
        page = browser.get(f"/?key={ADMIN_KEY}")
        assert ADMIN_KEY not in f"{page.url}{page.text}"
        kept = {"Cookie": page.request.headers["cookie"]}
        token = re.search('name="csrf" content="(.*?)"', page.text)[1]
        browser.post("/console/sign-out", headers={"X-CSRF-Token": token})
        assert browser.get("/", headers=kept).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "site.example"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "review.example", "Origin": "https://review.example"}, 200),
    ],
)
def test_foreign_hosts_and_origins_are_refused(site, headers, status):
    assert site.get("/console/ledger", headers=ADMIN | headers).status_code == status
    signed_in = site.post("/console/sign-in", data={"key": ADMIN_KEY}, headers=headers)
    site.cookies.clear()
    assert signed_in.status_code == (303 if status == 200 else 403)


def test_a_caller_polls_or_waits_for_the_review(site):
    with as_role(site, "caller") as caller, as_role(site, "reviewer") as reviewer:
        first = caller.decide("ticket", OPEN_CASE, case_id="w")
        assert caller.wait(first.id, 0.3).outcome == "needs_review"
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(caller.wait, first.id, 60)
            newer = caller.decide("ticket", OPEN_CASE | {"refund": 950}, case_id="w")
            reviewer.label(newer.id, {"team": "sales"})
            assert (waiting.result().id, waiting.result().outcome) == (newer.id, "sales")


def test_metrics(site):
    with as_role(site, "owner") as owner:
        owner.decide("ticket", OPEN_CASE | {"refund": 501})
        waiting = owner.status("ticket").queued
    families = text_string_to_metric_families(site.get("/metrics", headers=ADMIN).text)
    found = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert found["adjudge_queue_cases", "ticket"] == waiting > 0
    assert found["adjudge_request_seconds_count", "/decide", "200"] >= 1
    assert (found["adjudge_certified", "ticket"], found["adjudge_ledger_up",]) == (0, 1)


def test_a_webhook_is_signed_and_outlasts_failures_and_a_restart(tmp_path, stub):
    secret = f"whsec_{base64.b64encode(bytes(range(24))).decode()}"
    receiver = stub(lambda _: (503, {}, {}))
    write_decision(tmp_path, TICKET)
    write_settings(tmp_path, webhooks=[{"url": f"{receiver.url}/hook", "secret_env": "HOOK"}])
    assert "Set HOOK" in adjudge("serve", "--port", 0, "--dir", tmp_path).stderr
    with Adjudge(tmp_path) as judge:
        judge.label(judge.decide("ticket", OPEN_CASE, case_id="1").id, {"team": "sales"})
    with serving(tmp_path, HOOK=secret) as client:
        eventually(lambda: len(receiver.posts) >= 2)
        time.sleep(0.5)  # so that it is not killed holding the lease
        client.process.kill()
    receiver.reply = lambda _: {}
    with serving(tmp_path, HOOK=secret) as client:
        eventually(lambda: "adjudge_webhooks_owed 0" in client.get("/metrics", headers=ADMIN).text)
    sent = Webhook(secret).verify(receiver.raw, dict(receiver.headers[-1]))
    assert (sent["type"], sent["data"]["outcome"]) == ("verdict.reviewed", "sales")
    assert len({each["webhook-id"] for each in receiver.headers}) == 1
    assert "billed" not in json.dumps(sent)


def test_the_log_is_json_and_holds_no_state_or_key(tmp_path, stub):
    up = stub(lambda body: (500, {"error": f"failed on {body['state']}"}, {}))
    models = {"up": {"kind": "systemone", "url": up.url, "retries": 0}}
    write_settings(tmp_path, models=models, default_models=["up"])
    body = {
        "model": "up",
        "state": "Zebedee",
        "questions": {"q": {"type": "noul", "instructions": "?"}},
    }
    with (
        (tmp_path / "log").open("w") as log,
        serving(tmp_path, "--log-requests", stderr=log) as client,
    ):
        assert client.post("/v1/systemone", json=body).status_code == 503
        client.get(f"/?key={ADMIN_KEY}")
        client.get("/verdicts?search=Zebedee", headers=ADMIN)
        client.get("/Zebedee")
    text = (tmp_path / "log").read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert lines[0]["cause"] == "up: HTTP 500"
    assert [each["route"] for each in lines[1:]] == ["/v1/systemone", "/", "/verdicts", "other"]
    assert "Zebedee" not in text
    assert ADMIN_KEY not in text
