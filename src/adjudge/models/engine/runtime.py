"""Chooses the runtime and precision for this CPU, and loads a graph into it."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from adjudge.errors import ModelError

Arrays = dict[str, NDArray[Any]]
Run = Callable[[Arrays], list[NDArray[Any]]]

MAX_LANES = 8
PORTABLE = "onnxruntime-fp32"
FAST = "openvino-bf16"
FASTEST = "openvino-int8"  # in the dense layers of models with measured ranges; the rest is bf16


class Lanes:
    """Runs batches side by side, each on cores of its own. Any thread may call it.

    A small model gets a third more done that way than with every core on each batch.
    """

    def __init__(self, count: int, compile: Callable[[], Any]):
        self.count = count
        self._compiled = cache(compile)
        self._lock = threading.Lock()
        self._idle: list[Any] = []

    def run(self, batches: Sequence[Arrays]) -> list[list[NDArray[Any]]]:
        with self._lock:
            create = self._compiled().create_infer_request
            requests = [self._idle.pop() if self._idle else create() for _ in batches]
        for request, inputs in zip(requests, batches, strict=True):
            request.start_async(inputs)
        for request in requests:
            request.wait()
        results = [list(request.results.to_tuple()) for request in requests]
        with self._lock:
            self._idle = (self._idle + requests)[-4 * self.count :]
        return results


@dataclass(frozen=True)
class Session:
    inputs: list[str]
    run: Run
    # Compiles a copy for inputs of exactly these shapes, where the runtime gains from that.
    fixed_to: Callable[[Arrays], Run] | None = None
    lanes: Lanes | None = None


@cache
def best_runtime() -> str:
    """Emulated, bf16 is slower than fp32. Every CPU that computes in it has int8 sums too."""
    if find_spec("openvino"):
        capabilities = import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        if "BF16" in capabilities:
            return FASTEST
    return PORTABLE


def resolve(runtime: str) -> str:
    return best_runtime() if runtime == "auto" else runtime


def load(graph: Path, runtime: str, threads: int | None, *, is_small: bool = False) -> Session:
    if runtime == PORTABLE:
        return _onnxruntime(graph, threads)
    return _openvino(graph, threads, is_small)


def import_openvino() -> Any:
    if not find_spec("openvino"):
        raise ModelError(f"OpenVINO is not installed on this machine: set `runtime: {PORTABLE}`")
    # Importing OpenVINO's converter sends a usage event, and the runtime works without it.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _openvino(graph: Path, threads: int | None, is_small: bool) -> Session:
    settings: dict[str, Any] = {
        "INFERENCE_PRECISION_HINT": "bf16",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,  # the cores are shared with the server's own threads
        "INFERENCE_NUM_THREADS": threads or 0,
        # It keeps kernels for each shape of batch. At the default, 5,000, memory grows under load.
        "CPU_RUNTIME_CACHE_CAPACITY": "1024" if is_small else "256",
    }
    if is_small:  # OpenVINO's fused attention gives wrong results in bf16 at fixed shapes
        settings["SNIPPETS_MODE"] = "DISABLE"
    core = import_openvino().Core()
    model = core.read_model(graph)
    inputs = [each.any_name for each in model.inputs]

    def compiled(model: Any) -> Run:
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda inputs: list(request.infer(inputs, share_inputs=True).to_tuple())

    if not is_small:
        return Session(inputs, compiled(model))

    def fixed_to(example: Arrays) -> Run:
        fixed = model.clone()
        fixed.reshape({name: list(array.shape) for name, array in example.items()})
        return compiled(fixed)

    count = min(MAX_LANES, threads or core.get_property("CPU", "RANGE_FOR_STREAMS")[1])
    lanes = Lanes(
        count, lambda: core.compile_model(model, "CPU", settings | {"NUM_STREAMS": count})
    )
    first = cache(lambda: compiled(model))
    return Session(inputs, lambda inputs: first()(inputs), fixed_to, lanes)


def _onnxruntime(graph: Path, threads: int | None) -> Session:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 3
    # Idle threads would spin on the cores that the other model and the server need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return Session(
        [each.name for each in session.get_inputs()], lambda inputs: session.run(None, inputs)
    )
