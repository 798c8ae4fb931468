"""A small writer of ONNX graphs, with the layers that transformer encoders share.

Tokens travel packed, as one [tokens, hidden] matrix with no padding, because the dense layers
are nearly all of the arithmetic. Only attention needs a rectangle, and the gather that builds it
also does the transpose that attention needs anyway. `packing.py` computes the indices.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
# Takes the split queries and keys, and gives a term to add to the attention scores.
PositionTerm = Callable[[str, str], str]

_INPUTS: dict[str, tuple[int, list[str | int]]] = {
    "words": (TensorProto.FLOAT, ["tokens", "hidden"]),
    "positions": (TensorProto.INT32, ["tokens"]),
    "segments": (TensorProto.INT32, ["tokens"]),
    "spread": (TensorProto.INT32, ["heads", "texts", "length"]),
    "collect": (TensorProto.INT32, ["tokens", "heads"]),
    "mask": (TensorProto.FLOAT, [1, "texts", 1, "length"]),
    "firsts": (TensorProto.INT32, ["texts"]),
    "lasts": (TensorProto.INT32, ["texts"]),
    "previous": (TensorProto.INT32, ["tokens"]),
}


class Graph:
    def __init__(self, weights: Mapping[str, Array], *, hidden: int, heads: int, epsilon: float):
        self.weights = weights
        self.hidden = hidden
        self.heads = heads
        self.head_size = hidden // heads
        self._epsilon = epsilon
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._ids = count()

    def weight(self, name: str) -> Array:
        return self.weights[name].astype(np.float32)

    def op(self, kind: str, *inputs: str | Array | list[int] | int, **attributes: Any) -> str:
        """Add a node. An input that is not the name of a value becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}_{next(self._ids)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: Array | list[int] | int) -> str:
        name = f"constant_{next(self._ids)}"
        array = value if isinstance(value, np.ndarray) else np.array(value, np.int64)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def dense(self, x: str, name: str, scale: float = 1.0) -> str:
        product = self._product(x, self.weight(f"{name}.weight") * np.float32(scale))
        return self.op("Add", product, self.weight(f"{name}.bias") * np.float32(scale))

    def _product(self, x: str, weight: Array) -> str:
        return self.op("MatMul", x, weight.T)

    def norm(self, x: str, name: str) -> str:
        scale, shift = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.op("LayerNormalization", x, scale, shift, axis=-1, epsilon=self._epsilon)

    def residual(self, skipped: str, x: str, dense: str, norm: str) -> str:
        return self.norm(self.op("Add", self.dense(x, dense), skipped), norm)

    def feed_forward(self, x: str, up: str, down: str, norm: str) -> str:
        return self.residual(x, self.op("Gelu", self.dense(x, up)), down, norm)

    def attention(
        self,
        asking: str,
        context: str,
        names: Sequence[str],
        *,
        scale: float,
        position_term: PositionTerm | None = None,
        one_per_text: bool = False,
    ) -> str:
        """Attend from `asking` to `context`. With `one_per_text`, `asking` is [texts, hidden]."""
        projected = self.dense(asking, names[0], scale)
        if one_per_text:
            by_head = self.op("Reshape", projected, [-1, self.heads, 1, self.head_size])
            query = self.op("Transpose", by_head, perm=[1, 0, 2, 3])
        else:
            query = self._spread(projected)
        key, value = (self._spread(self.dense(context, name)) for name in names[1:])
        bias = self.op("Add", position_term(query, key), "mask") if position_term else "mask"
        scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 1, 3, 2]))
        mixed = self.op("MatMul", self.op("Softmax", self.op("Add", scores, bias), axis=-1), value)
        if one_per_text:
            joined = self.op("Transpose", mixed, perm=[1, 0, 2, 3])
        else:
            joined = self.op("Gather", self.op("Reshape", mixed, [-1, self.head_size]), "collect")
        return self.op("Reshape", joined, [-1, self.hidden])

    def _spread(self, packed: str) -> str:
        """[tokens, hidden] to [heads, texts, length, head size]."""
        return self.op("Gather", self.op("Reshape", packed, [-1, self.head_size]), "spread")

    def save(self, outputs: Mapping[str, str], path: Path) -> None:
        for name, value in outputs.items():
            self._nodes.append(helper.make_node("Identity", [value], [name]))
        used = {name for node in self._nodes for name in node.input}
        sizes = {"hidden": self.hidden, "heads": self.heads}
        inputs = [
            helper.make_tensor_value_info(name, kind, [sizes.get(str(d), d) for d in shape])
            for name, (kind, shape) in _INPUTS.items()
            if name in used
        ]
        results = [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in outputs]
        model = helper.make_model(
            helper.make_graph(self._nodes, "encoder", inputs, results),
            opset_imports=[helper.make_opsetid("", 20)],
            ir_version=9,
        )
        # One at a time: a large model's weights together are over protobuf's 2 GB limit.
        while self._constants:
            model.graph.initializer.append(self._constants.pop())
        onnx.save(model, path, save_as_external_data=True, location="weights.bin")


class Bf16Graph(Graph):
    """Its runtime would otherwise hold each dense layer twice: as written, and as rounded."""

    def _product(self, x: str, weight: Array) -> str:
        rounded = weight.astype(helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16))
        halved = self.op("Cast", x, to=TensorProto.BFLOAT16)
        product = self.op("MatMul", halved, self.op("Transpose", rounded))
        return self.op("Cast", product, to=TensorProto.FLOAT)
