"""Rollouts that users already have."""

from functools import cached_property

import polars as pl

from pmdc.core.digests import digest
from pmdc.core.errors import InputError
from pmdc.core.memo import Memo
from pmdc.core.messages import counted, quoted
from pmdc.data.pool.files import FileSource, read_responses
from pmdc.data.pool.joining import adopt_prompt_ids, to_prompts
from pmdc.data.pool.mismatches import compare_prompts
from pmdc.generation.base import Generated, SourceSpec, StoredCandidates
from pmdc.llm.services import Services
from pmdc.store.record import Record

_SEEN = pl.Schema({"prompt_id": pl.String, "response_id": pl.String, "text_hash": pl.UInt64})


class FileSpec(FileSource, SourceSpec):
    """Responses from the user's files."""

    kind: str = "file"

    def fingerprint(self, memo: Memo) -> str:
        return digest(self.kind, self.content_digest(memo))

    def check(self, prompts: pl.DataFrame) -> None:
        responses = adopt_prompt_ids(self.responses, prompts)
        strangers = responses.join(prompts, on="prompt_id", how="anti", maintain_order="left")
        if strangers.height == responses.height > 0 and prompts.height:
            raise InputError(
                f"{self.origin}: none of its responses is to a prompt of the pool. Its first prompt id is "
                f"{quoted(responses['prompt_id'][0])}, and the pool's is {quoted(prompts['prompt_id'][0])}. "
                "Give both files the same `prompt_id` values, or the same prompt texts and no ids."
            )
        compare_prompts(self, prompts)
        if strangers.height:
            self.parts()[0].table.note(
                f"left out {counted(strangers.height, 'response')} to prompts that the pool lacks, "
                f"such as {quoted(strangers['prompt_id'][0])}",
                self.origin,
            )

    def generate(self, name: str, prompts: pl.DataFrame, services: Services) -> Generated:
        candidates = self.responses_to(prompts)
        return Generated(candidates, _imports(services).append_new(_marks(candidates)))

    def stored(self, name: str, prompts: pl.DataFrame, services: Services) -> StoredCandidates:
        candidates = self.responses_to(prompts)
        return StoredCandidates(candidates, _imports(services).lacking(_marks(candidates)).height)

    @cached_property
    def responses(self) -> pl.DataFrame:
        return read_responses(self)

    @property
    def is_read(self) -> bool:
        return "responses" in vars(self)

    def responses_to(self, prompts: pl.DataFrame) -> pl.DataFrame:
        responses = adopt_prompt_ids(self.responses, prompts)
        return to_prompts(responses, prompts).drop("alias", strict=False)


def _imports(services: Services) -> Record:
    """Only counts what is new, so a hash that changes with polars's version does no harm."""
    return services.store.record("imports", "responses", _SEEN, _SEEN.names())


def _marks(candidates: pl.DataFrame) -> pl.DataFrame:
    marks = candidates.select(
        "prompt_id",
        response_id=pl.coalesce(pl.col("^rollout_id$"), "response_id"),
        text_hash=pl.col("response").hash(),
    )
    return marks if marks.hash_rows().n_unique() == marks.height else marks.unique()  # which copies them all
