"""The command line. Commands import their work only when they run, so that starting stays quick."""

import argparse
import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import cast

from locum import __version__
from locum.cli.options import add
from locum.system import custody

# Each command is the function of its name in the module given, listed in the order of --help.
_COMMANDS = {
    "demo": "trying",
    "try": "trying",
    "init": "init",
    "doctor": "doctor",
    "run": "rounds",
    "status": "rounds",
    "explain": "explain",
    "debrief": "logbook",
    "logbook": "logbook",
    "verify": "verify",
    "approve": "people",
    "retry": "people",
    "report": "people",
    "hold": "people",
    "resume": "people",
    "leave": "earning",
    "deploy": "production",
    "drill": "production",
    "scan": "scan",
    "check": "trying",
    "prove": "prove",
    "canary": "canary",
    "history": "earning",
    "replay": "earning",
    "autopsy": "autopsy",
    "evidence": "attesting",
    "cra": "cra",
    "mcp": "mcp",
    "flows": "flows",
    "fleet": "fleet",
    "keys": "init",
    "approvals": "init",
}


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    about = "Stands in for a project's maintainers, under a mandate that they wrote."
    parser = argparse.ArgumentParser("locum", description=about, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"locum {__version__}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        if only not in _COMMANDS or name == only:
            commands = import_module(f"locum.cli.{module}")
            command = getattr(commands, name, None) or getattr(commands, f"{name}_")
            add(choices, name, command)
    return parser


def main() -> None:
    custody.take()
    # Ledgers and locks are many small objects that all stay alive, so looking for cycles among them is wasted.
    gc.set_threshold(200_000)
    # A name that the terminal cannot show is no reason to fail.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    words = sys.argv[1:]
    # As with git, -C and --json may come before the command.
    leading = 0
    while leading < len(words) and words[leading] in ("-C", "--json"):
        leading += 2 if words[leading] == "-C" else 1
    end = leading + (2 if words[leading : leading + 1] == ["fleet"] else 1)
    words = words[leading:end] + words[:leading] + words[end:]
    given = vars(build_parser(words[0] if words else None).parse_args(words or ["--help"]))
    try:
        given.pop("_command")(**given)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as in `locum scan | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
