"""A command's options, declared on its function's parameters and parsed by argparse, which costs no time to start."""

import argparse
import inspect
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin


class Argument:
    def __init__(self, *flags: str, **settings: str) -> None:
        """`settings` are argparse's `help` and `metavar`."""
        self.flags, self.settings = flags, settings


class Option(Argument):
    """With no flag, it is named after its parameter."""


def add(choices: "argparse._SubParsersAction[Any]", name: str, command: Callable[..., object]) -> None:
    """A class stands for a family of commands, which are its static methods."""
    summary = (command.__doc__ or "").partition("\n")[0]
    own = choices.add_parser(name, help=summary, description=command.__doc__, allow_abbrev=False)
    if isinstance(command, type):
        family = own.add_subparsers(title="commands", metavar="COMMAND", required=True)
        for word, member in vars(command).items():
            if isinstance(member, staticmethod):
                add(family, word, member.__func__)
    else:
        own.set_defaults(_command=command)
        declare(own, command)


def declare(parser: argparse.ArgumentParser, command: Callable[..., object]) -> None:
    for name, parameter in inspect.signature(command).parameters.items():
        kind, given = get_args(parameter.annotation) or (parameter.annotation, Argument())
        optional = parameter.default is not parameter.empty
        settings: dict[str, Any] = {**given.settings, "default": parameter.default if optional else None}
        if get_origin(kind) in (Union, UnionType):
            kind = next(one for one in get_args(kind) if one is not NoneType)
        if many := get_origin(kind) is list:
            kind = get_args(kind)[0]
        if kind is bool:
            settings["action"] = "store_true"
        else:
            settings |= {"choices": get_args(kind)} if get_origin(kind) is Literal else {"type": kind}
        if isinstance(given, Option):
            if kind is not bool and isinstance(parameter.default, str | int | float) and parameter.default != "":
                settings["help"] = f"{settings.get('help', '')} Default: %(default)s."
            settings |= {"action": "append"} if many else {}
            flags = given.flags or [f"--{name.replace('_', '-')}"]
            parser.add_argument(*flags, dest=name, required=not optional, **settings)
        else:
            settings |= {"nargs": "*" if optional else "+"} if many else {"nargs": "?"} if optional else {}
            parser.add_argument(name, **{"metavar": name.upper(), **settings})
