"""Adds up what a model needs, and sets it against a machine's memory."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

from adjudge.hardware.weights import Weights

USUAL_BITS = 16
# For the runtime, its activations and the rest of the machine.
HEADROOM_SHARE, LEAST_HEADROOM = 0.1, 10**9
UNKNOWN_CACHE_SHARE, AT_TOKENS = 0.1, 8192  # of the weights at 16 bits


class Machine(BaseModel):
    memory: int
    gpu_memory: int = 0


class Sizing(BaseModel):
    """In bytes."""

    model: str
    fits: bool
    where: str | None
    parameters: int
    bits: float
    weights: int
    cache: int
    headroom: int
    needed: int
    machine: Machine
    assumptions: list[str]


def this_machine() -> Machine:
    memory = psutil.virtual_memory().total
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):  # a container's share
        with suppress(OSError, ValueError):
            memory = min(memory, int(Path("/sys/fs/cgroup", limit).read_text()))
    mebibytes = []
    if program := shutil.which("nvidia-smi"):
        query = [program, "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
        found = subprocess.run(query, capture_output=True, text=True, check=False).stdout
        mebibytes = [int(each) for each in found.splitlines() if each.strip().isdigit()]
    return Machine(memory=memory, gpu_memory=sum(mebibytes) * 2**20)


def size_up(name: str, model: Weights, machine: Machine, bits: float | None, tokens: int) -> Sizing:
    assumptions = []
    if bits is None and model.size is None:
        bits = USUAL_BITS
        assumptions.append(f"{USUAL_BITS} bits a parameter; --bits gives another precision.")
    weights = round(model.parameters * bits / 8) if bits else model.size or 0
    if model.cache_per_token is None:
        # A cache grows far more slowly than the weights do.
        at_16_bits = 2 * min(model.parameters, 30 * 10**9)
        cache = round(at_16_bits * UNKNOWN_CACHE_SHARE * tokens / AT_TOKENS)
        assumptions.append("The cache is a rough guess, as the model's layers are not known.")
    else:
        cache = model.cache_per_token * tokens
    headroom = max(LEAST_HEADROOM, round(HEADROOM_SHARE * (weights + cache)))
    needed = weights + cache + headroom
    places = {
        "in GPU memory": machine.gpu_memory,
        "in main memory, on the CPU": machine.memory,
        "only when split between the GPU and main memory": machine.memory + machine.gpu_memory,
    }
    where = next((place for place, room in places.items() if needed <= room), None)
    return Sizing(
        model=name,
        fits=bool(where),
        where=where,
        parameters=model.parameters,
        bits=round(8 * weights / max(1, model.parameters), 2),
        weights=weights,
        cache=cache,
        headroom=headroom,
        needed=needed,
        machine=machine,
        assumptions=assumptions,
    )
