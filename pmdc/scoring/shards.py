"""The rows that a model is to score, their keys in the store, and their division into shards."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import cache

import polars as pl

from pmdc.core.digests import digest
from pmdc.data.prompts import Prompt
from pmdc.data.tool_use import turns_of, uses_tools
from pmdc.scoring.rivals import Contest

_SAMPLE_PROMPTS = 8
_SAMPLE_ROWS = 32


@dataclass(frozen=True)
class Batch:
    """One shard's rows, as a worker gets them."""

    keys: list[str]
    prompts: list[Prompt]
    responses: list[str]


@dataclass(frozen=True)
class Batches(Sequence[Batch]):
    """Makes each batch when it is asked for, since many models' shards wait at once."""

    parts: list[pl.DataFrame]
    make: Callable[[pl.DataFrame], Batch]

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, number: int) -> Batch:  # type: ignore[override]
        return self.make(self.parts[number])


@dataclass(frozen=True)
class Rows:
    """Responses to score, each with its key in the store."""

    frame: pl.DataFrame  # key, prompt (a number) and response
    prompt_at: Callable[[int], Prompt]

    def __len__(self) -> int:
        return self.frame.height

    @property
    def keys(self) -> pl.Series:
        return self.frame["key"]

    def without(self, stored: pl.DataFrame) -> "Rows":
        """Each key that `stored` lacks, once."""
        missing = self.frame.join(stored, on="key", how="anti", maintain_order="left")
        return Rows(missing.unique("key", keep="first", maintain_order=True), self.prompt_at)

    def batches(self, size: int) -> "Batches":
        """A prompt's responses stay together, to share its forward pass. The longest come first."""
        prompts = (
            self.frame.group_by("prompt", maintain_order=True)
            .agg(rows=pl.len(), longest=pl.col("response").str.len_bytes().max())
            .sort("longest", descending=True, maintain_order=True)
            .select("prompt", shard=(pl.col("rows").cum_sum() - pl.col("rows")) // size)
        )
        rows = prompts.join(self.frame, on="prompt", maintain_order="left_right")
        return Batches(rows.partition_by("shard"), self._batch)

    def sample(self) -> Batch:
        """The responses to a few prompts from all over the pool."""
        prompts = self.frame["prompt"].unique(maintain_order=True)
        chosen = prompts.gather_every(max(len(prompts) // _SAMPLE_PROMPTS, 1)).head(_SAMPLE_PROMPTS)
        return self._batch(self.frame.filter(pl.col("prompt").is_in(chosen.implode())).head(_SAMPLE_ROWS))

    def _batch(self, rows: pl.DataFrame) -> Batch:
        prompts = [self.prompt_at(number) for number in rows["prompt"]]
        return Batch(rows["key"].to_list(), prompts, rows["response"].to_list())


def rows_of_pool(prompts: pl.DataFrame, responses: pl.DataFrame, reads_reference: bool) -> Rows:
    prompt_at = cache(lambda number: Prompt.from_row(prompts.row(number, named=True)))
    numbers = prompts.select("prompt_id").with_row_index("prompt")
    frame = responses.join(numbers, on="prompt_id", maintain_order="left")
    return _keyed(Rows(frame.select("prompt", "response", key="text_key"), prompt_at), reads_reference)


def with_rivals(rows: Rows) -> Rows:
    """Each prompt brings all its responses, and a change in them changes its rows' keys."""
    texts = dict(rows.frame.group_by("prompt").agg("response").iter_rows())
    contests = {number: Contest.of(rows.prompt_at(number), each) for number, each in texts.items()}
    rivals = {number: digest(contest.responses) for number, contest in contests.items()}
    keys = [digest(key, rivals[number]) for key, number in rows.frame.select("key", "prompt").iter_rows()]
    return Rows(rows.frame.with_columns(key=pl.Series(keys, dtype=pl.String)), contests.__getitem__)


def rows_of_texts(prompts: Sequence[Prompt], responses: Sequence[str], reads_reference: bool) -> Rows:
    first_with: dict[tuple[object, ...], int] = {}
    rows = []
    for number, (prompt, response) in enumerate(zip(prompts, responses, strict=True)):
        prompt_key = digest(prompt.messages)
        first = first_with.setdefault((prompt_key, prompt.reference, prompt.criteria), number)
        rows.append((first, response, digest(prompt_key, response)))
    frame = pl.DataFrame(rows, {"prompt": pl.UInt32, "response": pl.String, "key": pl.String}, orient="row")
    return _keyed(Rows(frame, prompts.__getitem__), reads_reference)


def _keyed(rows: Rows, reads_reference: bool) -> Rows:
    rows = _with_calls_marked(rows)
    if not reads_reference:
        return rows
    prompts = map(rows.prompt_at, rows.frame["prompt"])
    keys = [
        digest(key, prompt.reference, [astuple(criterion) for criterion in prompt.criteria])
        for key, prompt in zip(rows.keys, prompts, strict=True)
    ]
    return Rows(rows.frame.with_columns(key=pl.Series(keys, dtype=pl.String)), rows.prompt_at)


def _with_calls_marked(rows: Rows) -> Rows:
    """Older stores hold scores of a call's JSON as plain text, which must not pass for the call's."""
    keys, responses = rows.keys, rows.frame["response"]
    calls = [at for at in responses.str.starts_with('[{"').arg_true() if uses_tools(turns_of(responses[at]))]
    if calls:
        keys = keys.clone().scatter(calls, [digest(keys[at], "calls") for at in calls])
    return Rows(rows.frame.with_columns(key=keys), rows.prompt_at)
