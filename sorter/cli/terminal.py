"""What all commands share: results on stdout; logs, progress and errors on stderr; exit codes."""

import functools
import io
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec

import typer

from sorter.errors import SorterError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_Arguments = ParamSpec("_Arguments")


def command_line(purpose: str) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help=purpose)(_set_up_logs)
    return app


def reporting_errors(command: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    @functools.wraps(command)
    def reporting(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except SorterError as error:
            print(f"Error: {error}", file=sys.stderr)
            raise typer.Exit(error.exit_code) from error
        except OSError as error:
            print(f"Error: {error.filename or 'a file'}: {error.strerror or error}.", file=sys.stderr)
            raise typer.Exit(1) from error

    return reporting


def results() -> "Console":
    from rich.console import Console

    # No markup or emoji codes: names and labels are the user's text. A pipe has no width to wrap to.
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)


def print_link(links: list[str]) -> None:
    """With a QR code, if it is one for a phone."""
    print(f"The page is at {' or '.join(links)}", flush=True)
    if "token=" in links[0]:
        import segno

        segno.make(links[0]).terminal(compact=True, border=2)
        print("Anyone with this link can move the servos.", flush=True)


def progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )


def _set_up_logs() -> None:
    import structlog

    if isinstance(sys.stdout, io.TextIOWrapper):  # a name with accents must not end a run in an ASCII locale
        sys.stdout.reconfigure(errors="backslashreplace")
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), sort_keys=False),
        ],
        # Looked up for each line, because a progress bar swaps the stream.
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
