"""Keeps secrets out of the errors of other programs that pmdc passes on."""

import os
import re

_SECRET_NAME = re.compile("KEY|TOKEN(?!IZ)|SECRET|PASSW|CREDENTIAL|HEADERS|WEBHOOK", re.IGNORECASE)
_SHORTEST_SECRET = 8  # shorter values are switches, such as "1" and "false"
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s]+(?=@)")


def redact(text: str) -> str:
    """Hides passwords in URLs, and the values of environment variables that are named like secrets."""
    values = [value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, "***")
    return _URL_PASSWORD.sub("***", text)
