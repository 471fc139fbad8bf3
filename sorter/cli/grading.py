"""Commands for still photographs."""

import typer

commands = typer.Typer()
