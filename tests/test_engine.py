import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.inputs import tiny_pairs, varied_pairs

from adjudge import Choice, ModelError, Noul
from adjudge.batching import Batcher
from adjudge.models import reading
from adjudge.models.base import Query
from adjudge.models.engine.encoders import Embedder, Entailment, windows
from adjudge.models.engine.packing import BATCH_TOKENS, Tokens, batches
from adjudge.models.engine.runtime import FAST, FASTEST, PORTABLE, best_runtime
from adjudge.models.local import LocalModel
from adjudge.models.settings import LocalSettings

TWINS = dict.fromkeys(("billing", "payments", "gardening"))


def probabilities(model, pairs):
    framed = [model.frame(*map(model.tokenize, pair)) for pair in pairs]
    return 1 / (1 + np.exp(-model.log_odds(framed)))


needs_int8 = pytest.mark.skipif(best_runtime() != FASTEST, reason="this CPU has no bf16")


@pytest.mark.parametrize("runtime", [PORTABLE, pytest.param(FAST, marks=needs_int8)])
def test_the_graph_matches_transformers(runtime, recorded):
    model = Entailment.shared(LocalSettings().model, runtime)
    pairs = varied_pairs()
    assert len(pairs) == 200
    assert 450 < max(len(model.tokenize(" ".join(pair))) for pair in pairs) <= model.room
    gaps = np.abs(probabilities(model, pairs) - recorded["default_model"])
    # bf16's rounding is noise: a pair near even odds can be further off, on one CPU or another.
    assert gaps.max() < (1e-4 if runtime == PORTABLE else 0.07)
    assert np.mean(gaps < 0.02) >= 0.99


@needs_int8
def test_int8_stays_near_transformers_whatever_shares_its_batch(recorded):
    model, pairs = Entailment.shared(LocalSettings().model, FASTEST), varied_pairs()
    found, exact = probabilities(model, pairs), np.array(recorded["default_model"])
    assert np.mean((found > 0.5) == (exact > 0.5)) >= 0.99
    assert np.abs(found - exact).mean() < 0.01
    assert [probabilities(model, [pair])[0] for pair in pairs[:12]] == list(found[:12])
    finer = probabilities(model.finer, pairs[:40])
    assert list(finer) != list(found[:40])
    assert np.abs(finer - exact[:40]).mean() < 0.003


@needs_int8
def test_int8_embeddings_stay_near_fp32_whatever_shares_their_batch():
    texts = [text for pair in varied_pairs()[:80] for text in pair]
    model, exact = (Embedder.shared(LocalSettings().embedder, r) for r in (FASTEST, PORTABLE))
    found = model.embed(texts)
    assert (found * exact.embed(texts)).sum(axis=1).min() > 0.99
    assert np.vstack([model.embed([text]) for text in texts]) == pytest.approx(found, abs=1e-6)


@needs_int8
@pytest.mark.parametrize("question", [Noul(instructions="Is it urgent?"), Choice(criteria=TWINS)])
def test_a_close_call_is_settled_in_bf16_and_a_clear_one_is_not(question, monkeypatch):
    local = LocalModel(LocalSettings())
    finer, asked = local.entailment.finer, []

    def lopsided(pairs):
        asked.extend(pairs)
        return np.array([20.0 - 40 * index for index in range(len(pairs))])

    def sureness():
        (reply,) = local.answer([Query("Help now, I was billed twice!", {"q": question})])
        return reply.answers["q"].sureness

    monkeypatch.setattr(finer, "log_odds", lopsided)
    monkeypatch.setattr(reading, "CLOSE_CALL", 1)
    assert sureness() < 0.999 and not asked
    monkeypatch.setattr(reading, "CLOSE_CALL", 0.02 if question.type == "choice" else 0)
    assert sureness() > 0.999
    assert len(asked) == (2 if question.type == "choice" else 1)  # not the option that is far off


@needs_int8
def test_a_model_with_no_measured_ranges_stays_in_bf16(tiny_model):
    folder = str(tiny_model())
    model = Entailment(folder, FASTEST, 1)
    assert model.finer is None
    expected = probabilities(Entailment(folder, FAST, 1), tiny_pairs())
    assert list(probabilities(model, tiny_pairs())) == list(expected)


@pytest.mark.parametrize(
    "family", ["bert", "roberta", "xlm-roberta", "mpnet", "distilbert", "deberta-v2", "bart"]
)
def test_each_family_matches_transformers(family, recorded, tiny_model):
    model = Entailment.shared(str(tiny_model(family=family)), PORTABLE)
    expected = recorded["families"][family]["expected"]
    assert probabilities(model, tiny_pairs()) == pytest.approx(expected, abs=2e-5)


def test_a_special_token_in_a_state_is_only_text():
    model = Entailment.shared(LocalSettings().model)
    framed = model.frame(model.tokenize("a [SEP] b [CLS]"), model.tokenize("c"))
    assert (framed.ids.count(1), framed.ids.count(2)) == (1, 2)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"id2label": {"0": "sad", "1": "glad"}}, "not an entailment"),
        ({"model_type": "llama"}, "'llama'; supported: deberta-v2"),
        ({"hidden_act": "silu"}, "activation is 'silu'"),
        ({"num_hidden_layers": 3}, "lacks 'encoder.layer.2"),
    ],
)
def test_an_unusable_model_is_named_with_its_cause(config, message, tiny_model, tmp_path):
    with pytest.raises(ModelError, match=message):
        Entailment.shared(str(tiny_model(**config)))
    assert not list(tmp_path.glob("cache/graphs/*/*"))


def test_the_graph_is_cached_and_a_cut_one_is_written_again(tiny_model, tmp_path):
    folder = str(tiny_model())
    expected = probabilities(Entailment(folder, PORTABLE, 1), tiny_pairs())
    (weights,) = tmp_path.glob("cache/graphs/*/weights.bin")
    written = weights.stat().st_mtime_ns
    Entailment(folder, PORTABLE, 1)
    assert weights.stat().st_mtime_ns == written
    weights.write_bytes(b"cut")
    assert probabilities(Entailment(folder, PORTABLE, 1), tiny_pairs()) == pytest.approx(expected)


@given(st.integers(0, 5000), st.integers(8, 512))
def test_windows_cover_every_token(length, size):
    parts = windows(list(range(length)), size)
    assert {token for part in parts for token in part} == set(range(length))
    assert max(map(len, parts)) <= size
    assert sum(map(len, parts)) <= 1.7 * length


@given(st.lists(st.integers(1, 512), max_size=80))
def test_batches_hold_each_text_once(lengths):
    groups = list(batches([Tokens([0] * length) for length in lengths]))
    assert sorted(index for group in groups for index in group) == list(range(len(lengths)))
    assert all(sum(lengths[index] for index in group) <= BATCH_TOKENS for group in groups)


def test_callers_that_wait_are_served_together_and_get_their_own_results():
    sizes, started, release = [], threading.Event(), threading.Event()

    def double(items):
        sizes.append(len(items))
        started.set()
        release.wait()
        return [2 * item for item in items]

    batcher = Batcher(double)
    with ThreadPoolExecutor(9) as pool:
        first = pool.submit(batcher, [100])
        started.wait()
        others = [pool.submit(batcher, [n, -n]) for n in range(8)]
        while len(batcher._waiting) < 8:
            time.sleep(0.001)
        release.set()
    assert first.result() == [200]
    assert [each.result() for each in others] == [[2 * n, -2 * n] for n in range(8)]
    assert sizes == [1, 16]


@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt])
def test_a_failed_batch_does_not_stop_the_next(fault):
    def work(items):
        if items == ["bad"]:
            raise fault
        return items

    batcher = Batcher(work)
    with pytest.raises(fault):
        batcher(["bad"])
    assert batcher(["good"]) == ["good"]
