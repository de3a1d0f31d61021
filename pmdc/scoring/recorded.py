"""Scores that were computed elsewhere and saved in a file."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar

import polars as pl

from pmdc.core.digests import digest, digest_bytes
from pmdc.core.errors import InputError, ModelError
from pmdc.core.memo import Memo
from pmdc.core.messages import quoted
from pmdc.data.pool.files import FileSource, read_scores
from pmdc.data.pool.ids import IDS
from pmdc.data.pool.joining import adopt_prompt_ids
from pmdc.scoring.base import RewardModel, RewardModelSpec, Scored
from pmdc.store.store import Store

_IMPORTED = pl.Schema({"prompt_id": pl.String, "response_id": pl.String, "score": pl.Float64})


class RecordedSpec(FileSource, RewardModelSpec):
    """One model's rows of a file of scores."""

    scores_texts: ClassVar[bool] = False

    kind: str = "recorded"
    model: str | None = None  # its name in the file

    @cached_property
    def scores(self) -> pl.DataFrame:
        return self.shared_ids.share(read_scores(self, self.model))

    def forget_scores(self) -> None:
        """Frees their memory. They are read again if they are needed."""
        vars(self).pop("scores", None)

    def fingerprint(self, memo: Memo) -> str:
        """Of this model's rows alone, so that another model joining the file changes nothing."""

        def digest_rows() -> str:
            rows = self.scores
            if "rollout_id" in rows.columns and rows.select(IDS).is_duplicated().any():
                rows = rows.with_columns(response_id=pl.coalesce("rollout_id", "response_id"))
            return digest_bytes(self.shared_ids.sort(rows).select(*_IMPORTED).write_csv().encode())

        return memo.remember((self.kind, self.content_digest(memo), self.model), digest_rows)

    def load(self) -> RewardModel:
        raise ModelError(f"Its scores are read from {self.origin}, so it cannot score other texts.")

    def check(self, prompts: pl.DataFrame | None = None) -> None:
        if self.scores.is_empty() or prompts is None or self.scores["prompt_id"][0] in prompts["prompt_id"]:
            return
        ids = self.scores.unique("prompt_id", maintain_order=True)
        if adopt_prompt_ids(ids, prompts).join(prompts, on="prompt_id", how="semi").is_empty():
            raise InputError(
                f"{self.origin}: none of its scores is for a prompt of the pool. Its first prompt id is "
                f"{quoted(ids['prompt_id'][0])}, and the pool's is {quoted(prompts['prompt_id'][0])}. "
                "Give both files the same `prompt_id` values."
            )

    def given_scores(
        self, prompts: pl.DataFrame, responses: pl.DataFrame, store: Store, *, dry: bool
    ) -> Scored:
        found = responses.select(
            *IDS, score=self.shared_ids.match(self.scores, prompts, responses).rows["value"]
        )
        name, problem = Path(self.origin).name, None
        for prompt_id, response_id in found.filter(pl.col("score").is_null()).head(1).select(IDS).rows():
            problem = f"{name} has no score for response '{response_id}' of prompt '{prompt_id}'"
        imports = store.record("imports", digest(self.kind, name, self.model), _IMPORTED, _IMPORTED.names())
        new = imports.lacking(found.drop_nulls("score"))
        if not dry:
            imports.append(new)
        return Scored(found["score"].to_numpy(), new.height, problem=problem)
