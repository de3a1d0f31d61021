"""A file's models mostly list the same ids in the same order. They are held, sorted and matched once."""

from weakref import ref

import polars as pl

from pmdc.data.pool.ids import IDS
from pmdc.data.pool.joining import Matched, match


class SharedIds:
    """Remembers the last frame's ids. In each frame, a score or a label follows them."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._keys = pl.DataFrame()  # all but that number
        self._order: pl.Series | None = None
        self._matched: tuple[ref[pl.DataFrame], ref[pl.DataFrame], Matched] | None = None

    def share(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The same rows, in less memory."""
        if not (keys := frame.drop(frame.columns[len(IDS)])).equals(self._keys):
            self._keys, self._order, self._matched = keys, None, None
        return frame.with_columns(self._keys)

    def sort(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = self.share(frame)
        if self._order is None:
            self._order = frame.select(pl.arg_sort_by(IDS)).to_series()
        return frame[self._order]

    def match(self, frame: pl.DataFrame, prompts: pl.DataFrame, responses: pl.DataFrame) -> Matched:
        if "rollout_id" in frame.columns:  # whose values are averaged
            return match(frame, prompts, responses)
        frame, value = self.share(frame), frame.columns[len(IDS)]
        if not (self._matched and self._matched[0]() is prompts and self._matched[1]() is responses):
            numbered = frame.with_columns(pl.int_range(pl.len(), dtype=pl.UInt32).alias(value))
            self._matched = ref(prompts), ref(responses), match(numbered, prompts, responses)
        found = self._matched[2]
        return Matched(found.rows.with_columns(value=frame[value].gather(found.rows["value"])), found.strays)
