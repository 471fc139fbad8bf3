"""Commands for lots and their records."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.options import UsualConfigOption, existing_config
from sorter.cli.terminal import reporting_errors, results
from sorter.errors import InputError

if TYPE_CHECKING:
    from sorter.lots.reporting import Report

commands = typer.Typer()


@commands.command()
@reporting_errors
def lot(
    name: Annotated[str | None, typer.Argument(help="Start this lot, or go back to it.")] = None,
    config: UsualConfigOption = None,
) -> None:
    """Start a lot, or show the current one. A running machine takes it up within a second."""
    from sorter.config.loading import load_config
    from sorter.home import Home

    home = Home(load_config(existing_config(config)).path)
    state = home.state() if name is None else home.change(lot=name)
    print(f"The lot is '{state.lot}'." + " Test the flaps on the page." * (state.flaps_tested_for != state.lot))


@commands.command()
@reporting_errors
def report(
    lot: Annotated[str | None, typer.Option(help="Only this lot. Default: all.")] = None,
    since: Annotated[str | None, typer.Option(help="Local time, as 2027-03-01 or '2027-03-01 14:30'.")] = None,
    config: UsualConfigOption = None,
    records: Annotated[Path | None, typer.Option(help="Read this database, in place of a config's.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write a CSV file; - for standard output.")] = None,
    json: Annotated[Path | None, typer.Option(help="Write a JSON file, likewise.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write one printable page, likewise.")] = None,
) -> None:
    """What was sorted: counts, weights, reasons, rates, sizes, downtime and the bin audit."""
    from sorter.config.loading import load_config
    from sorter.files import check_outputs
    from sorter.home import Home
    from sorter.lots import formats, reporting
    from sorter.lots.database import FILE_NAME

    if records is None:
        file = load_config(config := existing_config(config))
        records = (file.config.records.folder or Home(config).folder) / FILE_NAME
    wanted = [
        (path, render)
        for path, render in ((csv, formats.as_csv), (json, formats.as_json), (html, formats.as_html))
        if path
    ]
    check_outputs([path for path, _ in wanted if path != Path("-")], [records, config])
    figures = reporting.report(records, lot, _wall_s(since) if since else None)
    for path, render in wanted:
        content = render(figures).encode("utf-8-sig" if render is formats.as_csv else "utf-8")  # Excel needs the mark
        sys.stdout.buffer.write(content) if path == Path("-") else path.write_bytes(content)
    if not wanted:
        _print(figures)


def _wall_s(text: str) -> float:
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError) as error:
        raise InputError(f"--since {text}: write the year first, as 2027-03-01 or '2027-03-01 14:30'.") from error


def _print(figures: "Report") -> None:
    from rich import box
    from rich.table import Column, Table

    from sorter.lots.formats import shown
    from sorter.lots.reporting import CAVEAT

    console = results()
    console.print(*(f"{name}: {shown(value)}" for name, value in figures.facts.items()), f"\n{CAVEAT}", sep="\n")
    for section in figures.sections:
        if section.rows or section.note:
            console.print(f"\n{section.title}")
        if section.rows:
            pairs = zip(section.columns, section.rows[0], strict=True)
            columns = [
                Column(name, justify="left" if isinstance(cell, str) else "right", overflow="fold")
                for name, cell in pairs
            ]
            table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
            for row in section.rows:
                table.add_row(*map(shown, row))
            console.print(table)
        if section.note:
            console.print(section.note)
