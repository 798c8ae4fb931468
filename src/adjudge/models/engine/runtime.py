"""Chooses the runtime and precision for this CPU, and loads a graph into it."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from adjudge.errors import ModelError

Arrays = dict[str, NDArray[Any]]
Run = Callable[[Arrays], list[NDArray[Any]]]

PORTABLE = "onnxruntime-fp32"
FAST = "openvino-bf16"
FASTEST = "openvino-int8"  # in the dense layers of models with measured ranges; the rest is bf16


@dataclass(frozen=True)
class Session:
    inputs: list[str]
    run: Run
    # Compiles a copy for inputs of exactly these shapes, where the runtime gains from that.
    fixed_to: Callable[[Arrays], Run] | None = None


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


def load(graph: Path, runtime: str, threads: int | None, *, fixable: bool = False) -> Session:
    if runtime == PORTABLE:
        return _onnxruntime(graph, threads)
    return _openvino(graph, threads, fixable)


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


def _openvino(graph: Path, threads: int | None, fixable: bool) -> Session:
    settings: dict[str, Any] = {
        "INFERENCE_PRECISION_HINT": "bf16",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,  # the cores are shared with the server's own threads
        "INFERENCE_NUM_THREADS": threads or 0,
        # It keeps kernels for each shape of batch. At the default, 5,000, memory grows under load.
        "CPU_RUNTIME_CACHE_CAPACITY": "256",
    }
    if fixable:  # OpenVINO's fused attention gives wrong results in bf16 at fixed shapes
        settings["SNIPPETS_MODE"] = "DISABLE"
    core = import_openvino().Core()
    model = core.read_model(graph)

    def compiled(model: Any) -> Run:
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda inputs: list(request.infer(inputs, share_inputs=True).to_tuple())

    def fixed_to(example: Arrays) -> Run:
        fixed = model.clone()
        fixed.reshape({name: list(array.shape) for name, array in example.items()})
        return compiled(fixed)

    inputs = [each.any_name for each in model.inputs]
    return Session(inputs, compiled(model), fixed_to if fixable else None)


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
