"""densefold.bitmap.replay, and the reading of configs. tests/cli has the cache's rules in depth."""

import dataclasses
import json
import re
import subprocess
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from data_sets import PROGRAM
from densefold.bitmap import Full, Model, SlidingWindow, replay
from support import data_path, peer

MIB = 2**20
# Of each model's published config, the keys that bear on its cache.
LLAMA_3_8B = {
    "model_type": "llama",
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
GEMMA_3_27B = {
    "model_type": "gemma3",
    "text_config": {
        "model_type": "gemma3_text",
        "num_hidden_layers": 62,
        "num_key_value_heads": 16,
        "head_dim": 128,
        "sliding_window": 1024,
    },
}
GEMMA_3_4B = {
    "model_type": "gemma3",
    "text_config": {"model_type": "gemma3_text", "num_hidden_layers": 34, "sliding_window": 1024},
}
GPT_OSS_120B = {
    "model_type": "gpt_oss",
    "num_hidden_layers": 36,
    "num_key_value_heads": 8,
    "head_dim": 64,
    "sliding_window": 128,
    "layer_types": ["sliding_attention", "full_attention"] * 18,
}
QWEN3_NEXT = {
    "model_type": "qwen3_next",
    "num_hidden_layers": 48,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "full_attention_interval": 4,
    "linear_conv_kernel_dim": 4,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 32,
}
DEEPSEEK_V3 = {
    "model_type": "deepseek_v3",
    "num_hidden_layers": 61,
    "kv_lora_rank": 512,
    "qk_rope_head_dim": 64,
}
QWEN_WINDOWS = {"sliding_window": 2048, "max_window_layers": 28}
# In vLLM's shapes, a layer's convolution has 3 x 8192 values, and its state 32 x 128 x 128.
CONVOLUTION, STATE = 3 * 8192, 32 * 128 * 128


def saved(config: Any, folder: Path) -> Path:
    path = folder / "config.json"
    path.write_text(json.dumps(config, indent=2))
    return path


@pytest.mark.parametrize(
    ("config", "dtype", "expected"),
    [
        (LLAMA_3_8B, "auto", [("full", 0, 64 * MIB)]),
        (LLAMA_3_8B | {"num_key_value_heads": None}, "float32", [("full", 0, 512 * MIB)]),
        (GEMMA_3_27B, "auto", [("full", 0, 40 * MIB), ("window", 1024, 208 * MIB)]),
        (GEMMA_3_4B, "fp8", [("full", 0, 5 * MIB), ("window", 1024, 29 * MIB)]),
        (GPT_OSS_120B, "bfloat16", [("full", 0, 18 * MIB), ("window", 128, 4.5 * MIB)]),
        (QWEN3_NEXT, "fp8", [("full", 0, 6 * MIB), ("mamba", 0, 36 * 2 * (CONVOLUTION + STATE))]),
        (
            QWEN3_NEXT | {"model_type": "qwen3_5_moe_text", "mamba_ssm_dtype": "float32"},
            "auto",
            [("full", 0, 12 * MIB), ("mamba", 0, 36 * (2 * CONVOLUTION + 4 * STATE))],
        ),
        (DEEPSEEK_V3, "auto", [("full", 0, 61 * 576 * 2 * 512)]),
        (
            LLAMA_3_8B | {"model_type": "llama4_text", "no_rope_layers": []},
            "auto",
            [("full", 0, 16 * MIB), ("local", 8192, 48 * MIB)],
        ),
        (LLAMA_3_8B | {"model_type": "mistral"}, "auto", [("window", 4096, 64 * MIB)]),
        (
            LLAMA_3_8B | {"model_type": "mistral", "sliding_window": None},
            "auto",
            [("full", 0, 64 * MIB)],
        ),
        (LLAMA_3_8B | QWEN_WINDOWS | {"model_type": "qwen2"}, "auto", [("full", 0, 64 * MIB)]),
        (
            LLAMA_3_8B | QWEN_WINDOWS | {"model_type": "qwen3", "use_sliding_window": True},
            "auto",
            [("full", 0, 56 * MIB), ("window", 2048, 8 * MIB)],
        ),
    ],
)
def test_a_config_gives_groups_and_bytes(
    config: Any, dtype: str, expected: Any, tmp_path: Path
) -> None:
    read = df._core.groups_in_config(bytes(saved(config, tmp_path)), 512, dtype)
    kinds = ["full", "window", "local", "mamba"]
    assert [(kinds[kind], window, size) for kind, window, size in read] == expected


@pytest.mark.parametrize(
    ("config", "size", "percent"), [(GEMMA_3_27B, 2e12, 18.1), (GPT_OSS_120B, 250e9, 21.7)]
)
def test_the_trace_by_bytes(config: Any, size: float, percent: float, tmp_path: Path) -> None:
    """The figures are those of another simulation, which keeps every block."""
    trace = data_path("fold/conversation_trace.jsonl")
    [point] = replay(trace, saved(config, tmp_path), cache_bytes=size, retention="all", cap=True)
    assert 100 * point.hit_rate == pytest.approx(percent, abs=0.5)
    assert size - 208 * MIB < point.held_bytes <= size


REQUESTS = [
    {"hash_ids": [0, *range(10 * (i % 7 + 1), 10 * (i % 7 + 1) + i % 9)]} for i in range(90)
]


def test_sizes_may_be_text() -> None:
    written = replay(REQUESTS, cache_bytes=["2TB", "1.5 MiB", "unlimited"], entry_bytes="64KiB")
    assert written == replay(REQUESTS, cache_bytes=[2e12, 3 << 19, None], entry_bytes=1 << 16)
    assert [each.cache_entries for each in replay(REQUESTS, cache_entries="20k")] == [20_000]


def test_it_gives_what_the_command_does(tmp_path: Path) -> None:
    trace, config = tmp_path / "trace.jsonl", saved(GEMMA_3_27B, tmp_path)
    trace.write_text("\n".join(map(json.dumps, REQUESTS)))
    flags = f"--model {config} --cache 1GB..4GB:3,unlimited --workers 3 --json --png {trace}.png"
    printed = subprocess.check_output([PROGRAM, "replay", trace, *flags.split()], text=True)
    sizes = [*np.geomspace(1e9, 4e9, 3), None]
    points = replay(REQUESTS, tmp_path, cache_bytes=sizes, workers=3, png=tmp_path / "own.png")
    assert len(points) == 2 * 3 * 4
    for point, line in zip(points, printed.splitlines(), strict=True):
        assert dataclasses.asdict(point).items() <= json.loads(line).items()
    assert (tmp_path / "own.png").read_bytes() == Path(f"{trace}.png").read_bytes()


def test_a_picture_chooses_its_own_range(tmp_path: Path) -> None:
    points = replay(REQUESTS, png=tmp_path / "curve.png")
    assert [each.cache_entries for each in points] == [1, 2, 5, 10, 20, 50, 100]
    assert points[-1].hit_blocks == replay(REQUESTS)[0].hit_blocks > points[0].hit_blocks
    pixels = np.asarray(peer("PIL.Image").open(tmp_path / "curve.png").convert("RGB"), int)
    rows, columns = np.nonzero(pixels[..., 2] - pixels[..., 0] > 100)
    assert rows[columns.argmax()] < rows[columns.argmin()] - 200, "the line does not rise"


def test_a_model_of_ones_own_and_requests_of_arrays() -> None:
    model = Model([Full(16), SlidingWindow(16, window_tokens=16)], num_ranks=2, layout="rows")
    requests = [{"hash_ids": np.arange(4, dtype=np.uint64), "input_length": np.int64(64)}] * 2
    points = replay(requests, model, block_tokens=16, entry_bytes=[100, 1], cap=True)
    assert [(each.retention, each.hit_blocks, each.held_bytes) for each in points] == [
        ("vllm", 3, 402),
        ("all", 3, 404),
    ]
    with pytest.warns(df.DataWarning, match="every group the same size"):
        replay(requests, model, block_tokens=16, entry_bytes=100)


def test_a_config_is_read_however_it_was_saved(tmp_path: Path) -> None:
    text = json.dumps(LLAMA_3_8B | {"limit": [0.0, float("inf")]}, indent=2)
    path = tmp_path / "config.json"
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert replay([{"hash_ids": [1]}], path)[0].held_bytes == 64 * MIB
    for contents, cause in (text.encode("utf-16"), "as UTF-8"), (text[:50].encode(), "in line 3"):
        path.write_bytes(contents)
        with pytest.raises(df.DataError, match=cause):
            replay(REQUESTS, path)
    with pytest.raises(OSError, match=r"cannot read .*absent"):
        replay(REQUESTS, tmp_path / "absent")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "jamba", "architectures": ["JambaForCausalLM"]}, '"jamba" ("JambaFor'),
        ({"model_type": "gemma3", "text_config": {"model_type": "gemma3n_text"}}, '"gemma3n_text"'),
        ({"hidden_size": 8}, '"model_type" is missing'),
        ([], "expected a JSON object"),
        ({"model_type": "llama"}, '"num_hidden_layers" is missing'),
        (LLAMA_3_8B | {"num_key_value_heads": 0}, "num_key_value_heads is 0"),
        (LLAMA_3_8B | {"head_dim": 2**31 - 1}, "1 TiB"),
        (GPT_OSS_120B | {"num_hidden_layers": 24}, "each of the 24 layers"),
        (GPT_OSS_120B | {"layer_types": ["conv"] * 36}, 'layer_types is "conv"'),
        (GPT_OSS_120B | {"sliding_window": None}, "sliding_window is null"),
        (LLAMA_3_8B | {"quantization_config": {"kv_cache_scheme": {}}}, "give cache_dtype"),
    ],
)
def test_a_config_that_cannot_be_used_is_refused(config: Any, cause: str, tmp_path: Path) -> None:
    with pytest.raises(df.Error, match=re.escape(cause)):
        replay(REQUESTS, saved(config, tmp_path))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cache_bytes": 1e9}, "give entry_bytes too"),
        ({"cache_entries": [5, -1]}, "cache_entries has -1"),
        ({"cache_entries": []}, "at least one size"),
        ({"cache_bytes": "2 tons"}, "cache_bytes"),
        ({"cache_entries": "2TB"}, "cache_entries"),
        ({"retention": "none"}, "one of vllm, all"),
        ({"workers": 0}, "workers is 0"),
        ({"workers": 2, "max_load": 0.5}, "max_load is 0.5"),
        ({"cache_dtype": "fp8"}, "needs a config.json"),
        ({"model": Model([Full(16)])}, "no multiple of the trace's"),
        ({"png": "curve.jpg"}, "ends in .png"),
        ({"cap": True}, 'line 1: the key "input_length" is missing'),
    ],
)
def test_a_wrong_option_is_named(options: Any, cause: str) -> None:
    with pytest.raises(df.Error, match=re.escape(cause)):
        replay(REQUESTS, **options)
