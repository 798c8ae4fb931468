import copy
import json

import pytest
from conftest import adjudge
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage

from adjudge import BudgetUnreachable, InvalidInput, ModelError, NotFound
from adjudge.agents.steering import count_tokens
from adjudge.agents.steering.messages import exchanges
from adjudge.models.base import Reply
from adjudge.models.local import LocalModel


def anthropic(key, tool, given, result):
    call = {"type": "tool_use", "id": key, "name": tool, "input": given}
    output = {
        "type": "tool_result",
        "tool_use_id": key,
        "content": [{"type": "text", "text": result}],
    }
    said = {"type": "text", "text": f"Running {tool}"}
    return [{"role": "assistant", "content": [said, call]}, {"role": "user", "content": [output]}]


def openai(key, tool, given, result):
    call = {
        "id": key,
        "type": "function",
        "function": {"name": tool, "arguments": json.dumps(given)},
    }
    return [
        {"role": "assistant", "content": f"Running {tool}", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": key, "content": result},
    ]


def responses(key, tool, given, result):
    return [
        {"role": "assistant", "content": f"Running {tool}"},
        {"type": "function_call", "call_id": key, "name": tool, "arguments": json.dumps(given)},
        {"type": "function_call_output", "call_id": key, "output": result},
    ]


FORMATS = [anthropic, openai, responses]


def history(calls, form=openai, last="Go on."):
    made = (each for n, call in enumerate(calls) for each in form(f"c{n}", *call))
    ending = [{"role": "assistant", "content": "Done so far."}, {"role": "user", "content": last}]
    return [{"role": "user", "content": "Tidy the project."}, *made, *ending]


def outputs(messages):
    return [each.output.text for each in exchanges(messages)]


@pytest.fixture
def scored(monkeypatch):
    """Scores by the tool's name."""
    scores = {}

    def answer(_, queries):
        chances = (scores.get(query.state["call"].split()[0], 0) for query in queries)
        return [
            Reply({name: each.answer([1 - p, p]) for name, each in query.questions.items()})
            for query, p in zip(queries, chances, strict=True)
        ]

    monkeypatch.setattr(LocalModel, "answer", answer)
    return scores


def test_results_are_ranked_to_the_budget_with_no_fixed_cut(steering, scored):
    scored.update(a=0.31, b=0.12, c=0.05)
    messages = history([(name, {}, f"{name} line\n" * 300) for name in "abc"])
    result = steering.compact(messages, count_tokens(messages) // 2)
    assert outputs(result.messages)[0] == outputs(messages)[0]
    assert [each.call_id for each in result.stubs] == ["c1", "c2"]


@pytest.mark.parametrize("form", FORMATS)
def test_what_scores_nothing_still_leaves_its_narration_call_and_stub(steering, scored, form):
    messages = history([("the linter", {"files": ["a.py"] * 200}, "warning\n" * 400)], form)
    before = copy.deepcopy(messages)
    result = steering.compact(messages, 400)
    (exchange,) = exchanges(result.messages)
    assert "Running the linter" in json.dumps(result.messages)
    assert exchange.tool == "the linter"
    assert exchange.arguments["compacted"].startswith("[Compacted: ")
    assert exchange.output.text.startswith("[Compacted: ") and "warning" in exchange.output.text
    assert messages == before == steering.restore(result.messages)
    assert steering.original(result.stubs[1].id) == exchanges(before)[0].output.value


def test_a_history_of_prose_is_refused_twice_and_never_changed(steering):
    messages = history([("read", {}, "line\n" * 100)], last="Think about this. " * 400)
    before, leasts = copy.deepcopy(messages), []
    for _ in range(2):
        with pytest.raises(BudgetUnreachable, match="Budget unreachable") as refusal:
            steering.compact(messages, count_tokens(messages) // 2)
        leasts.append(refusal.value.least)
    assert messages == before and leasts[0] == leasts[1]
    smallest = steering.compact(messages, leasts[0]).messages
    assert steering.compact(smallest, leasts[0]).messages == smallest


@pytest.mark.parametrize("start", range(44, 50))
def test_a_stubs_cut_inside_an_emoji_is_valid_unicode(steering, scored, start):
    family = "\U0001f469\u200d\U0001f469\u200d\U0001f467"
    messages = history([("read", {}, "x" * start + family * 200)])
    (stub,) = outputs(steering.compact(messages, 300).messages)
    assert stub.startswith("[Compacted") and stub.encode().decode() == stub


def test_a_result_that_the_model_has_not_read_stays(steering, scored):
    messages = history([("a", {}, "old\n" * 400), ("b", {}, "new\n" * 400)])[:-2]
    scored.update(a=1)
    result = steering.compact(messages, count_tokens(messages) * 2 // 3)
    assert [each.call_id for each in result.stubs] == ["c0"]


def test_a_failed_model_raises(steering, script):
    script.error = "down"
    with pytest.raises(ModelError, match="down"):
        steering.compact(history([("read", {}, "line\n" * 400)]), 300)


@pytest.mark.parametrize("form", FORMATS)
def test_the_real_model_keeps_an_old_result_for_what_is_deep_inside_it(steering, form):
    def page(topic):
        return "".join(f"Section {n}: general notes on {topic}, item {n * 7}.\n" for n in range(40))

    fact = "Webhook retries back off exponentially, and stop after nine attempts.\n"
    topics = ["fonts", "holidays", "parking", "printers", "recipes"]
    calls = [("read", {"path": "a.md"}, page("style") + fact + page("tone"))]
    calls += [("read", {"path": f"{n}.md"}, page(each) * 2) for n, each in enumerate(topics)]
    messages = history(calls, form, last="Now make our webhook retries match what you read.")
    result = steering.compact(messages, count_tokens(messages) * 3 // 10)
    assert outputs(result.messages)[0] == calls[0][2]
    assert len(result.stubs) == 5


TEXT = st.builds(lambda text, times: text * times, st.text(max_size=30), st.integers(0, 60))
CALL = st.tuples(
    st.sampled_from("abc"), st.dictionaries(st.text(max_size=5), TEXT, max_size=2), TEXT
)


def test_any_history_fits_stays_paired_and_comes_back_whole(steering, scored):
    scored.update(a=0.9, b=0.2)

    @settings(max_examples=60)
    @given(st.lists(CALL, max_size=6), st.sampled_from(FORMATS), st.floats(0.1, 1.1))
    def check(calls, form, share):
        messages = history(calls, form)
        budget = int(count_tokens(messages) * share)
        try:
            result = steering.compact(messages, budget)
        except BudgetUnreachable as error:
            assert error.least > budget
            result, budget = steering.compact(messages, error.least), error.least
        assert count_tokens(result.messages) == result.after <= budget
        assert [e.call_id for e in exchanges(result.messages)] == [
            f"c{n}" for n in range(len(calls))
        ]
        assert steering.restore(result.messages) == messages

    check()


def test_the_command_reads_and_prints_a_message_list(tmp_path):
    messages = history([("read", {}, "caf\xe9 \ud83d\n" * 400), ("read", {"n": 1}, "short")])
    file = tmp_path / "history.json"
    file.write_text(json.dumps(messages), "utf-16")  # as PowerShell saves it
    done = adjudge("compact", file, "--budget", 400, "--dir", tmp_path)
    assert count_tokens(json.loads(done.stdout)) <= 400
    whole = adjudge("restore", "-", "--dir", tmp_path, input=done.stdout)
    assert json.loads(whole.stdout) == messages
    refused = adjudge("compact", file, "--budget", 20, "--dir", tmp_path)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "Budget unreachable" in refused.stderr


def test_the_command_takes_a_responses_request(tmp_path):
    body = {"model": "any", "input": history([("read", {}, "line\n" * 400)], responses)}
    done = adjudge("compact", "-", "--budget", 400, "--dir", tmp_path, input=json.dumps(body))
    assert json.loads(done.stdout).keys() == body.keys() and "[Compacted" in done.stdout


@pytest.mark.parametrize("form", FORMATS)
def test_repeated_ids_pair_in_order_within_a_turn(form):
    dropped, a, b = (form("call_0", name, {}, name) for name in ("dropped", "a", "b"))
    messages = [*dropped[:-1], {"role": "user", "content": "No."}, *a[:-1], b[-2], a[-1], b[-1]]
    assert [(e.tool, e.output.text) for e in exchanges(messages)] == [("a", "a"), ("b", "b")]


def test_an_sdks_own_objects_are_read(steering, scored):
    plain = history([("read", {"files": ["a.py"] * 200}, "line\n" * 400)])
    given = [plain[0], ChatCompletionMessage(**plain[1]), *plain[2:]]
    assert steering.restore(steering.compact(given, 400).messages) == plain
    given[1] = plain[1] | {"tool_calls": given[1].tool_calls}
    assert steering.restore(steering.compact(given, 400).messages) == plain


def test_erasing_a_verdict_erases_what_it_rated(steering, tmp_path):
    calls = [("read", {"n": name}, f"{name} lives here\n" * 400) for name in ("Ada", "Bob")]
    result = steering.compact(history(calls), 400)
    steering.close()
    done = adjudge("ledger", "erase", result.rated[0].verdict_id, "--yes", "--dir", tmp_path)
    assert done.returncode == 0
    held = (tmp_path / ".adjudge/compacted.db").read_bytes()
    assert (b"Ada" in held, b"Bob" in held) == (False, True)


def test_bad_input_is_named(steering):
    with pytest.raises(InvalidInput, match=r"Message 3: .*bytes"):
        steering.compact(history([("read", {}, [{"type": "image", "data": b"x"}])]), 10)
    with pytest.raises(InvalidInput, match="Message 2"):
        steering.compact([{"role": "user"}, {"text": "hello"}], 10)
    with pytest.raises(NotFound, match="nothing compacted"):
        steering.original("0" * 12)
