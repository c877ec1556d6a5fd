"""The command line. Commands import their work only when they run, so that starting stays quick."""

import sys
from importlib import import_module

import typer

# Each command is the function of its name in the module given, listed in the order of --help.
_COMMANDS = {
    "init": "init",
    "keys": "init",
    "scan": "scan",
    "check": "check",
    "prove": "prove",
    "canary": "canary",
    "history": "history",
}


def build_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(
        help="Stands in for a project's maintainers, under a mandate that they wrote.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for name, module in _COMMANDS.items():
        if only not in _COMMANDS or name == only:
            commands = import_module(f"locum.cli.{module}")
            app.command(name)(getattr(commands, name, None) or getattr(commands, f"{name}_"))
    return app


def main() -> None:
    words = sys.argv[1:]
    # As with git, -C and --json may come before the command.
    leading = 0
    while leading < len(words) and words[leading] in ("-C", "--json"):
        leading += 2 if words[leading] == "-C" else 1
    words = words[leading : leading + 1] + words[:leading] + words[leading + 1 :]
    build_app(words[0] if words else None)(words, prog_name="locum")
