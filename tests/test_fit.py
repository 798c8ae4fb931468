import json
import struct
from io import BytesIO

import numpy as np
import pytest
from conftest import adjudge, write_settings
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from upstreams import jev

from adjudge import InvalidInput
from adjudge.hardware.gguf import read_header
from adjudge.hardware.sizing import Machine, size_up
from adjudge.hardware.weights import Weights, cache_per_token, parse_count, weigh


def test_trillions_of_parameters_do_not_fit_a_workstation():
    done = adjudge("fit", "2.8T", "--bits", 4, "--memory", "64GB")
    assert (done.returncode, "does not fit" in done.stdout) == (1, True)
    assert "1.4 TB" in done.stdout
    found = json.loads(adjudge("fit", "8B", "--bits", 4, "--memory", "64GB", "--json").stdout)
    assert (found["fits"], found["weights"]) == (True, 4 * 10**9)
    assert adjudge("fit", "8B", "--memory", "64").returncode == 2


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("235B-A22B", 235e9),
        ("8x7b", 56e9),
        ("2.8 trillion", 2.8e12),
        ("135M", 135e6),
        ("7,000,000", 7e6),
        ("2.8e12", 2.8e12),
        ("2,8T", None),
        ("64GB", None),
        ("0", None),
    ],
)
def test_stated_sizes_count_every_parameter(text, count):
    assert parse_count(text) == count


def test_the_cache_and_headroom_can_tip_the_balance():
    model = Weights(8 * 10**9, 16 * 10**9, cache_per_token=131_072)
    machine = Machine(memory=32 * 10**9, gpu_memory=24 * 10**9)
    places = [size_up("m", model, machine, None, n * 8192).where for n in (1, 8, 16, 64)]
    assert [each and each.split()[1] for each in places] == ["GPU", "main", "when", None]


def test_caches_of_published_shapes():
    grouped = {"num_hidden_layers": 32, "num_attention_heads": 32, "hidden_size": 4096}
    assert cache_per_token(grouped | {"num_key_value_heads": 8}) == 131_072
    assert cache_per_token(grouped | {"kv_lora_rank": 512, "qk_rope_head_dim": 64}) == 36_864
    assert cache_per_token(grouped | {"layer_types": ["conv", "full_attention"]}) == 16_384


def test_a_folder_counts_all_its_shards_and_unpacks_quantised_ones(tmp_path):
    for shard in "ab":
        tensors = {"packed": np.zeros((10, 10), np.int32), "norm": np.zeros(50, np.float16)}
        save_file(tensors, tmp_path / f"{shard}.safetensors")
    config = {"quantization_config": {"bits": 4}, "num_experts_per_tok": 1}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert weigh(str(tmp_path)) == Weights(2 * 850, 2 * 500, None)
    (tmp_path / "a.safetensors").write_text("cut short")
    with pytest.raises(InvalidInput, match=r"a\.safetensors"):
        weigh(str(tmp_path))


def test_a_split_gguf_counts_all_its_parts(tmp_path):
    header = b"GGUF" + struct.pack("<IQQQ1sIQQIQ", 3, 1, 0, 1, b"w", 2, 30, 40, 0, 0) + bytes(200)
    for name in ("m-00001-of-00002", "m-00002-of-00002", "other"):
        (tmp_path / f"{name}.gguf").write_bytes(header)
    assert weigh(str(tmp_path / "m-00002-of-00002.gguf")) == Weights(2400, 2 * len(header), None)
    (tmp_path / "other.gguf").write_bytes(header[:-150])
    with pytest.raises(InvalidInput, match="shorter than its header"):
        weigh(str(tmp_path / "other.gguf"))
    (tmp_path / "m-00001-of-00002.gguf").unlink()
    with pytest.raises(InvalidInput, match="Only 1 of the model's 2 files"):
        weigh(str(tmp_path / "m-00002-of-00002.gguf"))


@given(st.binary(max_size=60))
def test_a_damaged_gguf_is_refused(rest):
    with pytest.raises(InvalidInput, match="not a whole GGUF"):
        read_header(BytesIO(b"GGUF" + struct.pack("<IQQ", 3, 9, 9) + rest), "it")


def test_measuring_the_local_model(tmp_path):
    found = json.loads(adjudge("fit", "local", "--measure", "--json", "--dir", tmp_path).stdout)
    assert (found["works_offline"], found["failures"]) == (True, 0)
    assert found["languages"]["English"]["right"] == 3


def test_measuring_an_upstream_that_needs_the_network(tmp_path, stub):
    # The stub serves as the proxy, so the upstream's own name is never looked up.
    up = stub(jev())
    model = {"kind": "systemone", "url": "http://jev.invalid", "price": {"input": 1}, "retries": 0}
    write_settings(tmp_path, models={"up": model})
    env = {"http_proxy": up.url, "no_proxy": ""}
    found = json.loads(
        adjudge("fit", "up", "--measure", "--json", "--dir", tmp_path, env=env).stdout
    )
    assert (found["works_offline"], "to a person" in found["offline"]) == (False, True)
    assert found["cost"] == pytest.approx(len(up.posts) / 1000)
    assert {each["right"] for each in found["languages"].values()} == {1}
