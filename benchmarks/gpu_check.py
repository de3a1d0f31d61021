"""Checks every fast path against the plain forward pass, on random models of real architectures and sizes.

It needs only torch and transformers, and no network. The status is 1 if any path fails.

make gpu-check [FLAGS="--only qwen3-4b"]
"""

import argparse
import gc
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
import transformers

from benchmarks.architectures import ARCHITECTURES, random_model
from benchmarks.scoring import DEVICE, SHAPES, as_rows, matmul_rate, plain_loop, sharing, subset, synthetic
from pmdc.llm.engine import continuous
from pmdc.llm.engine.padded import PaddedBatching
from pmdc.llm.engine.requests import Limits, Request
from pmdc.llm.engine.runner import Generator, drift
from pmdc.scoring.engine import attention, heads
from pmdc.scoring.engine.passes import Passes
from pmdc.scoring.engine.runner import Engine, Failure

Check = tuple[str, bool | None, str]  # what, whether it passed (None for a timing), and the figures

ON_GPU = DEVICE.type == "cuda"


def seconds_of(work: Callable[[], object]) -> float:
    """`work` brings its results to the host, and so waits for the device."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def rows_to_check(longest: int) -> list[list[int]]:
    """Of many lengths, with prefixes in common, and some longer than the models' attention windows."""
    random = np.random.default_rng(0)
    system = random.integers(5, 1000, 20).tolist()
    prompts = [system + random.integers(5, 1000, int(n)).tolist() for n in np.geomspace(4, longest - 200, 8)]
    return [prompt + random.integers(5, 1000, size).tolist() for prompt in prompts for size in (1, 40, 170)]


@torch.inference_mode()
def check_scoring(name: str, options: argparse.Namespace) -> Iterator[Check]:
    model = random_model(name, transformers.AutoModelForSequenceClassification, DEVICE, options.small)
    is_causal, config = "bert" not in model.config.model_type, model.config
    longest = min(config.max_position_embeddings, 400 if options.small else 2000)
    weights = sum(p.numel() for key, p in model.named_parameters() if p.ndim == 2 and "embed" not in key)
    workloads = {
        each: [ids[:longest] for ids in subset(synthetic(*shape), options.tokens)]
        for each, shape in SHAPES.items()
    }
    plain = {}
    for each, lines in workloads.items():  # before the engine lays the weights out anew
        plain_loop(model, lines[:8], 4, masked=not is_causal)
        runs = [plain_loop(model, lines, size, masked=not is_causal) for size in (4, 16, 64)]
        plain[each] = min(seconds * unpadded for seconds, _, unpadded in runs)

    rows, head = as_rows(rows_to_check(longest)), heads.classifier(model, causal=is_causal)
    engine = Engine(model, head, rows[:6])
    exact = np.concatenate(engine.unrounded(rows))

    def error(values: np.ndarray) -> float:
        return float(np.sqrt(np.mean((values - exact) ** 2)) / exact.std())

    own = error(np.concatenate(engine.reference(rows)))
    for option in Passes(model, head).faster():
        batches = option.batches(rows, engine.batch_tokens)
        found = {
            row: value for batch in batches for row, value in zip(batch, option.run(batch).cpu(), strict=True)
        }
        off = error(np.array([found[row].numpy() for row in rows]))
        is_right = off <= 2 * own + 1e-3 and option.name not in engine.rejected
        yield option.name, is_right, f"{off:.2g} sd from float32; the plain pass is {own:.2g}"
    if ON_GPU and engine.chosen.shares_prefixes and not getattr(config, "attn_logit_softcapping", None):
        width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        shape = config.num_attention_heads, width, config.num_key_value_heads
        yield "FlashAttention", attention.varlen_works(model.device, model.dtype, *shape), "against blocks"

    peak = matmul_rate(model.dtype)
    for each, lines in workloads.items():
        engine.run(as_rows(lines[:8]))
        seconds = seconds_of(lambda lines=lines: engine.run(as_rows(lines)))
        computed = sum(map(len, lines)) / (sharing(lines) if engine.chosen.shares_prefixes else 1)
        share = 2 * weights * computed / seconds / peak
        yield (
            each,
            None,
            f"{plain[each] / seconds:.2f}x the plain loop, {share:.0%} of {peak / 1e12:.3g} TFLOP/s",
        )
    if ON_GPU and not options.small:
        yield check_memory(engine, as_rows(workloads["rewardbench"]))


def check_memory(engine: Engine, rows: list) -> Check:
    """One batch of everything cannot fit in a gigabyte."""
    torch.cuda.empty_cache()
    engine.batch_tokens = most = 10**9
    torch.cuda.set_per_process_memory_fraction(
        (torch.cuda.memory_reserved() + 1e9) / torch.cuda.mem_get_info()[1]
    )
    try:
        failed = sum(isinstance(values, Failure) for values in engine.run(rows))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    return (
        "out of memory",
        not failed and engine.batch_tokens < most,
        f"went down to {engine.batch_tokens:,} tokens",
    )


@torch.inference_mode()
def check_generation(name: str, options: argparse.Namespace) -> Iterator[Check]:
    if "bert" in ARCHITECTURES[name]["model_type"]:
        return
    model = random_model(name, transformers.AutoModelForCausalLM, DEVICE, options.small)
    generator = Generator(model, frozenset(), 1.0, 128, as_on_gpu=True)
    padded = PaddedBatching(model, frozenset(), 1.0)
    lines = rows_to_check(600 if options.small else 1500)[::3]
    requests = [Request(tuple(ids), 4 + at, 1.0, seed) for at, ids in enumerate(lines) for seed in (0, 1)]
    # The padded batches are transformers' own `generate`, so their distance is that of rounding.
    own = drift(model, padded, requests, Limits(8, generator.limits.tokens))
    yield padded.name, own < 0.25, f"{own:.2g} of the logits' spread from the plain pass"
    if continuous.supports(model):
        off = drift(model, generator.batching, requests, Limits(8, generator.limits.tokens))
        is_right = not generator.fell_back and off <= 2 * own + 1e-3
        yield "continuous batching", is_right, generator.fell_back or f"{off:.2g} of the logits' spread"

    random, count = np.random.default_rng(0), 4 if options.small else 64
    prompts = [tuple(ids) for ids, _ in synthetic(*SHAPES["rewardbench"])[:count]]
    rooms = 1 + random.gamma(2, 4 if options.small else 32, (count, 4)).astype(int)
    requests = [
        Request(p, int(room), 1.0, n)
        for p, own in zip(prompts, rooms, strict=True)
        for n, room in enumerate(own)
    ]
    ours, theirs = (
        seconds_of(lambda: generator.run(requests)),
        seconds_of(lambda: plain_generation(model, requests)),
    )
    yield (
        "generation",
        None,
        f"{theirs / ours:.2f}x `generate` on 16 rows, {rooms.sum() / ours:,.0f} tokens/s",
    )


def plain_generation(model: transformers.PreTrainedModel, requests: list[Request]) -> None:
    """A batch goes on until its longest answer ends."""
    for start in range(0, len(requests), 16):
        batch = requests[start : start + 16]
        ids = [torch.tensor(request.prompt) for request in batch]
        ids = torch.nn.utils.rnn.pad_sequence(ids, True, 0, "left").to(DEVICE)
        settings = transformers.GenerationConfig(
            do_sample=True, max_new_tokens=max(each.room for each in batch)
        )
        model.generate(ids, settings, attention_mask=(ids != 0).long())[0].cpu()


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=ARCHITECTURES, nargs="+", default=list(ARCHITECTURES))
    parser.add_argument("--small", action="store_true", help="shrink the models, as for a trial on a CPU")
    parser.add_argument("--tokens", type=int, default=40_000, help="of each timed workload")
    options, failed = parser.parse_args(arguments), 0
    if not (ON_GPU or options.small):
        parser.error(
            'torch finds no GPU. To try the check on a CPU, add --small: make gpu-check FLAGS="--small"'
        )
    hardware = torch.cuda.get_device_name() if ON_GPU else "A CPU, so no GPU kernel is checked"
    print(f"{hardware}; torch {torch.__version__}, transformers {transformers.__version__}")
    for name in options.only:
        print(name)
        for checks in (check_scoring, check_generation):
            try:
                for what, passed, figures in checks(name, options):
                    failed += passed is False
                    print(
                        f"  {'' if passed is None else 'ok' if passed else 'FAILED':7}{what}: {figures}",
                        flush=True,
                    )
            except Exception as error:  # so that one model's fault hides no other's
                failed += 1
                print(f"  FAILED {checks.__name__}: {type(error).__name__}: {error}", flush=True)
            gc.collect()
            torch.cuda.empty_cache()
    print(f"{failed} failed." if failed else "All passed.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
