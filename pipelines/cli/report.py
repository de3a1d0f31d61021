"""`pmdc report`: writes a run's web page."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.options import ConfigOption, JsonOption, print_json, read_config, say


def command(
    config: ConfigOption = None,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="A run's id, or its start. The latest by default.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The HTML file to write. In the store by default.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a run's report as one self-contained HTML file."""
    from dataclasses import asdict

    from pmdc.core.errors import InputError
    from pmdc.core.files import write_bytes
    from pmdc.results.report.answer import answer_of
    from pmdc.results.report.page import render
    from pmdc.results.report.published import open_published
    from pmdc.store.store import Store

    if output and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the report is a web page. End its name in .html.")
    store = Store(read_config(config).store)
    with open_published(store.database, run) as published:
        run_id = published.run and published.run["run_id"]
        usual = store.report if run is None else store.report_of(str(run_id))
        target = (output or usual).absolute()
        write_bytes(target, render(published).encode())
        answer = answer_of(published)
    if as_json:
        print_json({"run_id": run_id, "path": str(target), "answer": asdict(answer)})
    else:
        say(f"{answer}\n\nReport: {target}")
