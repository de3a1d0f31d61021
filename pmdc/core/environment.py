"""Environment variables that hold for a while. The caller's process gets its own back."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def environment(*kept: str, **values: str) -> Iterator[None]:
    """Sets `values`, then restores those variables and the `kept` ones. Other threads may change the rest."""
    before = {name: os.environ.get(name) for name in (*kept, *values)}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
