"""Times Adjudge and its peers on the same model, texts and hypotheses, in one run.

python benchmarks/zero_shot_speed.py DATA
"""

import statistics
import sys
import tempfile
import time
import timeit
from pathlib import Path

import common
import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from adjudge import Adjudge, Case, Choice
from adjudge.models.engine.encoders import Entailment
from adjudge.models.engine.int8 import Int8Graph
from adjudge.models.engine.runtime import FASTEST, import_onnxruntime, import_openvino, load
from adjudge.models.settings import LocalSettings

MODEL = LocalSettings().model
OPTIONS = ["billing", "delivery", "science", "politics", "sport", "entertainment", "health"]
TEMPLATE = "This text is about {}."
HYPOTHESES = [TEMPLATE.format(option) for option in OPTIONS]
ROUNDS = 3
BATCH_SIZES = (7, 14, 28)  # each peer is shown at its best


def workloads(data):
    """Name -> the calls to make, each a list of texts."""
    short = [row["state"] for row in common.rows(data, "banking77", "test")]
    medium = [row["state"]["evidence"] for row in common.rows(data, "climate_fever", "test")]
    long = [row["state"]["passage"] for row in common.rows(data, "boolq", "test")]
    return {
        "short": [[text] for text in short[:32]],
        "medium": [[text] for text in medium[:8]],
        "long": [[text] for text in long if 1400 < len(text) < 1900][:1],
        "batch of 24": [short[8:20] + medium[8:18] + long[:2]],
    }


def transformers_peer(dtype):
    classify = pipeline("zero-shot-classification", model=MODEL, dtype=dtype, device="cpu")

    def run(texts, size):
        options = {"hypothesis_template": TEMPLATE, "batch_size": size, "multi_label": True}
        results = classify(sorted(texts, key=len), OPTIONS, **options)
        by_text = {r["sequence"]: dict(zip(r["labels"], r["scores"], strict=True)) for r in results}
        return [by_text[text][option] for text in texts for option in OPTIONS]

    return run


def exported_peer(infer):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def run(texts, size):
        pairs = [(text, hypothesis) for text in texts for hypothesis in HYPOTHESES]
        order = sorted(range(len(pairs)), key=lambda index: len(pairs[index][0]))
        odds = np.empty(len(pairs))
        for start in range(0, len(order), size):
            batch = order[start : start + size]
            encoded = tokenizer([pairs[i] for i in batch], padding=True, return_tensors="np")
            logits = infer({name: encoded[name] for name in ("input_ids", "attention_mask")})
            odds[batch] = logits[:, 0] - logits[:, 1]
        return 1 / (1 + np.exp(-odds))

    return run


def stock_exports(folder):
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, dtype=torch.float32)
    names, path, int8 = ["input_ids", "attention_mask"], folder / "stock.onnx", folder / "int8.onnx"
    torch.onnx.export(
        model,
        (torch.ones(2, 16, dtype=torch.long),) * 2,
        path,
        input_names=names,
        dynamic_axes={name: {0: "batch", 1: "length"} for name in names},
        dynamo=False,
    )
    onnxruntime = import_onnxruntime()
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(path, int8)
    peers = {}
    for precision, file in (("fp32", path), ("int8", int8)):
        session = onnxruntime.InferenceSession(file)
        peers[f"Stock export, ONNX Runtime {precision}"] = exported_peer(
            lambda inputs, session=session: session.run(None, inputs)[0]
        )
    compiled = import_openvino().Core().compile_model(path, "CPU")
    precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    peers[f"Stock export, OpenVINO {precision}"] = exported_peer(lambda inputs: compiled(inputs)[0])
    return peers


def framed(texts):
    model = Entailment.shared(MODEL)
    claims = [model.tokenize(hypothesis) for hypothesis in HYPOTHESES]
    return [model.frame(premise, c) for premise in map(model.tokenize, texts) for c in claims]


def engine(texts, _):
    return 1 / (1 + np.exp(-Entailment.shared(MODEL).log_odds(framed(texts))))


def peak_operations(folder):
    """A second, in one large int8 product with nothing else to do: the most that was seen."""
    rows, width, draw = 2048, 3072, np.random.default_rng(0)
    weights = {"x.weight": draw.normal(size=(width, width)), "x.bias": np.zeros(width)}
    ranges = {"x": np.outer([-4, 4, 0], np.ones(width))}
    graph = Int8Graph(weights, ranges, hidden=width, heads=1, epsilon=0)
    graph.save({"y": graph.dense("words", "x")}, folder / "peak.onnx")
    run = load(folder / "peak.onnx", FASTEST, None).run
    inputs = {"words": draw.normal(size=(rows, width)).astype(np.float32)}
    return 2 * rows * width**2 / min(timeit.repeat(lambda: run(inputs), number=1, repeat=50))


def operations(calls):
    """For each text, in the dense layers. The last needs every token only as a key and a value."""
    config, texts = Entailment.shared(MODEL).files.config, [t for each in calls for t in each]
    hidden, layers = config["hidden_size"], config["num_hidden_layers"]
    weights = (layers - 1) * hidden * (4 * hidden + 2 * config["intermediate_size"]) + 2 * hidden**2
    return 2 * weights * sum(len(pair.ids) for pair in framed(texts)) / len(texts)


def whole_service(judge):
    """With the embedding, the pipeline and the durable ledger."""

    def run(texts, _):
        if len(texts) == 1:
            judge.decide("topic", texts[0])
        else:
            judge.decide_many("topic", [Case(input=text) for text in texts])

    return run


def measure(contenders, calls):
    """Median ms per text at the best batch size, taking turns so that noise falls on all alike."""
    times, results = {}, {}
    for _ in range(ROUNDS + 1):
        for name, run in contenders.items():
            tuned = len(calls[0]) > 1 and not name.startswith("Adjudge")
            for size in BATCH_SIZES if tuned else BATCH_SIZES[:1]:
                time.sleep(0.2)  # lets the last contender's threads stop spinning
                started = time.perf_counter()
                results[name] = [run(texts, size) for texts in calls]
                spent = (time.perf_counter() - started) * 1000 / sum(map(len, calls))
                times.setdefault(name, {}).setdefault(size, []).append(spent)
    warm = {name: min(statistics.median(t[1:]) for t in times[name].values()) for name in times}
    return warm, results


def main(data, folder):
    common.print_machine("transformers", "torch", "onnxruntime", "openvino")
    question = Choice(criteria=dict.fromkeys(OPTIONS)).model_dump()
    common.write_decision(folder, "topic", {"topic": question}, accept="advisory", audit_rate=0)
    with common.serving(folder) as url, Adjudge(folder) as judge, Adjudge(url=url) as remote:
        contenders = {
            "transformers pipeline, fp32": transformers_peer(torch.float32),
            "transformers pipeline, bf16": transformers_peer(torch.bfloat16),
            **stock_exports(folder),
            "Adjudge, engine alone": engine,
            "Adjudge, `decide` in Python": whole_service(judge),
            "Adjudge, `POST /decide`": whole_service(remote),
        }
        measured = {name: measure(contenders, calls) for name, calls in workloads(data).items()}
    common.print_header("ms per text, 7 options", *measured, "Largest gap from fp32")
    for name in contenders:
        gaps = [
            np.abs(np.array(results[name]) - results["transformers pipeline, fp32"]).max()
            for _, results in measured.values()
            if results[name][0] is not None
        ]
        times = (f"{ms[name]:.1f}" for ms, _ in measured.values())
        common.print_row(name, *times, f"{max(gaps):.3f}" if gaps else "")
    peak = peak_operations(folder)
    least = (f"{operations(calls) / peak * 1000:.1f}" for calls in workloads(data).values())
    common.print_row(f"Dense layers alone, at {peak / 1e12:.2f} int8 TOPS", *least, "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
