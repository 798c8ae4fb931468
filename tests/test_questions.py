import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adjudge import Choice, InvalidInput, Noul, Score
from adjudge.content import check_json, lookup, parse_json


@pytest.mark.parametrize(
    ("kind", "probabilities", "confidence"),
    [
        (Choice, [0.8, 0.15, 0.05], 0.7),
        (Choice, [1.0], 1),
        (Score, [0.1, 0.1, 0.8], 0.55),
        (Score, [0, 0.57, 0.43], 0.355),
        (Score, [1.0], 1),
    ],
)
def test_confidence_follows_the_published_formulas(kind, probabilities, confidence):
    names = list("abc"[: len(probabilities)])
    question = kind(criteria=names if kind is Score else dict.fromkeys(names))
    assert question.answer(probabilities).confidence == pytest.approx(confidence)


@given(st.lists(st.floats(1e-9, 1), min_size=1, max_size=10))
def test_answers_agree_with_their_probabilities(weights):
    probabilities = [each / sum(weights) for each in weights]
    names = [f"level {n}" for n in range(len(weights))]
    picked = Choice(criteria=dict.fromkeys(names)).answer(probabilities)
    scored = Score(criteria=names).answer(probabilities)
    assert picked.probabilities[picked.choice] == max(probabilities)
    assert scored.score == pytest.approx(sum(n * p for n, p in enumerate(probabilities)))
    assert 0 <= picked.confidence <= 1 and 0 <= scored.confidence <= 1


def test_labels_are_read_as_people_type_them():
    assert Noul(instructions="Ok?").read_label(" TRUE ") == "yes"
    assert Choice(criteria={"Billing": None}).read_label("billing ") == "Billing"
    assert Choice(criteria={"yes": None, "no": None}).read_label(False) == "no"
    assert [Score(criteria=["Low", "High"]).read_label(each) for each in (1, "low")] == ["1", "0"]
    stars = Score(criteria=["1", "2", "3"])
    assert [stars.read_label(each) for each in (1, "0", "3")] == ["1", "0", "2"]
    with pytest.raises(InvalidInput, match="index as a number"):
        stars.read_label("2")
    with pytest.raises(InvalidInput, match="not an option"):
        Choice(criteria={"ab": None, "AB": None}).read_label("Ab")


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.text() | st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(values, st.text(max_size=12))
def test_json_survives_parsing_and_any_path_can_be_looked_up(value, path):
    assert check_json(parse_json(json.dumps(value))) == value
    assert lookup({"at": [value]}, "at[0]") == value
    assert lookup({path: value}, path) == value


@given(st.binary(max_size=40) | st.text('[]{}",:\\ud80e1', max_size=20))
def test_bytes_are_json_or_refused(data):
    try:
        parsed = parse_json(data)
    except InvalidInput as error:
        assert str(error).startswith("Invalid JSON")
    else:
        assert parsed == json.loads(data)
