"""Preflight, the judge, the next step and routing."""

import json
from datetime import UTC, datetime

import pytest
from conftest import ADMIN_KEY, write_decision, write_settings

from adjudge import BadPacket, InvalidInput, StaleTicket, Stopped
from adjudge.agents.steering import Candidate, Requirement, Steering, count_tokens, judging
from adjudge.agents.steering.claims import claims_in, states
from adjudge.agents.steering.requirements import check_exactly
from adjudge.agents.steering.restating import restate

CANDIDATES = [
    {"kind": "file", "name": "billing/invoices.py", "description": "Totals, tax and rounding"},
    {"kind": "file", "name": "auth/login.py", "description": "Passwords and sessions"},
    {"kind": "file", "name": "docs/logo.svg"},
    {"kind": "tool", "name": "reset_password", "description": "Send a link for a new password"},
    {"kind": "tool", "name": "weather", "description": "The forecast for a city"},
    {"kind": "skill", "name": "vat", "description": "How sales tax is charged on invoices"},
]
ROUTES = [
    {"name": "small", "tier": "fast", "window": 8000},
    {"name": "middle", "tier": "general", "window": 100_000},
    {"name": "large", "tier": "smart", "window": 200_000},
]
SCHEMA = {"name": "write_note", "parameters": {"text": "string"}}
SETUP = {"routes": ROUTES, "tools": [SCHEMA], "permissions": ["notes:write"]}


def test_preflight_picks_what_the_task_is_about(steering):
    picks = steering.preflight("The tax on invoices is rounded the wrong way", CANDIDATES)
    assert (picks.files[0], picks.skills) == ("billing/invoices.py", ["vat"])
    assert "weather" not in picks.tools
    assert len(steering.adjudge.verdicts("agent-preflight")) == len(CANDIDATES)


def test_caps_hold_however_likely_the_candidates_are(steering, script):
    script["needed"] = [0.0, 1.0]
    many = [{"kind": kind, "name": f"{kind}{n}"} for kind in ("file", "tool") for n in range(9)]
    picks = steering.preflight("Anything", many)
    assert (len(picks.files), len(picks.tools)) == (3, 4)
    assert steering.preflight("Anything", many, {"files": 0}).files == []


def test_a_named_file_is_found_among_thousands(steering):
    many = [{"kind": "file", "name": f"src/part{n}/module_{n}.py"} for n in range(5000)]
    picks = steering.preflight("Fix the crash in module_4321.py", many)
    assert picks.files[0] == "src/part4321/module_4321.py"


def test_usage_becomes_labels_that_train(steering):
    task = "Nobody can get in since this morning"
    twins = [*CANDIDATES, {"kind": "skill", "name": "weather"}]
    before = steering.preflight(task, twins)
    steering.used(before, ["docs/logo.svg", Candidate(kind="tool", name="weather")])
    labels = {(e.kind, e.name): steering.adjudge.receipt(e.verdict_id).labels for e in before.rated}
    assert [key for key, each in labels.items() if each == {"needed": "yes"}] in (
        [("file", "docs/logo.svg"), ("tool", "weather")],
        [("tool", "weather"), ("file", "docs/logo.svg")],
    )
    assert steering.adjudge.learn("agent-preflight").heads["needed"].blends_zero_shot
    after = steering.preflight(task, twins)
    odds = [{e.name: e.probability for e in p.rated}["docs/logo.svg"] for p in (before, after)]
    assert odds[1] > 2 * odds[0]


def test_a_control_is_listed_once_used_and_an_owners_file_replaces_it(steering, tmp_path):
    project = steering.adjudge._backend.project
    assert project.decision_names() == []
    steering.preflight("Fix the login", CANDIDATES)
    assert project.decision_names() == ["agent-preflight"]
    rule = "rules: [{when: \"state.name.endsWith('.svg')\", then: 'yes'}]"
    asked = "questions: {needed: {type: noul, instructions: Needed, signals: {bias: -9}}}"
    write_decision(tmp_path, f"owner: me\naccept: advisory\n{asked}\n{rule}", "agent-preflight")
    assert steering.preflight("Fix the login", CANDIDATES).files == ["docs/logo.svg"]


def test_credentials_stay_out_of_the_ledger(steering, tmp_path):
    secret = "ghp_" + "a1" * 18
    steering.preflight(f"Push with {secret}", CANDIDATES)
    steering.judge(f"Use {secret}", ["Is polite"], source=f"The key is {secret}")
    steering.close()
    assert not any(secret.encode() in f.read_bytes() for f in tmp_path.glob(".adjudge/ledger*"))


def test_a_credential_is_masked_before_it_is_cut(steering, tmp_path):
    lines = "".join(f"MIIEow{n}SECRETpart{'Ab' * 24}\n" for n in range(40))
    key = f"-----BEGIN RSA PRIVATE KEY-----\n{lines}-----END RSA PRIVATE KEY-----"
    text = f"{'Some notes. ' * 300}\n{key}"
    call = {"id": "1", "function": {"name": "write", "arguments": text}}
    messages = [
        {"role": "user", "content": text},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": text},
        {"role": "assistant", "content": "Is the secret part right?"},
    ]
    steering.preflight(text, CANDIDATES[:1])
    steering.judge(f"It took 1 day.\n{key}", ["Is polite"], messages=messages, source=key)
    steering.next_step(text, ACTIONS, [{"action": "forecast", "input": text, "result": text}])
    steering.route(text, SETUP, messages=messages)
    steering.compact(messages, count_tokens(messages) // 2)
    steering.close()
    assert not any(b"SECRETpart" in f.read_bytes() for f in tmp_path.glob(".adjudge/ledger*"))


def test_controls_work_through_a_server(server, tmp_path):
    with Steering(tmp_path, url=server.url, admin_key=ADMIN_KEY) as steering:
        picks = steering.preflight("The tax on invoices is rounded the wrong way", CANDIDATES)
        steering.used(picks, picks.files[:1])
        assert steering.adjudge.receipt(picks.rated[0].verdict_id).labelled
    with Steering(tmp_path, url=server.url) as keyless:
        ticket = keyless.route("Hello", SETUP)
        assert keyless.dispatch(ticket, SETUP).route == ticket.route


@pytest.mark.parametrize(
    ("requirement", "answer", "met"),
    [
        ("Under 5 words", "one two three four", True),
        ("The reply must be under 4 words.", "one two three four", False),
        ("No more than two sentences", "One, e.g. this. Two! Three?", False),
        ("Must not exceed 10 characters", "short", True),
        ("Three sentences or fewer", "One. Two.", True),
        ("Use exactly 2 bullet points", "- a\n- b", True),
        ("Valid JSON", '{"a": 1}', True),
        ("Respond only in JSON", 'Sure: {"a": 1}', False),
        ("No exclamation marks", "Great!", False),
        ("Does not use emojis", "Fine.", True),
        ("Includes a URL", "See https://example.com", True),
        ("Ends with a question", "Anything else? Bye.", False),
        ('Contains the word "policy"', "Our Policy is clear.", True),
        ('Never say "sorry"', "No sorrow here.", True),
        ('Starts with "Dear"', "Hello, dear customer", False),
        ("Under 50 words and mentions the price", "Short.", None),
        ("Says delivery takes at least 3 days", "Soon.", None),
        ("Explains what JSON is", "A format.", None),
        ('Says "yes" or "no"', "no", None),
        ('Contains "a" but not "b"', "a", None),
        ("""Contains '"ok": true'""", '{"ok": true}', True),
        ('Must not say "I can\'t"', "I can\u2019t do it", False),
        ('Never say "退款"', "我们会退款给你", False),
        ('Starts with "{"', "```\n{}\n```", False),
        ("Valid JSON", '{"a": NaN}', False),
        ("Includes JSON", 'Here: {"a": 1}', None),
        ("Only bullet points", "Some prose.\n- a", None),
        ("Only bullet points", "Some prose.", False),
        ("Under 20 words", "退款" * 30, False),
        ("Exactly 2 words", "- one\n- two", True),
        ("Exactly 2 sentences", "你好。谢谢。", True),
        ("Exactly 1 sentence", "Dr. Smith is at the U.S. Embassy.", True),
        ("Exactly 2 sentences", 'He said "go." She left.', True),
        ("No emojis", "Done \u2713", True),
        ("No emojis", "Done \u2b50", False),
        ("No exclamation marks", "好\uff01", False),
        ("Apologises", " ", False),
        ("Must not be empty", "", False),
        ("Must not promise a refund", "", True),
    ],
)
def test_what_code_can_check_exactly(requirement, answer, met):
    found = check_exactly(Requirement(text=requirement), answer)
    assert (found and found.met) == met


@pytest.mark.parametrize(
    ("requirement", "statement", "wanted"),
    [
        ("Mentions the deadline", "This text mentions the deadline.", True),
        ("The reply must not promise a refund", "This text promises a refund.", False),
        ("Don't give medical advice", "This text gives medical advice.", False),
        ("Be polite", "This text is polite.", True),
        ("Makes no health claims", "This text makes health claims.", False),
        ("Reply in French", "This text replies in French.", True),
        ("The tone must not be sarcastic", "The tone is sarcastic.", False),
    ],
)
def test_requirements_are_restated(requirement, statement, wanted):
    assert restate(requirement) == (statement, wanted)


def test_feedback_names_only_what_failed(steering):
    answer = "I am sorry about the delay. You will get a full refund today, I promise."
    review = steering.judge(answer, ["Apologises", "Must not promise a refund"])
    assert review.status == "revise"
    assert "promise a refund" in review.feedback
    assert "Apologises" not in review.feedback


def test_an_exact_failure_asks_no_model(steering, script):
    cites = Requirement(text="Cites the order", pattern=r"#\d+", feedback="Give its number.")
    review = steering.judge("It is on its way.", ["Is polite", cites])
    assert (review.status, script.asked) == ("revise", [])
    assert "Give its number." in review.feedback


def test_an_impossible_requirement_ends_in_the_warning(steering):
    told = []

    def write(feedback):
        told.append(feedback)
        return "word " * (3 if len(told) % 2 else 12)

    review = steering.revise(write, ["Under 5 words", "At least 10 words"])
    assert len(told) == 4
    assert "At least 10 words" in told[1] and "It has 12 words" in told[2]
    assert review.status == "warn"
    assert review.warning == "Warning: after 3 revisions, these checks still fail: Under 5 words."


def test_a_judge_that_is_down_warns_and_passes_nothing(steering, script):
    script.error = "down"
    review = steering.judge("Hello.", ["Is polite"])
    assert (review.status, review.findings[0].met) == ("warn", None)


def test_claims_are_checked_against_tool_results_and_not_the_agents_words(steering):
    call = {"id": "1", "function": {"name": "run", "arguments": '{"command": "pytest"}'}}
    messages = [
        {"role": "assistant", "content": "All tests passed.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "2 tests failed, 10 passed"},
    ]
    said = ["All tests passed.", "Two tests failed."]
    assert [each.met for each in steering.check_claims(said, messages=messages)] == [False, True]
    review = steering.judge("Thanks for waiting. All tests passed.", messages=messages, source=[])
    assert [(each.text, each.met) for each in review.findings] == [("All tests passed.", False)]
    assert steering.check_claims("It was sent.")[0].met is False


def test_evidence_is_found_anywhere_in_a_long_source(steering):
    filler = "The warehouse floor was swept and the shelves were counted. " * 2000
    source = f"{filler}Order 7731 was refunded on Friday. {filler}"
    assert steering.check_claims("Order 7731 was refunded.", source)[0].met


def test_evidence_is_found_in_a_script_without_spaces():
    filler = "仓库的地板已经打扫干净。" * 400
    (state,) = states(["订单已退款"], [f"{filler}这个订单已经在周五退款了。{filler}"])
    assert "周五退款" in state["source"]


def test_claims_past_the_limit_end_in_a_warning(steering, script, monkeypatch):
    monkeypatch.setattr(judging, "MAX_CHECKS", 2)
    script["supported"] = [0, 1]
    review = steering.judge("It is 1. It is 1. It is 2. It is 3.", source="Figures.")
    assert ([each.text for each in review.findings], review.status) == (
        ["It is 1.", "It is 2."],
        "warn",
    )


def test_only_checkable_sentences_are_claims():
    answer = "Happy to help.\n- I ran the linter.\n```\nx = 1\n```\nIt costs $5. Was that 2?"
    assert claims_in(answer) == ["I ran the linter.", "It costs $5."]


ACTIONS = {"forecast": "Get the weather for a city", "reset_password": "Reset a user's password"}
CALL = {"action": "forecast", "input": "Oslo", "result": "Rain"}
FAILED = CALL | {"failed": True, "result": "503: timed out, try again"}


def test_the_next_step_with_the_real_model(steering):
    step = steering.next_step("I forgot my password", ACTIONS)
    assert (step.move, step.action) == ("continue", "reset_password")
    step = steering.next_step("Get the weather in Oslo", ACTIONS, [FAILED])
    assert (step.move, step.action) == ("retry", "forecast")


@pytest.mark.parametrize(
    ("steps", "budget", "move"),
    [
        ([CALL, CALL | {"input": "Rome"}], {"steps": 2}, "stop"),
        ([CALL | {"cost": 0.6}], {"cost": 0.5}, "stop"),
        ([CALL | {"seconds": 9}], {"seconds": 5}, "stop"),
        ([CALL] * 3, {}, "ask_user"),
        ([CALL, CALL | {"input": "Rome"}] * 2, {}, "ask_user"),
        ([FAILED | {"result": f"timed out after {n} s"} for n in range(3)], {}, "ask_user"),
        ([CALL | {"result": f"{n}% done"} for n in range(9)], {}, "continue"),
        ([CALL] * 2, {}, "continue"),
    ],
)
def test_budgets_and_loops_outrank_the_model(steering, script, steps, budget, move):
    script.update(move=[1, 0, 0, 0], action=[1, 0])
    step = steering.next_step("Watch the weather", ACTIONS, steps, budget)
    assert (step.move, step.by_code, bool(script.asked)) == (
        move,
        move != "continue",
        move == "continue",
    )


def test_routing_with_the_real_model(steering):
    assert steering.route("What is the capital of Peru?", SETUP).route == "small"
    hard = "Prove that this lock-free queue is linearisable under weak memory ordering"
    assert steering.route(hard, SETUP).route == "large"
    assert steering.route("Yes, do it", SETUP, messages=[hard]).route == "large"


@pytest.mark.parametrize("why", ["pinned", "resumed", "own_key"])
def test_only_a_fresh_unpinned_task_is_routed(steering, script, why):
    script["tier"] = [1, 0, 0]
    ticket = steering.route("Hello", SETUP, **{why: "theirs"})
    assert (ticket.route, ticket.bypass, script.asked) == ("theirs", why, [])
    assert steering.adjudge.receipt(ticket.verdict_id).model == "rules"
    assert steering.dispatch(ticket, SETUP).route == "theirs"
    with pytest.raises(StaleTicket):  # and never the fallback
        steering.dispatch(ticket, SETUP | {"fallback": "large"})
    assert (steering.route("Hello", SETUP).route, len(script.asked)) == ("small", 1)


@pytest.mark.parametrize(
    ("scores", "route"),
    [([0.8, 0.1, 0.1], "small"), ([0.6, 0.3, 0.1], "middle"), ([0.4, 0.3, 0.3], "large")],
)
def test_doubt_goes_up(steering, script, scores, route):
    script["tier"] = scores
    assert steering.route("Hello", SETUP).route == route


def test_a_router_that_is_down_goes_up(steering, script):
    script.error = "down"
    assert steering.route("Hello", SETUP).route == "large"


def test_an_easy_turn_in_a_long_conversation_is_not_for_the_small_window(steering, script):
    script["tier"] = [1, 0, 0]
    long = [{"role": "user", "content": "word " * 9000}]
    assert steering.route("Thanks", SETUP, messages=long).route == "middle"
    with pytest.raises(Stopped, match="No route"):
        steering.route("Thanks", SETUP | {"routes": ROUTES[:1]}, messages=long)


def test_a_task_without_spaces_is_not_one_word(tmp_path):
    hard = "证明这个无锁队列在弱内存序下是线性一致的并给出完整的形式化证明"
    write_settings(tmp_path, models={"local": {"other_languages": "same"}})
    with Steering(tmp_path) as steering:
        assert steering.route(hard, SETUP).scores["fast"] < 0.1


def test_a_task_in_another_language_never_goes_to_the_cheapest_route(steering):
    assert steering.route("Wie spät ist es gerade in Tokio?", SETUP).route in ("middle", "large")


@pytest.mark.parametrize(
    "block",
    [
        {"type": "document", "source": {"type": "base64", "data": "aB3/" * 100_000}},
        {"type": "input_file", "file_data": "aB3/" * 100_000},
        {"type": "input_audio", "input_audio": {"format": "wav", "data": "aB3/" * 100_000}},
    ],
)
def test_an_attachment_is_not_counted_as_text(steering, script, block):
    script["tier"] = [1, 0, 0]
    messages = [{"role": "user", "content": [block]}]
    assert steering.route("Sum it up", SETUP, messages=messages).route == "middle"


def test_routes_of_one_tier_do_not_split_its_vote(steering, script, tmp_path):
    names = ["cheap_a", "cheap_b", "cheap_c", "strong"]
    asked = {"tier": {"type": "choice", "criteria": names}}
    decision = {"owner": "me", "accept": "advisory", "questions": asked}
    write_decision(tmp_path, json.dumps(decision), "agent-route")
    script["tier"] = [0.33, 0.32, 0.30, 0.05]
    routes = [{"name": n, "tier": "smart" if n == "strong" else "fast"} for n in names]
    ticket = steering.route("Hello", {"routes": routes})
    assert (ticket.tier, ticket.scores["fast"]) == ("fast", pytest.approx(0.95))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"tools": [SCHEMA | {"parameters": {"text": "string", "to": "url"}}]}, "tool schemas"),
        ({"permissions": []}, "permissions"),
        ({"policy": {"region": "eu"}}, "policy"),
        ({"routes": ROUTES[1:]}, "eligible routes"),
    ],
)
def test_a_change_after_selection_blocks_dispatch(steering, script, tmp_path, change, named):
    script["tier"] = [1, 0, 0]

    def run(setup, note):
        ticket = steering.route("Write a note", SETUP)
        try:
            (tmp_path / note).write_text(steering.dispatch(ticket, setup).route)
        except StaleTicket as error:
            assert named in str(error)
        *_, readback = steering.adjudge.receipt(ticket.verdict_id).history
        return readback.data["observed"]["dispatched"], (tmp_path / note).exists()

    assert run(SETUP, "unchanged") == ("small", True)
    assert run(SETUP | change, "changed") == (None, False)


def test_an_expired_ticket_takes_the_declared_fallback_visibly(steering, script, caplog):
    script["tier"] = [1, 0, 0]
    setup = SETUP | {"fallback": "large"}
    ticket = steering.route("Hello", setup).model_copy(update={"expires": datetime.now(UTC)})
    sent = steering.dispatch(ticket, setup)
    assert (sent.route, sent.fell_back, sent.reason) == ("large", True, "The ticket has expired.")
    assert "Falling back to large" in caplog.text
    with pytest.raises(StaleTicket):
        steering.dispatch(
            ticket, setup | {"routes": [*ROUTES[:2], ROUTES[2] | {"available": False}]}
        )


def test_a_history_that_outgrows_its_route_blocks_dispatch(steering, script):
    script["tier"] = [0, 1, 0]
    ticket = steering.route("Hello", SETUP)
    assert steering.dispatch(ticket, SETUP, tokens=20_000).route == "middle"
    with pytest.raises(StaleTicket, match="150,000 tokens"):
        steering.dispatch(ticket, SETUP, tokens=150_000)


def test_bad_arguments_are_named(steering):
    with pytest.raises(BadPacket, match="not a packet"):
        steering.verify("{}")
    with pytest.raises(InvalidInput, match="listed twice"):
        steering.preflight("Fix it", CANDIDATES * 2)
    with pytest.raises(InvalidInput, match="Did you mean 'large'"):
        steering.route("Hello", SETUP | {"fallback": "lage"})
