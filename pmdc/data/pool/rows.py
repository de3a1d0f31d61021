"""The prompt and the responses in each row of a file, read alike for pools, rollouts, labels and scores."""

import re
from collections.abc import Callable
from functools import cache, cached_property, partial
from itertools import chain
from string import ascii_uppercase
from types import NoneType
from typing import Any

import polars as pl

from pmdc.core.errors import InputError
from pmdc.data.pool import conversations
from pmdc.data.pool.columns import Columns, Result
from pmdc.data.pool.exchanges import Comparison, Exchange, comparison, exchange
from pmdc.data.pool.options import Options, option_columns, options_in
from pmdc.data.pool.replies import lists_replies, reply_in
from pmdc.data.pool.roles import ANSWERS, SIDES
from pmdc.data.pool.tool_calls import tools_in
from pmdc.data.prompts import Message
from pmdc.data.tables.cells import spelled_out
from pmdc.data.tables.table import Column, heading_key


class Rows(Columns):
    """A file's rows, as prompts and responses."""

    def _if_understood(self, role: str, parse: Callable[[Any], Result]) -> list[Result] | None:
        """For a role whose usual names often mean something else."""
        column = self.find(role)
        if column is None:
            return None
        try:
            parsed = self.each(parse, column.peek())
        except InputError as error:
            if role in self.mapping:
                raise
            if not lists_replies(next(filter(None, column.peek()), None)):
                fault = str(error).removeprefix(f"{self.table.origin}, ").removesuffix(".")
                self.table.note(f"left '{column.heading}' out of the prompts, because of {fault}")
            return None
        self.table.used.add(column.position)
        return parsed

    @cached_property
    def options(self) -> list[Options] | None:
        """Those of each multiple-choice question."""
        if "options" in self.mapping or self.find("options"):
            return self._if_understood("options", options_in)
        # Without an answer such as B, columns A, B and C could be three models' scores.
        columns = option_columns(self.table)
        answers = self.find("reference") or self.table.column(*ANSWERS) if columns else None
        if not answers or not all(
            re.fullmatch("[A-Ja-j, ]+|[0-9]", str(cell or 0)) for cell in answers.peek()
        ):
            return None
        given = zip(*(column.texts() for column in columns), strict=True)
        return [{at: text.strip() for at, text in zip(ascii_uppercase, row) if text} for row in given]  # noqa: B905

    @cached_property
    def sides(self) -> tuple[Column, Column] | None:
        """The two response columns of a preference file."""
        if self.mapping.get("response") or self.mapping.get("responses"):
            return None
        found = chain(
            (
                (self.find(one), self.find(other))
                for one, other in (("response_a", "response_b"), ("chosen", "rejected"))
            ),
            (
                map(self.table.column, (inside + one, inside + other))
                for inside in ("", "data.")
                for one, other in SIDES
            ),
        )
        return next(((first, second) for first, second in found if first and second), None)

    @property
    def compares(self) -> bool:
        """Whether each row stands for its two `sides`, and not for one response with an id."""
        return bool(self.sides and not self.find("response_id"))

    @cached_property
    def pairs(self) -> list[Comparison]:
        """Each row's responses on either side, after the turns that their cells share, if any."""
        sides = [self.values(side) for side in self.sides or (None, None)]
        if not self.table.typed:
            sides = list(map(self._as_lists, sides))
        split = partial(comparison, blank=None if self.table.typed else "")
        return self.each(split, self.values(self._prompt_column), *sides)

    def _as_lists(self, cells: list[Any]) -> list[Any]:
        """In a spreadsheet one list among texts is a response, but a column of lists holds several a row."""
        lists = [spelled_out(cell) for cell in cells]
        given = [cell for cell in lists if cell is not None]
        if not given or not all(isinstance(cell, list) and set(map(type, cell)) <= {str} for cell in given):
            return cells
        self.table.notice("read each list of texts in its pairs as several responses")
        return lists

    def replies(self, column: Column) -> list[tuple[list[Message], str | None]]:
        """For a column of one response a row: each response, after any turns that its cell holds too."""
        replies = self.each(reply_in, self.values(column), self._prompt_cells)
        if self._prompt_column and any(context for context, _ in replies) and self.stated_prompts:
            both = enumerate(zip(replies, self.exchanges, strict=True))
            longer = [
                row for row, ((context, _), asked) in both if _questions(context) > _questions(asked.messages)
            ]
            self.table.notice_rows(
                longer,
                "left out the turns between the prompt and the last reply, which `columns: {prompt: null}` "
                "would keep, in {}",
            )
        return replies

    @cached_property
    def _contexts(self) -> list[list[Message]] | None:
        """The turns that come with the responses."""
        if self.sides:
            return [pair.context for pair in self.pairs]
        response = self.find("response")
        if self._prompt_column or self.find("messages") or not response:
            return None
        if self.table.typed and not response.is_nested:
            return None
        is_chat = any(conversations.is_conversation(spelled_out(cell)) for cell in response.peek())
        return [context for context, _ in self.replies(response)] if is_chat else None

    @property
    def has_prompts(self) -> bool:
        return bool(
            self._prompt_column or self._unless_replaced("messages", "prompt") or any(self._contexts or ())
        )

    @cached_property
    def exchanges(self) -> list[Exchange]:
        """Each row's prompt, and the reply that closed its conversation. Rows that are alike share one."""
        nothing = self.values(None)
        has_responses = bool(self.sides or self.find("response") or self.find("responses"))
        by_trainer = self.is_from_trainer or self._has_input_and_output
        read = partial(exchange, by_trainer=by_trainer, whole_run=not has_responses)
        read_texts = cache(read)
        return self.each(
            lambda *cells: (read_texts if set(map(type, cells)) <= {str, NoneType} else read)(*cells),
            self._contexts or nothing,
            self.lists(self._unless_replaced("messages", "prompt")),
            self._prompt_cells,
            self.values(self.find("system")),
            self._if_understood("tools", tools_in) or nothing,
            self.options or nothing,
        )

    def forget_exchanges(self) -> None:
        """They take a kilobyte a row, and are read again if they are needed."""
        for name in ("exchanges", "_prompt_cells"):
            vars(self).pop(name, None)

    @cached_property
    def stated_prompts(self) -> list[Exchange] | None:
        """`exchanges`, for a file whose prompts have ids, and whose columns may then mean something else."""
        prompt = self._prompt_column
        is_response = prompt and heading_key(prompt.heading) == "text" and "prompt" not in self.mapping
        if not self.has_prompts or (is_response and self.find("prompt_id") and not self.find("messages")):
            return None
        try:
            return self.exchanges
        except InputError as error:
            if self.names("prompt_id").has_nulls():
                raise
            self.table.notice(f"its prompts were not compared with the pool's. {error}".removesuffix("."))
            return None

    @property
    def has_turns(self) -> bool:
        """Whether rows list the user's turns alone. Later ones answer replies that are not in the file."""
        return self._prompt_column is not None and heading_key(self._prompt_column.heading) == "turns"

    @cached_property
    def _prompt_cells(self) -> list[Any]:
        column = self._prompt_column
        if self.has_turns:
            return [first_turn(cell) for cell in self.lists(column)]
        name = heading_key(column.heading) if column else None
        cells = self.values(column)
        extra = self.find("input") if name == "instruction" or "input" in self.mapping else None
        if extra is None:
            return cells
        return [_with_input(cell, text) for cell, text in zip(cells, extra.texts(), strict=True)]

    def prompt_ids(self) -> pl.Series:
        """As given, else derived; null where a row has neither an id nor a prompt."""
        given = self.names("prompt_id")
        if not given.has_nulls():
            return given
        if not self.has_prompts:
            if self.find("prompt_id") is None:
                raise self.lacks("prompt_id", ". A 'prompt' column with the text serves too")
            return given
        return given.fill_null(pl.Series([each.id for each in self.exchanges], dtype=pl.String))


def _questions(messages: list[Message]) -> int:
    return sum(turn["role"] == "user" for turn in messages)


def first_turn(cell: Any) -> Any:
    return cell[0] if cell and isinstance(cell, list) and not conversations.is_conversation(cell) else cell


def _with_input(instruction: Any, text: str | None) -> Any:
    has_input = text is not None and text.strip() not in ("", "<noinput>")
    return f"{instruction}\n\n{text}" if has_input and isinstance(instruction, str) else instruction
