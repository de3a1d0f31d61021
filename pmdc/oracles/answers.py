"""Whether a response gives the reference answer."""

import json
import logging
import re
import threading
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

from pmdc.oracles.numbers import NUMBER_WORDS, gives_number, is_plain_number

Match = Literal["auto", "text", "exact", "math"]

# A number with its sign and decimals, a character of a script without spaces, or a word such as C++.
_WORD = re.compile(
    r"(?:(?<!\w)-)?\d+(?:\.\d+)?|[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\d_]+(?:\+\+|#)?"
)
_ARTICLES = {"a", "an", "the"}
_MATHS = re.compile(
    # LaTeX; or figures, with no word and no name such as H2O or 3D.
    r".*\\[a-zA-Z]+.*|\$.+\$|(?=.*\d)(?!.*[a-zA-Z]{2}|\w*[A-Za-z]\w*$)[$€£]?[-+\w\s.,/*^=%()\[\]{}]+",
    re.S | re.A,
)
_ANSWER_LINE = re.compile(r"^(?:####(?= *[-$\d][\d,./]* *$)|A:|\**(?:final )?answer\**:\**)(.+)", re.I | re.M)
_YES_OR_NO = re.compile(r"\b(yes|no)\b[*\"']*(?: *(?:[-.,:;!\u2013\u2014]|$))|^\W*(yes)\b", re.I | re.M)
_CHOICE = re.compile(
    r"(?i:answer|option|choice)(?: is)?\W{0,4}([A-J])\b|\\boxed\{([A-J])\}|^\W*([A-J])(?:[.):*]|\s*$)"
)
_MATHS_SECONDS = 5


def is_correct(response: str, reference: str, match: Match = "auto", question: str = "") -> bool:
    response = response.rpartition("</think>")[2]
    return any(_matches(response, answer, match, question) for answer in _accepted(reference))


def _accepted(reference: str) -> list[str]:
    """A JSON list of strings offers alternatives, and a GSM8K solution ends with its answer."""
    with suppress(ValueError):
        listed = json.loads(reference)
        if isinstance(listed, list) and listed and all(isinstance(answer, str) for answer in listed):
            return listed
    return [reference.rpartition("####")[2].strip()]


def _matches(response: str, answer: str, match: Match, question: str) -> bool:
    if match in ("auto", "math") and is_plain_number(answer) and "\\boxed" not in response:
        return gives_number(response, answer, question)
    if match == "math" or (match == "auto" and _MATHS.fullmatch(answer)):
        return _same_maths(response, answer)
    if match == "auto" and answer.casefold() in ("yes", "no"):  # "no idea" does not say no
        said_first = _YES_OR_NO.search(response)
        return said_first is not None and (said_first[1] or said_first[2]).casefold() == answer.casefold()
    if match == "auto" and re.fullmatch("[A-J]", answer) and (choices := _CHOICE.findall(response)):
        return "".join(choices[-1]) == answer
    if len(answer) == 1 and answer.isupper() and answer.isascii() and match == "auto":
        return bool(re.search(rf"\b{answer}\b(?! [a-z])", response))  # "A dog" does not choose A
    said, wanted = _words(response), _words(answer)
    if not wanted:
        return response.strip() == answer if match == "exact" else answer in response
    if not _ARTICLES.issuperset(wanted):
        said, wanted = ([word for word in words if word not in _ARTICLES] for words in (said, wanted))
    return said == wanted if match == "exact" else f" {' '.join(wanted)} " in f" {' '.join(said)} "


def _words(text: str) -> list[str]:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)", "", plain)
    return [str(NUMBER_WORDS.get(word, word)) for word in _WORD.findall(unicodedata.normalize("NFC", plain))]


def _same_maths(response: str, answer: str) -> bool:
    from math_verify import verify

    if "\\boxed" not in response and (lines := _ANSWER_LINE.findall(response)) and _parse(lines[-1]):
        response = lines[-1]
    is_delimited = "\\boxed" in answer or answer.count("$") > 1
    wanted = _parse(answer if is_delimited else f"${answer.lstrip('$€£')}$") or _parse(answer)
    return bool(verify(wanted, _parse(response), timeout_seconds=_timeout()))


@lru_cache(maxsize=4096)
def _parse(text: str) -> list[Any]:
    from math_verify import parse

    logging.getLogger("math_verify").setLevel(logging.ERROR)
    parsed: list[Any] = parse(text, parsing_timeout=_timeout())
    return parsed


def _timeout() -> Any:
    """math-verify times out by a signal, which only the main thread may set."""
    return _MATHS_SECONDS if threading.current_thread() is threading.main_thread() else None
