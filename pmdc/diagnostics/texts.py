"""Measurable features of a text."""

import re

from pmdc.scoring.confidence import answer_span

_MARKDOWN = re.compile(r"^ {0,3}#{1,6}[ \t]|^[ \t]*(?:[-*+]|\d+[.)])[ \t]|\*\*[^*\n]+\*\*|^[ \t]*```", re.M)
_FINAL_LINE = re.compile(r"^A: *(\S.*)\s*\Z", re.M)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\d\.)\s+|(?<=[。\uff01\uff1f])|\n")
_WORD = re.compile(r"\w+")


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def content_words(text: str) -> set[str]:
    return {word for word in words(text) if len(word) > 3 or word.isdigit()}


def sentences(text: str) -> list[str]:
    return [sentence for piece in _SENTENCE_END.split(text) if (sentence := piece.strip())]


def markdown_marks(text: str) -> int:
    return len(_MARKDOWN.findall(text))


def split_thinking(response: str) -> tuple[str, str]:
    """Any reasoning up to `</think>`, and what the user is shown."""
    head, tag, shown = response.rpartition("</think>")
    return head + tag, shown


def final_answer(response: str) -> str | None:
    if line := _FINAL_LINE.search(response):
        return line[1].strip()
    span = answer_span(response)
    return response[slice(*span)] if span else None
