"""The pairs that people can label, which are all that any run has put to an oracle, and their labels."""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from pmdc.core.digests import digest, seed_from
from pmdc.core.errors import PmdcError
from pmdc.core.files import read_json, write_json
from pmdc.data.pairs import Pair
from pmdc.llm.replies import PAID
from pmdc.oracles.votes import UNNAMED, Answer, Choice, Label, NoVote, combine, person_key, votes_by_pair
from pmdc.store.record import Record
from pmdc.store.store import Store

Queue = Literal["oracle", "gold"]

_OTHER_SIDE: dict[Choice, Choice] = {"a": "b", "b": "a"}


@dataclass(frozen=True, slots=True)
class BlindPair:
    """A pair as a person sees it: no ids, sources, scores or verdicts, and its sides in random order."""

    key: str
    prompt: str
    reference: str | None
    text_a: str
    text_b: str
    messages: str | None = None  # as JSON; older stores have only `prompt`

    @property
    def id(self) -> str:
        return f"pair-{self.key[:16]}"  # the word keeps a spreadsheet from reading 12e45 as a number

    @property
    def shown(self) -> tuple[str, str]:
        return (self.text_b, self.text_a) if self._is_swapped else (self.text_a, self.text_b)

    def label(self, choice: Choice, note: str = "", labeller: str = UNNAMED) -> Label:
        """`choice` is by the places in `shown`."""
        outcome = other_side(choice) if self._is_swapped else choice
        return Label(self.key, self.prompt, self.text_a, self.text_b, outcome, note, labeller)

    @property
    def _is_swapped(self) -> bool:
        # No run's seed is in it, so a sheet exported long ago still reads the right way round.
        return seed_from("side", self.key) % 2 == 1


def other_side(choice: Choice) -> Choice:
    return _OTHER_SIDE.get(choice, choice)


def blind(key: str, pair: Pair) -> BlindPair:
    """Of a pair whose texts are in sorted order."""
    prompt = pair.prompt
    return BlindPair(
        key, prompt.text, prompt.reference, pair.text_a, pair.text_b, json.dumps(prompt.messages)
    )


def save_queue(
    store: Store, pairs: Mapping[str, Pair], waiting: Sequence[str], *, name: Queue = "oracle"
) -> None:
    """`pairs` are this run's so far, by `texts_key`, in the order asked. `waiting` have no usable verdict."""
    record = _pairs(store)
    rows = [astuple(blind(key, pair)) for key, pair in pairs.items()]
    record.append_new(pl.DataFrame(rows, schema=record.schema, orient="row"))
    write_json(_listing(store, name), {"pairs": list(pairs), "waiting": list(waiting)})


def queued_pairs(store: Store, keys: Collection[str] | None = None) -> dict[str, BlindPair]:
    rows = (
        _pairs(store).read() if keys is None else _pairs(store).find(pl.Series(list(keys), dtype=pl.String))
    )
    return {row[0]: BlindPair(*row) for row in rows.iter_rows()}


def queue_order(
    store: Store, seed: int, labelled: Collection[str], *, decided_too: bool, human_oracle: bool
) -> list[str]:
    """The latest run's pairs that are for people, `labelled` ones included, in the order to offer them.

    Gold's come first, as drawn, and then the oracle's, shuffled: so wherever people stop, what they have
    labelled is a random sample. While gold's wait, the oracle's are left out unless it is a `human_oracle`.
    With `decided_too`, every other pair follows.
    """
    drawn, asked = read_json(_listing(store, "gold")), read_json(_listing(store, "oracle"))
    if drawn is None and asked is None:
        raise PmdcError(f"No run has chosen any pairs in {store.folder} yet. Start one with `pmdc run`.")
    drawn, asked = (listing or {"pairs": [], "waiting": []} for listing in (drawn, asked))
    shuffled = sorted(asked["pairs"], key=lambda key: digest(seed, key))
    order: list[str] = []
    for keys, waiting in ((drawn["pairs"], set(drawn["waiting"])), (shuffled, set(asked["waiting"]))):
        order += [key for key in keys if key in waiting or key in labelled]
        if waiting and not (human_oracle or decided_too):
            break
    return list(dict.fromkeys([*order, *drawn["pairs"], *shuffled] if decided_too else order))


def unlabelled_pairs(
    store: Store,
    seed: int,
    *,
    decided_too: bool,
    human_oracle: bool = False,
    votes: int = 1,
    labeller: str = "",
) -> list[BlindPair]:
    """Those that have fewer than `votes` labels and none by `labeller`, in the queue's order."""
    labels, person = read_votes(store), person_key(labeller)
    settled = {
        key for key, given in labels.items() if len(given) >= votes or any(v.person == person for v in given)
    }
    keys = queue_order(store, seed, labels, decided_too=decided_too, human_oracle=human_oracle)
    pairs = queued_pairs(store, set(keys) - settled)
    return [pairs[key] for key in keys if key in pairs]


def read_answers(store: Store) -> dict[tuple[str, str], Answer]:
    """Each person's latest answer on each pair, by the pair's key and the person's. Earlier ones are kept."""
    rows = _labels(store).read().sort("labelled_at", maintain_order=True).drop("labelled_at")
    answers: dict[tuple[str, str], Answer] = {}
    for row in rows.with_columns(pl.col("labeller").fill_null(UNNAMED)).iter_rows(named=True):
        is_vote = row["outcome"] not in ("skip", "undo")
        answer = Label(**row) if is_vote else NoVote(row["key"], row["outcome"], row["labeller"])
        answers[answer.key, answer.person] = answer
    return {whose: answer for whose, answer in answers.items() if answer.outcome != "undo"}


def read_votes(store: Store) -> dict[str, list[Label]]:
    """The votes on each pair that has any."""
    return votes_by_pair(read_answers(store).values())


def read_labels(store: Store) -> dict[str, Label]:
    """The label that its votes give each pair."""
    return {key: combine(votes) for key, votes in read_votes(store).items()}


def skipped_keys(store: Store) -> set[str]:
    """The pairs that someone passed over and no one has labelled."""
    answers = read_answers(store).values()
    return {answer.key for answer in answers} - set(votes_by_pair(answers))


def save_labels(store: Store, answers: Sequence[Answer]) -> None:
    record, now = _labels(store), time.time_ns()
    record.append(pl.DataFrame([asdict(answer) | {"labelled_at": now} for answer in answers], record.schema))


def label_files(store: Store) -> int:
    """Grows by one with each `save_labels`, so it tells cheaply whether someone else has saved."""
    return sum(1 for _ in _labels(store).folder.glob("*.parquet"))


def _listing(store: Store, queue: Queue) -> Path:
    return _pairs(store).folder / ("gold.json" if queue == "gold" else "latest.json")


def _pairs(store: Store) -> Record:
    columns = ("key", "prompt", "reference", "text_a", "text_b", "messages")
    schema = pl.Schema(dict.fromkeys(columns, pl.String))
    return store.record(PAID, "desk", schema, ["key"])  # the name that existing stores hold


def _labels(store: Store) -> Record:
    # Only ever added to, and ordered by time, so that labelling need not wait for a run's lock.
    texts = dict.fromkeys(("key", "prompt", "text_a", "text_b", "outcome", "note", "labeller"), pl.String)
    schema = pl.Schema({**texts, "labelled_at": pl.Int64})
    return store.record(PAID, "people", schema, ["key", "labeller", "labelled_at"])
