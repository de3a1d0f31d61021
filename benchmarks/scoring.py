"""The scoring engine against RewardBench's loop and the fastest plain transformers loop.

Needs only torch, transformers and numpy, and no network: by default the model is SmolLM2-135M's architecture
with random weights, and the rows are random ids shaped like the public workloads.

python benchmarks/scoring.py [--workloads workloads.json] [--model NAME] [--dtype float32] [--tokens 8000]
"""

import argparse
import json
import multiprocessing
import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
import transformers

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from pmdc.scoring.engine import devices, heads
from pmdc.scoring.engine.rows import PackedBatch, TokenRow
from pmdc.scoring.engine.runner import Engine
from ray_jobs.tuning import tune_worker

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SMOLLM2_135M = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "max_position_embeddings": 8192,
}
# Responses a prompt, then the typical tokens of a prompt and of a response.
SHAPES = {"rewardbench": (2, 45, 180), "gsm8k": (4, 65, 125), "qa_feedback": (4, 690, 95)}
KERNELS = {"weights' products": r"::(add)?mm|linear", "attention": r"attention|attn|bmm|softmax"}
PAD = 0
FINALISTS = 3  # batch sizes of a baseline that run in every turn

_loaded = {}  # in each contender's process


def build_model(args):
    """Returns how many weights a token is multiplied by."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    settings = {"num_labels": 1, "pad_token_id": PAD}
    classes, dtype = transformers.AutoModelForSequenceClassification, getattr(torch, args.dtype)
    if args.model:
        model = classes.from_pretrained(args.model, dtype=dtype, **settings).to(DEVICE)
    else:
        config = transformers.LlamaConfig(**SMOLLM2_135M, **settings)
        config = transformers.AutoConfig.from_pretrained(args.config, **settings) if args.config else config
        with DEVICE:
            model = classes.from_config(config, dtype=dtype)
    _loaded["model"] = model.eval()
    return sum(p.numel() for name, p in model.named_parameters() if p.ndim == 2 and "embed" not in name)


def as_rows(lines):
    return [TokenRow(tuple(ids), (len(ids) - 1,)) for ids in lines]


def warm_up(contender):
    model = _loaded["model"]
    lines = [[*range(5, 25), *range(30 + n, 40 + 2 * n)] for n in (0, 7, 19, 33)]
    start = time.perf_counter()
    if contender == "engine":
        devices.widen_where_faster(model)
    if contender.startswith("engine"):
        tune_worker()
        _loaded["engine"] = Engine(model, heads.classifier(model, causal=True), as_rows(lines))
    timed(contender, lines, 2)
    chosen = f", {_loaded['engine'].chosen.name}" if "engine" in _loaded else ""
    return f"{time.perf_counter() - start:.1f} s ({devices.describe_dtype(model)}{chosen})"


@torch.inference_mode()
def timed(contender, lines, batch_size):
    """Seconds, scores, and the share of the tokens fed that were not padding."""
    start = time.perf_counter()
    if "engine" in _loaded:
        scores = [values.item() for values in _loaded["engine"].run(as_rows(lines))]
        return time.perf_counter() - start, np.array(scores), 1.0
    return plain_loop(_loaded["model"], lines, batch_size, is_tuned=contender == "plain")


def plain_loop(model, lines, batch_size, is_tuned=True, masked=False):
    start = time.perf_counter()
    order = np.argsort([len(ids) for ids in lines]) if is_tuned else np.arange(len(lines))
    parts, fed = [], 0
    for first in range(0, len(lines), batch_size):
        batch = [torch.tensor(lines[i]) for i in order[first : first + batch_size]]
        ids = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True, padding_value=PAD).to(DEVICE)
        fed += ids.numel()
        # The plain loop gets every cheap trick: no mask (right padding needs none), cache or waiting.
        options = {"use_cache": False} if is_tuned and not masked else {"attention_mask": (ids != PAD).long()}
        logits = model(input_ids=ids, **options).logits[:, 0].float()
        parts.append(logits if is_tuned else logits.cpu())
    scores = torch.cat(parts).cpu().numpy()[np.argsort(order)]
    return time.perf_counter() - start, scores, sum(map(len, lines)) / fed


@torch.inference_mode()
def matmul_rate(dtype=None):
    """The best FLOP/s of any back end on one large product, in the dtype that the engine computes in."""
    size = 8192 if DEVICE.type == "cuda" else 2048
    x, w = torch.randn(2, size, size, device=DEVICE, dtype=dtype or _loaded["model"].dtype)
    products = [lambda: x @ w.T]
    if DEVICE.type == "cpu" and torch.backends.mkldnn.is_available():
        products.append(lambda: torch.ops.mkldnn._linear_pointwise(x, w, None, "none", [], ""))
    seconds = []
    for product in products * 6:
        start = time.perf_counter()
        product()[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)


def breakdown(lines):
    """The shares of the engine's time."""
    with torch.profiler.profile() as profile:
        seconds = timed("engine", lines, None)[0]
    shares = dict.fromkeys([*KERNELS, "elementwise and copies"], 0.0)
    for event in profile.key_averages():
        if event.device_type.name == "CPU":  # an operator, which also holds its GPU kernels' time
            kind = next((kind for kind, names in KERNELS.items() if re.search(names, event.key)), None)
            spent = event.self_device_time_total if DEVICE.type == "cuda" else event.self_cpu_time_total
            shares[kind or "elementwise and copies"] += spent / 1e6 / seconds
    return ", ".join(
        f"{kind} {share:.0%}" for kind, share in (shares | {"Python": 1 - sum(shares.values())}).items()
    )


def peak_gigabytes():
    if DEVICE.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def synthetic(responses, prompt_tokens, response_tokens):
    rng = np.random.default_rng(0)

    def text(typical):
        return rng.integers(5, 30_000, 1 + min(1000, int(rng.gamma(4, typical / 4)))).tolist()

    system = text(25)
    prompts = [system + text(prompt_tokens) for _ in range(1000)]
    return [[prompt + text(response_tokens) for _ in range(responses)] for prompt in prompts]


def sharing(*calls):
    distinct = sum(len(PackedBatch.of(as_rows(sorted(lines))).tokens) for lines in calls)
    return sum(len(ids) for lines in calls for ids in lines) / distinct


def subset(groups, tokens, shift=0.5):
    """Whole prompts at evenly spaced quantiles of length, in file order, so that a few represent all."""
    sizes = np.array([sum(map(len, group)) for group in groups])
    count = int(np.clip(round(tokens / sizes.mean()), 1, len(groups)))
    places = ((np.arange(count) + shift) * len(groups) / count).astype(int)
    return [ids for i in sorted(np.argsort(sizes, kind="stable")[places]) for ids in groups[i]]


def compare(workers, batch_sizes, trial, turns):
    """Each contender's best batch size, its seconds in each turn, and its scores."""

    def run(contender, size, lines):
        seconds, scores, real = workers[contender].submit(timed, contender, lines, size).result()
        # Sorting a whole workload leaves almost no padding, so a subset's is not held against the plain loop.
        return seconds * real if contender == "plain" else seconds, scores

    finalists = {}
    for contender in workers:
        tried = {}
        for size in batch_sizes[contender]:
            tried[size] = run(contender, size, trial)[0]
            if size is None or size >= len(trial) or tried[size] > 1.5 * min(tried.values()):
                break
        print(f"    {contender} by batch size: " + ", ".join(f"{n}: {t:.2f} s" for n, t in tried.items()))
        # One noisy trial must not leave a baseline with a slow size.
        finalists |= {(contender, size): [] for size in sorted(tried, key=tried.get)[:FINALISTS]}
    for lines in turns:  # so that a slow spell of the machine falls on all
        for (contender, size), runs in finalists.items():
            runs.append(run(contender, size, lines))
    best = {}
    for (contender, size), runs in finalists.items():
        seconds, scores = zip(*runs, strict=True)
        if contender not in best or sum(seconds) < best[contender][1].sum():
            best[contender] = size, np.array(seconds), np.concatenate(scores)
    return best


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workloads", type=Path, help="token ids, from scoring_workloads.py")
    parser.add_argument("--only", choices=SHAPES, nargs="+", help="these workloads")
    parser.add_argument("--model", help="real weights, under a new score head")
    parser.add_argument("--config", help="a config.json to build a model from")
    parser.add_argument("--dtype", default="bfloat16", choices=["bfloat16", "float16", "float32"])
    tokens = 300_000 if DEVICE.type == "cuda" else 8_000
    parser.add_argument("--tokens", type=int, default=tokens, help="in each turn")
    parser.add_argument("--repeats", type=int, default=5, help="turns")
    sizes = {"type": int, "nargs": "*", "metavar": "SIZE", "help": "batch sizes to try; none leaves it out"}
    parser.add_argument("--plain", default=[1, 2, 4, 8, 16, 32, 64, 128, 256], **sizes)
    parser.add_argument("--rewardbench", default=[2, 4, 16, 64], **sizes)
    return parser.parse_args()


def report(results, tokens, flops_a_token, saving, rate):
    _, ours, scores = results["engine"]
    share = flops_a_token * tokens / saving / ours.sum() / rate
    print(f"  engine: {tokens / ours.sum():,.0f} tokens/s, {share:.0%} of the matrix-multiply rate")
    for other, (size, seconds, theirs) in results.items():
        if other != "engine":
            ratios, drift = seconds / ours, np.abs(scores - theirs).max() / theirs.std()
            turns = f" ({ratios.min():.2f} to {ratios.max():.2f})" if len(ratios) > 1 else ""
            print(
                f"  {seconds.sum() / ours.sum():.2f}x{turns} {other}"
                f"{f', batch {size}' if size else ''}, {tokens / seconds.sum():,.0f} tokens/s; "
                f"scores differ by at most {drift:.1e} of their standard deviation",
                flush=True,
            )


def main():
    args = arguments()
    if args.workloads:
        workloads = json.loads(args.workloads.read_text())
    else:
        workloads = {name: synthetic(*shape) for name, shape in SHAPES.items()}
    dtype = getattr(torch, args.dtype)
    batch_sizes = {"rewardbench": args.rewardbench, "plain": args.plain, "engine": [None]}
    if devices.working_dtype(dtype, DEVICE) != dtype:
        batch_sizes[f"engine held to {args.dtype} arithmetic"] = [None]
    spawn = multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn) for name, sizes in batch_sizes.items() if sizes}

    hardware = torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"{torch.get_num_threads()} threads"
    print(f"{hardware}, torch {torch.__version__}, transformers {transformers.__version__}, {args.dtype}")
    for loading in [worker.submit(build_model, args) for worker in workers.values()]:
        weights = loading.result()
    for name, worker in workers.items():
        print(f"warm-up of {name}: {worker.submit(warm_up, name).result()}")
    for name in args.only or workloads:
        # Each turn has rows of its own: repeated ones would find kernels already built for their shapes.
        shifts = (np.arange(args.repeats) + 0.5) / args.repeats
        turns = [subset(workloads[name], args.tokens, shift) for shift in shifts]
        trial, everything = subset(workloads[name], args.tokens, 0), subset(workloads[name], 1e12)
        lines = [ids for turn in turns for ids in turn]
        tokens = sum(map(len, lines))
        print(f"{name}: {len(lines)} of {len(everything)} rows, {tokens:,} tokens; ", end="")
        print(f"sharing saves {sharing(*turns):.2f}x ({sharing(everything):.2f}x on all rows)")
        rate = workers["engine"].submit(matmul_rate).result()
        results = compare(workers, batch_sizes, trial, turns)
        rate = max(rate, workers["engine"].submit(matmul_rate).result())
        print(f"  matrix-multiply rate: {rate / 1e9:,.0f} GFLOP/s")
        report(results, tokens, 2 * weights, sharing(*turns), rate)
        print(f"  its time: {workers['engine'].submit(breakdown, turns[0]).result()}")
    for name, worker in workers.items():
        print(f"peak memory of {name}: {worker.submit(peak_gigabytes).result():.2f} GB")
        worker.shutdown()


if __name__ == "__main__":
    main()
