"""One training from its base to its checkpoint, in the process that has the hardware."""

import random
from typing import Any

import numpy as np
import torch
import transformers

from pmdc.core.digests import seed_from
from pmdc.core.errors import InputError, ModelError, PmdcError
from pmdc.llm.hardware import is_out_of_memory
from pmdc.scoring.encoding import Encoder
from pmdc.training.drift import last_states, measure_drift
from pmdc.training.examples import Example, encode_pairs, schedule
from pmdc.training.forward import rewards
from pmdc.training.loading import load_base
from pmdc.training.pairs import agreement
from pmdc.training.provenance import seen_prompts, write_provenance
from pmdc.training.recipe import Job
from pmdc.training.student import Student
from pmdc.training.trainer import run_steps

_RATE_TIMES_WIDTH = 0.04  # 1e-4 at a width of 384, and 1e-5 at 4,096
_LORA_SPEED = 10
_DRIFT_ROWS = 64
_FIT_PAIRS = 256
_WRITE_FAILURES = ("os error", "write failed", "unexpected pos")  # safetensors and torch raise no OSError


def train_here(job: Job) -> None:
    try:
        if not job.workspace.finished():
            with job.workspace.locked():
                if not job.workspace.finished():  # by the process that we waited for
                    _train(job)
    except PmdcError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise ModelError(
                "Training ran out of memory. Use LoRA or gradient checkpointing, "
                "or lower the batch size or the length limit."
            ) from error
        if isinstance(error, OSError) or any(words in str(error) for words in _WRITE_FAILURES):
            raise PmdcError(
                f"Cannot write {job.out}: {error}. Mend that, then run again to resume."
            ) from error
        raise


def _train(job: Job) -> None:
    recipe, learner, objective = job.recipe, job.recipe.base.learner, job.recipe.objective
    torch.manual_seed(seed_from(recipe.seed))
    model, encoder = load_base(recipe.base)
    job.workspace.check_defaults(max_tokens=model.config.reward_max_tokens)
    examples, counts = encode_pairs(recipe.pairs, encoder, objective.nuisance)
    if objective.invariance and sum(example.direction != 0 for example in examples) < 2:
        raise InputError(f"Fewer than two pairs differ in '{objective.nuisance}'. Name another nuisance.")
    sample = random.Random(0).sample(examples, min(_FIT_PAIRS, len(examples)))
    drift_rows = [e.first for e in sample if e.first.response][:_DRIFT_ROWS] if job.measure else []
    before = last_states(model, drift_rows)

    whole_rate = _RATE_TIMES_WIDTH / model.config.get_text_config().hidden_size
    rate = learner.learning_rate or whole_rate * (_LORA_SPEED if learner.lora else 1)
    batches = schedule(examples, learner.epochs, learner.batch_size, recipe.seed)
    student = Student(model, learner, objective)
    losses, resumed_from = run_steps(job, student, batches, rate)
    model = student.finish().to(model.base_model.dtype)

    tenth = max(1, len(losses) // 10)
    summary = job.describe() | {
        **learner.model_dump(include={"epochs", "batch_size", "lora"}),
        "learning_rate": rate,
        "max_tokens": model.config.reward_max_tokens,
        "device": torch.cuda.get_device_name() if model.device.type == "cuda" else "cpu",
        "pairs": len(examples),
        **counts,
        "steps": len(batches),
        "resumed_from": resumed_from,
        "first_loss": float(np.mean(losses[:tenth])),
        "last_loss": float(np.mean(losses[-tenth:])),
    }
    if job.measure:
        summary |= {"fit": _fit(model, sample), "fit_pairs": len(sample), "drift": None, "cka": None}
    if drift_rows:
        distance, cka = measure_drift(last_states(model, drift_rows), before)
        summary |= {"drift": float(distance[0]), "cka": float(np.nan_to_num(cka[0], nan=1))}
    _publish(job, model, encoder, summary)


def _fit(model: Any, sample: list[Example]) -> float:
    scored = rewards(model, [row for example in sample for row in (example.first, example.second)])
    gaps = np.array([scored[example.first] - scored[example.second] for example in sample])
    return float(agreement(gaps, [example.label for example in sample]).mean())


def _publish(job: Job, model: Any, encoder: Encoder, summary: dict[str, Any]) -> None:
    seen = {pair.group for pair in job.recipe.pairs}
    if inherited := job.recipe.base.pins["model"].file("training_prompts.txt"):
        seen |= seen_prompts(inherited.parent)
    transformers.logging.disable_progress_bar()
    with job.workspace.publishing() as draft:
        write_provenance(draft, summary, seen)
        encoder.tokenizer.save_pretrained(draft)
        model.save_pretrained(draft)  # last, because whole weights are what mark a folder as complete
