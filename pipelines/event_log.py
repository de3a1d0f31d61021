"""Keeps Dagster's SQLite event log open for the length of a run.

Dagster makes an engine and a connection for every statement, and closing each one checkpoints the database.
That costs about 10 ms an event, and a tournament logs hundreds.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import dagster as dg
import sqlalchemy

_BUSY_SECONDS = 30


@contextmanager
def event_log_kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    """Leaves any other kind of storage as it is."""
    storage: Any = instance.event_log_storage
    connect_once = getattr(storage, "_connect", None)
    if not (connect_once and hasattr(storage, "conn_string_for_shard")):
        yield
        return
    with ExitStack() as stack:

        @cache
        def engine_of(shard: str) -> sqlalchemy.Engine:
            with connect_once(shard):  # which creates its tables
                url = storage.conn_string_for_shard(shard)
            engine = sqlalchemy.create_engine(url, connect_args={"timeout": _BUSY_SECONDS})
            # With a write-ahead log, this loses no commit to a kill and damages nothing in a power cut.
            sqlalchemy.event.listen(
                engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = NORMAL")
            )
            stack.callback(engine.dispose)
            return engine

        for name, method in {
            "_connect": lambda shard: engine_of(shard).begin(),
            "has_table": cache(storage.has_table),
        }.items():
            setattr(storage, name, method)
            stack.callback(delattr, storage, name)
        yield
