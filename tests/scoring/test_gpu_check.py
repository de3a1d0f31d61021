"""`make gpu-check` on a CPU, with its models shrunk."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks import gpu_check
from pmdc.llm.engine import attention as decoding
from pmdc.scoring.engine.attention import PackedAttention

SMALL = ["--small", "--tokens", "1000"]
_BARE = """
import sys
sys.modules.update(dict.fromkeys(["polars", "pydantic", "ray", "dagster", "duckdb", "peft", "accelerate"]))
from benchmarks import gpu_check
sys.exit(gpu_check.main())
"""


@pytest.mark.slow
def test_it_needs_only_torch_and_transformers():
    out = subprocess.check_output(
        [sys.executable, "-c", _BARE, *SMALL], cwd=Path(__file__).parents[2], text=True
    )
    assert out.count("ok     continuous batching") == 4 and out.count("ok     shared prefixes") == 8


def test_it_fails_for_a_fault_that_only_long_rows_show(monkeypatch, capsys):
    scoring, one_row = PackedAttention.blockwise, decoding._one_row
    monkeypatch.setattr(PackedAttention, "blockwise", lambda *given: scoring(*given[:5], None, None))
    monkeypatch.setattr(decoding, "_one_row", lambda *given: one_row(*given[:4], None))
    assert gpu_check.main([*SMALL, "--only", "mistral-7b"]) == 1
    failed = [line.partition(":")[0][9:] for line in capsys.readouterr().out.splitlines() if "FAILED" in line]
    assert failed == ["shared prefixes, fused", "shared prefixes", "continuous batching"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_it_claims_nothing():
    with pytest.raises(SystemExit, match="2"):
        gpu_check.main([])
