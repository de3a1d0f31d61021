"""Every model's scores for every response, as the arrays that selection and estimation work on."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pmdc.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Panel:
    """A pair is two positions in `responses`, the lower first. Positions are in the order of ids."""

    models: tuple[str, ...]
    scores: Floats  # raw, (models, responses); NaN where a model could not score a response
    noise: Floats  # for each model, the raw gap up to which it has no preference
    prompts: pl.DataFrame  # frames.PROMPTS: exactly the prompts that have responses
    responses: pl.DataFrame  # frames.RESPONSES

    @cached_property
    def text_hashes(self) -> NDArray[np.uint64]:
        """Of each response's `text_key`. Stored draws rely on them."""
        digests = b"".join(
            b"".join(
                [hashlib.blake2b(key.encode(), digest_size=8).digest() for key in part["text_key"].to_list()]
            )
            for part in self.responses.iter_slices()
        )
        return np.frombuffer(digests, dtype="<u8")

    def know_hashes(self, text_hashes: NDArray[np.uint64]) -> None:
        """As an earlier run worked them out for these responses."""
        vars(self)["text_hashes"] = text_hashes

    @cached_property
    def offsets(self) -> Ints:
        """Prompt `p` owns the responses from `offsets[p]` up to `offsets[p + 1]`."""
        counts = self.responses["prompt_id"].rle().struct.field("len").to_numpy()
        return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])

    def prompt_of(self, positions: Ints) -> Ints:
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def gaps(self, first: Ints, second: Ints) -> Floats:
        """Raw score differences, (models, pairs); zero where a model has no preference."""
        gaps = self.scores[:, first] - self.scores[:, second]
        return np.where(np.abs(gaps) > self.noise[:, None], gaps, 0.0)

    def without(self, prompt_keys: Collection[str]) -> "Panel":
        if not prompt_keys:
            return self
        kept = ~self.prompts["prompt_key"].is_in(list(prompt_keys)).to_numpy()
        rows = np.repeat(kept, np.diff(self.offsets))
        prompts, responses = self.prompts.filter(kept), self.responses.filter(rows)
        return replace(self, scores=self.scores[:, rows], prompts=prompts, responses=responses)

    def find_pairs(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Those rows of a published table of pairs whose texts are still here, with first and second."""
        pairs = pairs.join(self.prompts, on=["prompt_id", "prompt_key"], how="semi")
        for position, side in (("first", "a"), ("second", "b")):
            names = {"response_id": f"response_{side}", "response": f"text_{side}"}
            responses = self.responses.select("prompt_id", *names).rename(names).with_row_index(position)
            pairs = pairs.join(responses, on=["prompt_id", *names.values()])
        return pairs.with_columns(pl.col("first", "second").cast(pl.Int64))

    def pair_ids(self, first: Ints, second: Ints) -> pl.DataFrame:
        ids = self.responses["response_id"]
        return pl.DataFrame(
            {
                "prompt_id": self.responses["prompt_id"].gather(first),
                "response_a": ids.gather(first),
                "response_b": ids.gather(second),
            }
        )
