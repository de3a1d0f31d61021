"""The number that a response gives as its answer.

math-verify takes the last expression and works it out, so a response that trails off by repeating "6 + 9"
would count as 15, and "100°C (212°F)" as 212.
"""

import re
from dataclasses import dataclass
from fractions import Fraction

NUMBER_WORDS = {
    word: value
    for value, word in enumerate(
        re.split(
            " ",
            "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
            "fifteen sixteen seventeen eighteen nineteen twenty",
        )
    )
}
_SCALES: dict[str, Fraction | int] = {
    "%": Fraction(1, 100),
    "percent": Fraction(1, 100),
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
}
_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,99})(?:\.\d{1,99})?|\.\d{1,99}"
_NUMBER = re.compile(
    rf"(?P<equals>=[\s*]*)?(?:(?<![\w)])(?P<minus>-))?[$€£]?(?<![\w.])"
    rf"(?:(?P<digits>{_DIGITS})(?:/(?P<over>[1-9]\d{{0,99}}))?|(?P<word>{'|'.join(NUMBER_WORDS)})\b)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)}))?",
    re.I | re.A,
)
_PLAIN = re.compile(rf"-?[$€£]?(?:{_DIGITS})%?\.?", re.A)
_LIST_NUMBER = re.compile(r"^[ \t*#]*(?:\d+[.)](?= +\S)|step \d+)", re.I | re.M)
_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_DAY = r"\b[0-3]?\d(?:st|nd|rd|th)?"
_DAY_OF_MONTH = re.compile(rf"(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?=,? \d{{4}})")
_ANNOUNCED = re.compile(
    r"(?:^#### (?=[-$\d][\d,./]* *$)|^A:|\banswer(?: is\b|\**:)[\s*:]*)(.*?)(?:\. |$)", re.I | re.M
)


@dataclass(frozen=True, slots=True)
class _Number:
    value: Fraction
    scale: Fraction | int
    is_result: bool  # it follows an equals sign
    is_word: bool

    def equals(self, other: "_Number") -> bool:
        """Either may leave a scale unsaid, as when a question asks for a percentage."""
        alike = (self.value, other.value), (self.value * self.scale, other.value * other.scale)
        return any(round(mine, 6) == round(theirs, 6) for mine, theirs in alike)


def is_plain_number(answer: str) -> bool:
    return bool(_PLAIN.fullmatch(answer))


def gives_number(response: str, answer: str, question: str) -> bool:
    wanted = _numbers(answer)[0]
    if wanted.value > 31:  # "8 May 1945" gives a year
        response = _DAY_OF_MONTH.sub("", response)
    said = _announced(response) or _implied(response, question)
    return said is not None and said.equals(wanted)


def _announced(response: str) -> _Number | None:
    for text in reversed(_ANNOUNCED.findall(response)):
        if numbers := _numbers(text):
            return ([number for number in numbers if number.is_result] or numbers[:1])[-1]
    return None


def _implied(response: str, question: str) -> _Number | None:
    """A calculation ends with its answer, and a fact starts with it. The question's numbers are no news."""
    given = {number.value for number in _numbers(question)}
    numbers = _numbers(_LIST_NUMBER.sub("", response))
    new = [number for number in numbers if number.is_result or number.value not in given]
    if len(given) > 1 or any(number.is_result for number in numbers):
        choices = ([number for number in new if not number.is_word] or new)[::-1]
    else:
        choices = [number for number in new if not (number.is_word and number.value == 1)] or new
    return next(iter(choices or numbers[::-1]), None)


def _numbers(text: str) -> list[_Number]:
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text.replace("\u2212", "-"))
    text = text.replace("{,}", ",").replace("\\$", "$").replace("\\%", "%")
    return [_number(found) for found in _NUMBER.finditer(text)]


def _number(found: re.Match[str]) -> _Number:
    word = found["word"]
    value = Fraction(NUMBER_WORDS[word.lower()] if word else found["digits"].replace(",", ""))
    value /= int(found["over"] or 1) * (-1 if found["minus"] else 1)
    return _Number(value, _SCALES.get((found["scale"] or "").lower(), 1), bool(found["equals"]), bool(word))
