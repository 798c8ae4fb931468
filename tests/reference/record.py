"""Records what transformers gives in fp32, so that the tests need no torch.

Run with the `bench` extra installed: python tests/reference/record.py
"""

import json
import os
import tempfile
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
import transformers
from inputs import RECORDED, WORDS, tiny_pairs, varied_pairs, write_tiny_model
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from adjudge.models.settings import LocalSettings

COMMON = {
    "vocab_size": len(WORDS),
    "pad_token_id": 0,
    "id2label": {0: "contradiction", 1: "entailment", 2: "neutral"},
    "max_position_embeddings": 514,
}
SIZES = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
BERT = SIZES | {"intermediate_size": 48}
FAMILIES = {
    "bert": BERT,
    "roberta": BERT | {"type_vocab_size": 1},
    "xlm-roberta": BERT | {"type_vocab_size": 1},
    "mpnet": BERT | {"pad_token_id": 1},
    "distilbert": SIZES | {"hidden_dim": 48},
    "deberta-v2": BERT
    | {
        "relative_attention": True,
        "share_att_key": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 64,
        "norm_rel_ebd": "layer_norm",
        "position_biased_input": False,
    },
    "bart": {"d_model": 32}
    | {
        f"{side}_{key}": size
        for side in ("encoder", "decoder")
        for key, size in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 48))
    },
}


def entailment(model, **inputs):
    index = next(i for i, name in model.config.id2label.items() if name == "entailment")
    with torch.no_grad():
        return round(model(**inputs).logits.softmax(-1)[0, index].item(), 6)


def real():
    name = LocalSettings().model
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
    return [entailment(model, **tokenizer(*pair, return_tensors="pt")) for pair in varied_pairs()]


def tiny(family, settings):
    config = AutoConfig.for_model(family, **(COMMON | settings))
    blank = AutoModelForSequenceClassification.from_config(config)
    shapes = {name: list(weight.shape) for name, weight in blank.named_parameters()}
    described = json.loads(config.to_json_string())
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = write_tiny_model(Path(folder), described, shapes)
        model = AutoModelForSequenceClassification.from_pretrained(folder)
        expected = []
        for pair in tiny_pairs():
            encoded = tokenizer.encode(*pair)
            inputs = {"input_ids": torch.tensor([encoded.ids])}
            if family == "bert":
                inputs["token_type_ids"] = torch.tensor([encoded.type_ids])
            if family == "mpnet":  # it takes id 1 for padding, which is [CLS] here
                inputs["position_ids"] = torch.arange(len(encoded.ids))[None] + 2
            expected.append(entailment(model, **inputs))
    return {"config": described, "shapes": shapes, "expected": expected}


recorded = {
    "transformers": transformers.__version__,
    "default_model": real(),
    "families": {family: tiny(family, settings) for family, settings in FAMILIES.items()},
}
RECORDED.write_text(json.dumps(recorded, separators=(",", ":")) + "\n")
