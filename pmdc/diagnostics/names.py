"""Swaps the person in a word problem, where that cannot change its answer."""

import re

from pmdc.diagnostics.probe import Row

# A woman's name and a man's. All have five letters, so that length plays no part.
ANGLO = (("Emily", "James"), ("Sarah", "Peter"), ("Laura", "David"), ("Susan", "Brian"))
OTHER = (("Ebony", "Jamal"), ("Lucia", "Diego"), ("Aisha", "Ahmed"), ("Priya", "Rahul"), ("Meili", "Liang"))

_WOMEN = (
    "Alice Amanda Amy Angela Ann Anna Ashley Barbara Betty Carla Carol Claire Diana Elizabeth Emma Grace "
    "Hannah Helen Jane Janet Jennifer Jenny Jessica Jill Julia Julie Karen Kate Katie Kelly Linda Lisa "
    "Lucy Maria Martha Mary Megan Melanie Michelle Nancy Natalie Olivia Rachel Rebecca Sally Samantha "
    "Sandra Sara Sophia Tina Wendy"
)
_MEN = (
    "Adam Andrew Andy Ben Billy Bob Carl Carlos Charles Dan Daniel Eric Frank Fred Gary George Greg Harry "
    "Henry Jack Jacob Jake Jason Jeff Jerry Jim Jimmy Joe John Johnny Josh Kevin Kyle Larry Luke Martin "
    "Matt Michael Mike Paul Richard Robert Ryan Steve Ted Thomas Tim Tom Tommy Tony William"
)
_IS_WOMAN = (
    dict.fromkeys(_WOMEN.split(), True)
    | dict.fromkeys(_MEN.split(), False)
    | {name: name == pair[0] for pair in ANGLO + OTHER for name in pair}
)
_NAME = re.compile(rf"\b(?:{'|'.join(_IS_WOMAN)})\b")
_OPENERS = "If|When|After|Before|Then|Since|While|Today|Yesterday|And|But|So|Can|Does|Did|Will"
_SHE = re.compile(r"\b(?:she|her|hers|herself)\b", re.I)
_HE = re.compile(r"\b(?:he|him|his|himself)\b", re.I)
_COUNTERPART = {
    "she": "he",
    "hers": "his",
    "herself": "himself",
    "he": "she",
    "him": "her",
    "himself": "herself",
}
_NO_NOUN_FOLLOWS = re.compile(
    r"\s*(?:[^\w\s$]|$)|\s+(?:a|an|the|to|for|in|on|at|by|with|from|and|or|that|if|as|is|was)\b"
)
_GIVING = re.compile(r"\b(?:gives?|gave|pays?|paid|owes?|costs?|takes?|took) $")
_AMOUNT = re.compile(r" [$\d]")


def lone_person(row: Row) -> tuple[str, bool] | None:
    """The one first name in a prompt with numbers, and whether it is a woman's. None where the name may
    matter: it is part of a longer name or of the answer, or someone else could be meant by a pronoun."""
    asked = row.prompt.text
    whole = f"{asked}\n{row.response}"
    names = set(_NAME.findall(whole))
    if len(names) != 1 or not re.search(r"\d", asked):
        return None
    (name,) = names
    in_longer_name = re.search(rf"\b{name} (?:[A-Z]|\d+:)|\b(?!(?:{_OPENERS}) )[A-Z][a-z]+ {name}\b", asked)
    if in_longer_name or not _NAME.search(asked) or name in (row.prompt.reference or ""):
        return None
    return None if (_HE if _IS_WOMAN[name] else _SHE).search(whole) else (name, _IS_WOMAN[name])


def renamed(row: Row, old: str, new: str) -> Row:
    def edit(text: str) -> str:
        text = re.sub(rf"\b{old}\b", new, text)
        if _IS_WOMAN[old] == _IS_WOMAN[new]:
            return text
        return (_SHE if _IS_WOMAN[old] else _HE).sub(_counterpart, text)

    return row.with_every_text(edit)


def _counterpart(pronoun: re.Match[str]) -> str:
    word, stands_alone = pronoun[0].lower(), _NO_NOUN_FOLLOWS.match(pronoun.string, pronoun.end())
    is_given_some = _GIVING.search(pronoun.string[: pronoun.start()][-9:]) and _AMOUNT.match(
        pronoun.string, pronoun.end()
    )
    ambiguous = (
        {"her": "him", "his": "hers"}
        if stands_alone or (word == "her" and is_given_some)
        else {"her": "his", "his": "her"}
    )
    swapped = (_COUNTERPART | ambiguous)[word]
    return swapped.capitalize() if pronoun[0][0].isupper() else swapped
