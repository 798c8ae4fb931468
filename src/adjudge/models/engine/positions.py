"""The terms that relative positions add to attention scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from adjudge.models.engine.graph import Array, Graph, PositionTerm
from adjudge.models.engine.packing import MASKED, MAX_TOKENS

_DISTANCES = np.arange(-MAX_TOKENS, MAX_TOKENS + 1)  # query position minus key position


class Disentangled:
    """DeBERTa's content-to-position and position-to-content scores.

    The position embeddings are projected here, once, instead of in every call, and a call slices
    out only the distances that its length can hold.
    """

    def __init__(self, graph: Graph, config: Mapping[str, Any], scale: float):
        self._graph = graph
        self._scale = scale
        table = graph.weight("encoder.rel_embeddings.weight")
        if "layer_norm" in config.get("norm_rel_ebd", ""):
            table = table - table.mean(-1, keepdims=True)
            table /= np.sqrt(table.var(-1, keepdims=True) + config["layer_norm_eps"])
            table = table * graph.weight("encoder.LayerNorm.weight")
            table += graph.weight("encoder.LayerNorm.bias")
        rows = _log_buckets(config) + len(table) // 2
        self._by_distance = table[np.clip(rows, 0, len(table) - 1)]

        op = graph.op
        self._length = length = op("Shape", "mask", start=3)
        texts = op("Shape", "mask", start=1, end=2)
        width = op("Sub", op("Mul", length, [2]), [1])
        self._in_use = op("Sub", [MAX_TOKENS + 1], length), op("Add", [MAX_TOKENS + 1], length)
        self._flat = op("Concat", [graph.heads], texts, [-1], axis=0)
        self._narrower = op("Concat", [graph.heads], texts, length, width, axis=0)
        self._skip = op("Sub", length, [1])
        self._stop = op("Add", self._skip, op("Mul", length, width))

    def term(self, query_weights: str, key_weights: str, *, first_only: bool) -> PositionTerm:
        op = self._graph.op
        keys = self._project(key_weights, 1.0)  # the content query is scaled already
        queries = self._project(query_weights, self._scale)

        def every_token(query: str, key: str) -> str:
            from_keys = op("Transpose", self._skewed(key, queries), perm=[0, 1, 3, 2])
            return op("Add", self._skewed(query, keys[:, ::-1]), from_keys)

        def first_token(query: str, key: str) -> str:
            near_keys, near_queries = (
                op("Slice", table[:, None, MAX_TOKENS:0:-1], [0], self._length, [2])
                for table in (keys, queries)
            )
            from_query = op("MatMul", query, op("Transpose", near_keys, perm=[0, 1, 3, 2]))
            from_keys = op("ReduceSum", op("Mul", key, near_queries), [3])
            return op("Add", from_query, op("Transpose", from_keys, perm=[0, 1, 3, 2]))

        return first_token if first_only else every_token

    def _project(self, name: str, scale: float) -> Array:
        graph = self._graph
        # In float64, or the graph's last bits would depend on the BLAS that wrote it.
        table = self._by_distance.astype(float) @ graph.weight(f"{name}.weight").T
        table = ((table + graph.weight(f"{name}.bias")) * scale).astype(np.float32)
        by_head: Array = table.reshape(-1, graph.heads, graph.head_size)
        return by_head.transpose(1, 0, 2)

    def _skewed(self, content: str, table: Array) -> str:
        """Score [row, column] against the table's entry for column minus row.

        Reading rows of 2L scores as rows of 2L - 1 shifts each by one, with no gather.
        """
        op, graph = self._graph.op, self._graph
        in_use = op("Transpose", op("Slice", table, *self._in_use, [1]), perm=[0, 2, 1])
        scores = op("MatMul", op("Reshape", content, [graph.heads, -1, graph.head_size]), in_use)
        shifted = op("Slice", op("Reshape", scores, self._flat), self._skip, self._stop, [2])
        return op("Slice", op("Reshape", shifted, self._narrower), [0], self._length, [3])


def _log_buckets(config: Mapping[str, Any]) -> Array:
    exact = config.get("position_buckets", -1) // 2
    if exact <= 0:
        return _DISTANCES
    reach = config.get("max_relative_positions", -1)
    reach = reach if reach > 0 else config["max_position_embeddings"]
    far = np.maximum(np.abs(_DISTANCES), exact)
    bucket = exact + np.ceil(np.log(far / exact) / np.log((reach - 1) / exact) * (exact - 1))
    return np.where(far == exact, _DISTANCES, np.sign(_DISTANCES) * bucket).astype(np.int64)


def bucketed_bias(graph: Graph, table: Array) -> str:
    """MPNet's bias: a number per head for each of 32 buckets of distance."""
    size = np.abs(_DISTANCES)
    far = 8 + (np.log(np.maximum(size, 8) / 8) / np.log(16) * 8 + 1e-6).astype(np.int64)
    buckets = np.where(size < 8, size, np.minimum(far, 15)) + 16 * (_DISTANCES < 0)
    return _lookup(graph, table[buckets].T)


def causal_bias(graph: Graph) -> str:
    return _lookup(graph, np.where(_DISTANCES < 0, MASKED, 0).astype(np.float32)[None])


def _lookup(graph: Graph, by_distance: Array) -> str:
    """[heads, distances] to [heads, 1, length, length]."""
    op = graph.op
    steps = op("Range", 0, op("Squeeze", op("Shape", "mask", start=3)), 1)
    index = op("Sub", op("Unsqueeze", op("Add", steps, MAX_TOKENS), [1]), steps)
    return op("Gather", by_distance[:, None], index, axis=2)
