"""transformers' continuous batching: a row that ends makes room for the next, and prefixes share a cache."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from pmdc.llm.engine.attention import BY_ROW, attention_kernel
from pmdc.llm.engine.requests import Limits, Request
from pmdc.llm.engine.sampling import SeededSampler

# Listed, because a short self-check cannot show that an architecture's long rows would be right too.
CONTINUOUS = frozenset(
    {"llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gemma", "gemma3_text"}
    | {"gpt2", "olmo2", "phi3", "granite"}
)
FASTER_ON = ("cuda",)  # a CPU attends row by row, which takes a fifth longer than padded batches
_PAGE = 32  # tokens; prompts share whole pages
_STEP_TOKENS = {"cpu": 2_048, "cuda": 8_192}
_SPARE = 0.15  # of the cache: with less free, no new prompt starts

# It would print a traceback for each error, also for one that is retried. They are all raised here.
logging.getLogger("ContinuousBatchingLogger").addFilter(lambda record: record.levelno < logging.ERROR)


def supports(model: Any) -> bool:
    config = model.config
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    return (
        config.model_type in CONTINUOUS
        and rope != "longrope"  # it changes every row's rotation once the longest passes a threshold
        and not getattr(config, "attn_logit_softcapping", None)
        and len({parameter.device for parameter in model.parameters()}) == 1
        and (model.device.type == "cpu" or model.dtype != torch.float32)  # as FlashAttention requires
    )


class ContinuousBatching:
    """Runs requests on a paged cache, with one prefill for all the samples of a prompt."""

    name = "continuous batching"

    def __init__(self, model: Any, ends: frozenset[int], top_p: float) -> None:
        self._model, self._ends, self._top_p = model, ends, top_p

    def write(self, requests: Sequence[Request], limits: Limits) -> Iterator[tuple[Request, list[int]]]:
        greedy = transformers.GenerationConfig(do_sample=False, eos_token_id=sorted(self._ends) or -1)
        with attention_kernel(self._model, BY_ROW), torch.inference_mode():
            manager = self._model.init_continuous_batching(greedy, self._settings(requests, limits))
            by_id = _submit(manager, requests)
            _draw_with(manager, by_id, SeededSampler(self._model.name_or_path, requests, self._top_p))
            manager.warmup()  # builds the cache on this thread, where a lack of memory raises
            manager.start()
            try:
                manager.stop()  # once all is written
            finally:
                if manager.is_running():
                    manager.stop(hard_stop=True)
        failure = manager.background_thread_status.fatal_error
        while result := manager.get_result(timeout=0):
            if result.error is None:
                yield by_id.pop(result.request_id), result.generated_tokens
            failure = failure or (result.error and RuntimeError(result.error))
        if by_id:
            raise failure or RuntimeError("continuous batching ended before its requests")

    def _settings(self, requests: Sequence[Request], limits: Limits) -> Any:
        pages = sorted((math.ceil(request.size / _PAGE) for request in requests), reverse=True)
        wanted = math.ceil(sum(pages[: limits.rows]) / (1 - _SPARE))
        step = min(_STEP_TOKENS[self._model.device.type], limits.tokens)
        return transformers.ContinuousBatchingConfig(
            page_size=_PAGE,
            num_blocks=max(min(wanted, limits.tokens // _PAGE), pages[0]) + 1,
            max_requests_per_batch=limits.rows,
            max_batch_tokens=max(step, _PAGE),
            max_blocks_per_request=0,  # block tables need the flash-attn package
            safety_margin=_SPARE,
            # Each step's random numbers come from the host, which a captured graph would leave out.
            use_cuda_graph=False,
            use_async_batching=False,
            seed=0,
        )


def _submit(manager: Any, requests: Sequence[Request]) -> dict[str, Request]:
    """Returns the requests by the ids that their results will have."""
    samples: dict[tuple[tuple[int, ...], int], list[Request]] = defaultdict(list)
    for request in requests:
        samples[request.prompt, request.room].append(request)
    by_id: dict[str, Request] = {}
    for (prompt, room), (first, *others) in samples.items():
        manager.num_return_sequences = 1 + len(others)
        parent = manager.add_request(list(prompt), max_new_tokens=room)
        by_id |= {parent: first} | {f"{parent}__child#{n}": other for n, other in enumerate(others)}
    return by_id


def _draw_with(manager: Any, by_id: dict[str, Request], sampler: SeededSampler) -> None:
    """transformers draws all rows from one generator, so a sample would depend on its neighbours."""
    from transformers.generation.continuous_batching.cb_logits_processors import (
        ContinuousBatchingLogitsProcessor,
    )

    class Draw(ContinuousBatchingLogitsProcessor):  # type: ignore[misc]
        def fill_defaults(self, arguments: Tensor) -> None:
            arguments.zero_()

        def prepare_tensor_args(self, rows: list[Any]) -> Tensor:
            self.requests = [by_id[row.state.request_id] for row in rows]
            return torch.zeros(0, dtype=torch.int32)

        def __call__(self, logits: Tensor, arguments: Tensor) -> Tensor:
            if self.requests:  # the further lines are of prompts that are still being read
                sampler.draw(self.requests, logits[: len(self.requests)])
            return logits

    processors = manager.logit_processor
    processors.logits_processor.append(Draw())
    processors.tensors_required, processors.do_processing = processors.tensors_required + 1, True
