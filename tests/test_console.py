"""The console, in a real browser."""

import json
import shutil
import subprocess
import sys

import pytest
from axe_playwright_python.sync_playwright import Axe
from conftest import ADMIN_KEY, TICKET, eventually, need_program, serving, write_decision
from playwright.sync_api import expect, sync_playwright
from tickets import tickets

from adjudge import Adjudge, Case

TEAMS = ["repairs", "rent", "tenancy", "neighbours"]
TRUTH = dict(tickets()[:24])
MARKUP = "<img src=x onerror=alert(1)>'\"</select></script>{{7*7}}"
AWKWARD = ["skip", "undo", "note", MARKUP, *(f"other {n}" for n in range(146))]


def decision(options, **more):
    question = {"type": "choice", "instructions": "Which team?", "criteria": options}
    held = {"accept": {"min_probability": 1}, "audit_rate": 0}
    return json.dumps({"owner": "office", "questions": {"team": question}} | held | more)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    write_decision(folder, decision(TEAMS), "housing")
    write_decision(folder, decision(TEAMS, audit_rate=1), "audited")
    write_decision(folder, decision(TEAMS, owner="night-shift"), "shared")
    write_decision(folder, decision(AWKWARD), "many")
    write_decision(folder, TICKET.replace("0.9}", "1}"))
    with serving(folder) as client, Adjudge(folder) as judge:
        write_decision(folder, "owner: [", "broken")
        client.judge = judge
        yield client


@pytest.fixture(scope="module")
def browser():
    need_program("chromium", "apt-get install chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def visit(site, browser):
    """Signs in as a new visitor. No page may break its policy, raise, or reach another host."""
    contexts, faults = [], []

    def opened(path, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.goto(site.url)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(site.url) or faults.append(sent.url))
        page.get_by_label("Key").fill(ADMIN_KEY)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Decisions")
        page.goto(site.url + path)
        return page

    yield opened
    for each in contexts:
        each.close()
    assert faults == []


def shown(page):
    return page.locator("#case").get_attribute("data-id")


def press(page, *keys):
    """Keys that should bring another case."""
    before = shown(page) if page.locator("#case").count() else None
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector(f'#case[data-id="{before}"]' if before else ".empty", state="detached")


def test_working_the_queue_by_keyboard_until_the_model_learns(site, visit):
    judge = site.judge
    judge.decide_many("housing", [Case(input=each) for each in TRUTH], queue=True)
    page = visit("/console/decisions/housing")
    expect(page.locator(".notice")).to_contain_text("growing faster than it is worked")
    page.goto(f"{site.url}/console/queue?decision=housing")

    first = shown(page)
    wrong = next(n for n, team in enumerate(TEAMS, 1) if team != TRUTH[judge.receipt(first).state])
    press(page, str(wrong))
    assert judge.receipt(first).labelled
    press(page, "u")
    assert (shown(page), judge.receipt(first).labelled) == (first, False)

    for n in range(20):
        truth = TRUTH[page.locator(".state").inner_text().strip()]
        if page.locator("[data-act=confirm] strong").inner_text() == truth:
            press(page, "Enter")
        elif n % 2:
            press(page, str(TEAMS.index(truth) + 1))
        else:
            press(page, "/", *truth[:3], "Enter")
    expect(page.locator("#waiting")).to_have_text("4 waiting")
    done = [judge.receipt(each.id) for each in judge.verdicts("housing", queued=False)]
    assert [each.labels for each in done] == [{"team": TRUTH[each.state]} for each in done]
    assert {each.said[-1].author for each in done} == {"admin"}
    expect(page.locator(".similar li").first).to_be_visible(timeout=30_000)

    page.get_by_role("link", name="Ledger").click()
    page.get_by_label("Decision").select_option("housing")
    page.get_by_label("Overridden").check()
    page.keyboard.press("Enter")
    overridden = sum(each.overridden for each in done)
    assert 0 < overridden < 20
    expect(page.locator("tbody tr")).to_have_count(overridden)

    eventually(lambda: [each.labels for each in judge.status("housing").heads.values()] == [20])
    page.goto(f"{site.url}/console/decisions/housing")
    expect(page.get_by_text("Learned team from 20 labels")).to_be_visible()
    expect(page.locator(".notice")).to_have_count(0)
    assert judge.decide("housing", "The roof leaks").model == "learned"


def test_two_reviewers_get_different_cases(site, visit):
    for n in range(2):
        site.judge.decide("shared", f"The boiler is broken, flat {n}")
    one, two, three = (visit("/console/queue?owner=night-shift") for _ in range(3))
    mine = shown(one)
    assert mine != shown(two)
    expect(three.locator(".empty")).to_contain_text("open with other reviewers")
    one.reload()
    assert shown(one) == mine
    press(one, "s")
    three.reload()
    assert shown(three) == mine


def test_an_audit_hides_the_models_answer_until_it_is_given(site, visit):
    verdict = site.judge.decide("audited", "My rent was taken twice")
    page = visit("/console/queue?decision=audited")
    assert page.locator(".bar, .similar, [data-act=confirm]").count() == 0
    assert page.locator("#case").get_attribute("data-proposal") == "null"
    press(page, "Enter", "1")
    expect(page.get_by_role("status")).to_contain_text(f"The model said {verdict.chosen}")
    assert len(site.judge.receipt(verdict.id).said) == 1


def test_typing_never_labels_and_markup_stays_text(site, visit):
    verdict = site.judge.decide("many", {MARKUP: [MARKUP]}, case_id=MARKUP)
    page = visit("/console/queue?decision=many")
    page.keyboard.press("n")
    page.keyboard.type(f"1 su/\n{MARKUP}")
    for key in ("Escape", "Control+1", "/", "Enter", *"undo skip 2"):
        page.keyboard.press(key)
    expect(page.locator("#none")).to_be_visible()
    page.keyboard.press("Enter")
    assert (shown(page), site.judge.receipt(verdict.id).labelled) == (verdict.id, False)
    page.locator("#find").fill("<img")
    press(page, "Enter")
    receipt = site.judge.receipt(verdict.id)
    assert (receipt.outcome, receipt.said[0].data["note"]) == (MARKUP, f"1 su/\n{MARKUP}")
    page.goto(f"{site.url}/console/ledger/{verdict.id}")
    for part in ("h1", ".state dt", ".state dd", "blockquote", "#options"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    for path in (f"ledger/{verdict.id}", "ledger?decision=many", "decisions/many"):
        page.goto(f"{site.url}/console/{path}")
        assert page.locator("main img, main script").count() == 0


def test_a_second_question_is_confirmed_or_corrected_with_the_first(site, visit):
    verdicts = [site.judge.decide("ticket", f"I was billed {n} times") for n in range(3)]
    page = visit("/console/queue?decision=ticket")
    press(page, "Enter")
    page.get_by_label("legal action").select_option(index=1)
    page.get_by_label("legal action").focus()
    press(page, "Escape", "Enter")
    press(page, "3")
    assert [(r.outcome, r.labels) for r in (site.judge.receipt(each.id) for each in verdicts)] == [
        ("billing", {"team": "billing", "legal": "no"}),
        ("legal_team", {"team": "billing", "legal": "yes"}),
        ("sales", {"team": "sales"}),
    ]


def test_the_playgrounds_snippets_run(site, visit, tmp_path):
    page = visit("/console/playground")
    page.get_by_label("State").fill(f"I was billed twice; it's $(false) {MARKUP}")
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("#result .options li").first).to_contain_text("billing", timeout=30_000)
    curl, python, file = page.locator(".snippet pre").all_text_contents()
    answered = json.loads(subprocess.run(["sh", "-c", curl], capture_output=True).stdout)
    assert "$(false)" in site.judge.receipt(answered["x_verdict_id"]).state
    assert b"billing" in subprocess.run([sys.executable, "-c", python], capture_output=True).stdout
    write_decision(tmp_path, file)
    with Adjudge(tmp_path) as judge:
        assert judge.decide("ticket", "I was billed twice").chosen == "billing"
    page.get_by_label("State").fill('{"broken": ')
    page.get_by_role("button", name="Ask").click()
    expect(page.get_by_role("status")).to_contain_text("Invalid JSON")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_no_page_has_a_serious_accessibility_fault_or_spills(site, visit, scheme, width):
    state = {"message": "I was billed twice", "trace": "x" * 20_000}
    verdict = site.judge.decide("ticket", state | {"width": width})
    site.judge.label(site.judge.decide("ticket", f"It crashes at {width}").id, {"team": "sales"})
    page = visit("/", color_scheme=scheme, viewport={"width": width, "height": 800})
    paths = ["queue?decision=ticket", "queue?decision=none", "ledger", f"ledger/{verdict.id}"]
    paths += ["decisions/ticket", "decisions/broken", "playground"]
    for path in ["", *(f"console/{each}" for each in paths), "?key=wrong"]:
        page.goto(f"{site.url}/{path}")
        found = Axe().run(page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(e["id"], e["nodes"][0]["html"]) for e in serious] == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
    site.judge.label(verdict.id, {"team": "billing"})
