"""Runs rows through a loaded model by the fastest pass that agrees with the model's own."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pmdc.core.errors import ModelError
from pmdc.llm.engine.attention import attention_kernel
from pmdc.llm.hardware import is_out_of_memory
from pmdc.scoring.engine import devices
from pmdc.scoring.engine.heads import Head, is_builtin
from pmdc.scoring.engine.passes import Pass, Passes
from pmdc.scoring.engine.precision import InFloat32
from pmdc.scoring.engine.rows import TokenRow

Values = NDArray[np.float64]  # (wanted positions, outputs)


@dataclass(frozen=True)
class Failure:
    """Why a row has no values."""

    reason: str
    out_of_memory: bool = False


class Engine:
    """One loaded model, with the forward pass chosen for it and its batch size in tokens."""

    def __init__(
        self, model: Any, head: Head, probes: Sequence[TokenRow], batch_tokens: int | None = None
    ) -> None:
        """`probes` are a few short rows of unequal length, some with a prefix in common."""
        self.model = model.eval()
        self.batch_tokens = batch_tokens or devices.default_batch_tokens(model.device)
        self.rejected: dict[str, str] = {}
        self._passes = Passes(model, head)
        self.probe_values = self.reference(probes)
        tolerance = self._tolerance(probes)
        faster = (option for option in self._passes.faster() if self._agrees(option, probes, tolerance))
        self.chosen = next(faster, self._passes.one_row)

    def run(self, rows: Sequence[TokenRow]) -> list[Values | Failure]:
        """Equal rows get equal values, and a row that fails does not fail its batch."""
        return self.start(rows)()

    @torch.inference_mode()
    def start(self, rows: Sequence[TokenRow]) -> Callable[[], list[Values | Failure]]:
        """Queues the work on the device. Calling the result waits for it, and gives what `run` gives."""
        results: dict[TokenRow, Values | Failure] = {}
        launched = []
        waiting = self.chosen.batches(list(dict.fromkeys(rows)), self.batch_tokens)[::-1]
        while waiting:
            batch = waiting.pop()
            outcome = self._attempt(batch)
            if not isinstance(outcome, Failure):
                launched.append((batch, outcome))
                continue
            if outcome.out_of_memory:
                torch.cuda.empty_cache()
            if len(batch) == 1:
                results[batch[0]] = outcome
                continue
            if outcome.out_of_memory:
                # Remembered, so that later batches do not each find the limit again.
                self.batch_tokens = max(1, min(self.batch_tokens, self.chosen.tokens_in(batch)) // 2)
                rest = [row for later in waiting for row in later]
                waiting = self.chosen.batches(rest, self.batch_tokens)[::-1]
            waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]

        def finish() -> list[Values | Failure]:
            for batch, values in launched:
                for row, found in zip(batch, _by_row(values, batch), strict=True):
                    # Attention multiplies masked tokens by zero, which carries one row's NaN to others.
                    rerun = len(batch) > 1 and not np.isfinite(found).all()
                    results[row] = self.run([row])[0] if rerun else found
            return [results[row] for row in rows]

        return finish

    @torch.inference_mode()
    def reference(self, rows: Sequence[TokenRow]) -> list[Values]:
        """The model's own forward pass, a row at a time, with the plainest attention it has."""
        with attention_kernel(self.model, "eager") if is_builtin(self.model) else nullcontext():
            return [_by_row(self._passes.one_row.run([row]), [row])[0] for row in rows]

    def unrounded(self, rows: Sequence[TokenRow]) -> list[Values]:
        """`reference` in float32. In half precision it may round exactly as a faster pass does."""
        if self.model.dtype != torch.float32:
            # A kernel for half precision alone, or too little memory, leaves the plain reference.
            with suppress(Exception), InFloat32():
                return self.reference(rows)
        return self.reference(rows)

    def _attempt(self, batch: Sequence[TokenRow]) -> torch.Tensor | Failure:
        """Returning the failure frees the tensors that its traceback holds."""
        try:
            return self.chosen.run(batch)
        except ModelError:
            raise
        except Exception as error:
            if is_out_of_memory(error):
                return Failure(f"out of memory on a row of {len(batch[0].ids)} tokens", out_of_memory=True)
            if isinstance(error, torch.AcceleratorError):
                raise  # the device is unusable now, and the fault is not known to be this row's
            return Failure(f"the model raised {type(error).__name__}: {error}")

    def _tolerance(self, probes: Sequence[TokenRow]) -> float:
        own = np.concatenate(self.probe_values)
        spread, size = own.std(axis=0).max(), np.abs(own).max()
        if self.model.dtype == torch.float32:
            return float(1e-3 * spread + 1e-5 * size)
        # A right pass may be as far from the true values as the model's own, and on their other side.
        rounding = np.abs(own - np.concatenate(self.unrounded(probes))).max()
        return float(3 * rounding + 0.1 * spread + 0.02 * size)

    @torch.inference_mode()
    def _agrees(self, option: Pass, probes: Sequence[TokenRow], tolerance: float) -> bool:
        expected = np.concatenate(self.probe_values)
        try:
            drift = np.abs(option.run(probes).cpu().numpy() - expected).max()
        except Exception as error:
            if is_out_of_memory(error):
                raise  # or a crowded device would quietly get the slowest pass for the whole run
            self.rejected[option.name] = f"{type(error).__name__}: {error}"
            return False
        if drift <= tolerance:
            return True
        self.rejected[option.name] = f"differs from the model's own forward pass by {drift:.3g}"
        return False


def _by_row(values: torch.Tensor, rows: Sequence[TokenRow]) -> list[Values]:
    bounds = np.cumsum([len(row.read) for row in rows])
    return np.split(values.cpu().numpy().astype(np.float64), bounds[:-1])
