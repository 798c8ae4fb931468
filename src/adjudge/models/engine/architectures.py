"""The graph of each supported model family, written from its configuration and weights.

A classifier's graph gives `logits`, and `pooled`, the state that they are read from. It computes
only one token of its last layer. An embedding model's graph gives `hidden`, a row per token.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from adjudge.errors import ModelError
from adjudge.models.engine.graph import Array, Graph, PositionTerm
from adjudge.models.engine.positions import Disentangled, bucketed_bias, causal_bias

Config = Mapping[str, Any]
_PREFIXES = ("deberta.", "bert.", "roberta.", "distilbert.", "mpnet.", "model.")


@dataclass(frozen=True)
class LayerNames:
    """Where a family keeps the weights of one layer."""

    layer: str = "encoder.layer.{}."
    projections: str = "attention.self.query attention.self.key attention.self.value"
    mix: str = "attention.output.dense"
    mix_norm: str = "attention.output.LayerNorm"
    feed_forward: str = "intermediate.dense output.dense output.LayerNorm"

    def of(self, index: int, names: str) -> list[str]:
        return [self.layer.format(index) + name for name in names.split()]


def _attend(
    graph: Graph,
    names: LayerNames,
    index: int,
    x: str,
    *,
    context: str | None = None,
    pick: str | None = None,
    scale: float | None = None,
    position_term: PositionTerm | None = None,
) -> str:
    asking = graph.op("Gather", x, pick) if pick else x
    mixed = graph.attention(
        asking,
        context or x,
        names.of(index, names.projections),
        scale=scale or graph.head_size**-0.5,
        position_term=position_term,
        one_per_text=bool(pick),
    )
    return graph.residual(asking, mixed, *names.of(index, f"{names.mix} {names.mix_norm}"))


def _stack(
    graph: Graph,
    names: LayerNames,
    x: str,
    depth: int,
    *,
    first_only: bool,
    scale: float | None = None,
    position_term: Callable[[int, bool], PositionTerm] | None = None,
) -> str:
    for index in range(depth):
        pick = "firsts" if first_only and index == depth - 1 else None
        term = position_term(index, bool(pick)) if position_term else None
        x = _attend(graph, names, index, x, pick=pick, scale=scale, position_term=term)
        x = graph.feed_forward(x, *names.of(index, names.feed_forward))
    return x


def _embed(graph: Graph, position_offset: int = 0) -> str:
    x = "words"
    for name, index, offset in (
        ("embeddings.position_embeddings.weight", "positions", position_offset),
        ("embeddings.token_type_embeddings.weight", "segments", 0),
    ):
        if name in graph.weights:
            table = graph.weight(name)[offset:]
            x = graph.op("Add", x, graph.op("Gather", table, index) if len(table) > 1 else table)
    return graph.norm(x, "embeddings.LayerNorm")


def _deberta(graph: Graph, config: Config, classify: bool) -> str:
    _require(config, relative_attention=True, share_att_key=True, conv_kernel_size=None)
    _require({"pos_att_type": sorted(config["pos_att_type"])}, pos_att_type=["c2p", "p2c"])
    names = LayerNames(
        projections="attention.self.query_proj attention.self.key_proj attention.self.value_proj"
    )
    scale = (3 * graph.head_size) ** -0.5
    positions = Disentangled(graph, config, scale)

    def term(index: int, first_only: bool) -> PositionTerm:
        query, key, _ = names.of(index, names.projections)
        return positions.term(query, key, first_only=first_only)

    depth = config["num_hidden_layers"]
    x = _embed(graph)
    return _stack(graph, names, x, depth, first_only=classify, scale=scale, position_term=term)


def _bert(graph: Graph, config: Config, classify: bool) -> str:
    _require({"position_embedding_type": "absolute", **config}, position_embedding_type="absolute")
    offset = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
    x = _embed(graph, offset)
    return _stack(graph, LayerNames(), x, config["num_hidden_layers"], first_only=classify)


def _distilbert(graph: Graph, config: Config, classify: bool) -> str:
    names = LayerNames(
        layer="transformer.layer.{}.",
        projections="attention.q_lin attention.k_lin attention.v_lin",
        mix="attention.out_lin",
        mix_norm="sa_layer_norm",
        feed_forward="ffn.lin1 ffn.lin2 output_layer_norm",
    )
    return _stack(graph, names, _embed(graph), config["n_layers"], first_only=classify)


def _mpnet(graph: Graph, config: Config, classify: bool) -> str:
    names = LayerNames(
        projections="attention.attn.q attention.attn.k attention.attn.v",
        mix="attention.attn.o",
        mix_norm="attention.LayerNorm",
    )
    bias = bucketed_bias(graph, graph.weight("encoder.relative_attention_bias.weight"))
    x = _embed(graph, config["pad_token_id"] + 1)
    depth = config["num_hidden_layers"]
    x = _stack(graph, names, x, depth, first_only=False, position_term=lambda *_: lambda *_: bias)
    return graph.op("Gather", x, "firsts") if classify else x


def _bart(graph: Graph, config: Config, classify: bool) -> str:
    _require({"scale_embedding": False, **config}, scale_embedding=False)
    _require(config, decoder_start_token_id=config["eos_token_id"])

    def embed(side: str, words: str) -> str:
        table = graph.weight(f"{side}.embed_positions.weight")[2:]
        placed = graph.op("Add", words, graph.op("Gather", table, "positions"))
        return graph.norm(placed, f"{side}.layernorm_embedding")

    def names(side: str, block: str) -> LayerNames:
        return LayerNames(
            layer=side + ".layers.{}.",
            projections=f"{block}.q_proj {block}.k_proj {block}.v_proj",
            mix=f"{block}.out_proj",
            mix_norm=f"{block}_layer_norm",
            feed_forward="fc1 fc2 final_layer_norm",
        )

    x = embed("encoder", "words")
    own = names("encoder", "self_attn")
    encoded = _stack(graph, own, x, config["encoder_layers"], first_only=False)
    # The decoder starts with the end token, so its input is each text rotated by one.
    x = embed("decoder", graph.op("Gather", "words", "previous"))
    own, across = names("decoder", "self_attn"), names("decoder", "encoder_attn")
    causal = causal_bias(graph)
    for index in range(config["decoder_layers"]):
        x = _attend(graph, own, index, x, position_term=lambda *_: causal)
        pick = "lasts" if classify and index == config["decoder_layers"] - 1 else None
        x = _attend(graph, across, index, x, context=encoded, pick=pick)
        x = graph.feed_forward(x, *own.of(index, own.feed_forward))
    return x


_ROBERTA_HEAD = ("classifier.dense", "Tanh", "classifier.out_proj")
# model_type -> the encoder, then the head's hidden layer, activation and output layer.
_FAMILIES = {
    "deberta-v2": (_deberta, ("pooler.dense", "Gelu", "classifier")),
    "bert": (_bert, ("pooler.dense", "Tanh", "classifier")),
    "roberta": (_bert, _ROBERTA_HEAD),
    "xlm-roberta": (_bert, _ROBERTA_HEAD),
    "mpnet": (_mpnet, _ROBERTA_HEAD),
    "distilbert": (_distilbert, ("pre_classifier", "Relu", "classifier")),
    "bart": (_bart, ("classification_head.dense", "Tanh", "classification_head.out_proj")),
}


def check_supported(config: Config) -> None:
    if config.get("model_type") not in _FAMILIES:
        raise ModelError(
            f"its architecture is {config.get('model_type')!r}; supported: {', '.join(_FAMILIES)}"
        )
    activation = _first(config, "hidden_act", "activation", "activation_function")
    _require({"activation": activation}, activation="gelu")


def write(
    config: Config,
    weights_file: Path,
    folder: Path,
    *,
    classify: bool,
    writer: Callable[..., Graph] = Graph,
) -> Graph:
    """Write `graph.onnx` and the word embeddings, which are looked up outside the graph."""
    weights = {_plain(name): array for name, array in load_file(weights_file).items()}
    graph = writer(
        weights,
        hidden=_first(config, "hidden_size", "dim", "d_model"),
        heads=_first(config, "num_attention_heads", "n_heads", "encoder_attention_heads"),
        epsilon=config.get("layer_norm_eps", 1e-5 if config["model_type"] == "bart" else 1e-12),
    )
    encode, (hidden_layer, activation, output_layer) = _FAMILIES[config["model_type"]]
    x = encode(graph, config, classify)
    outputs = {"hidden": x}
    if classify:
        pooled = graph.op(activation, graph.dense(x, hidden_layer))
        outputs = {"logits": graph.dense(pooled, output_layer), "pooled": pooled}
    graph.save(outputs, folder / "graph.onnx")
    words: Array = _first(
        weights, "embeddings.word_embeddings.weight", "shared.weight", "encoder.embed_tokens.weight"
    )
    np.save(folder / "words.npy", words if words.dtype == np.float16 else words.astype(np.float32))
    return graph


def _plain(name: str) -> str:
    prefix = next((prefix for prefix in _PREFIXES if name.startswith(prefix)), "")
    name = name.removeprefix(prefix)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def _first(mapping: Mapping[str, Any], *keys: str) -> Any:
    return mapping[next((key for key in keys if key in mapping), keys[0])]


def _require(config: Config, **wanted: Any) -> None:
    for key, value in wanted.items():
        if (config.get(key) or None) != (value or None):
            raise ModelError(f"its {key} is {config.get(key)!r}; only {value!r} is supported")
