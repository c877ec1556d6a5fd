"""How every command takes its common options, shows progress, prints and exits."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NoReturn, TypeVar

from locum.cli.options import Option
from locum.rules.errors import LocumError, Refusal
from locum.rules.text import inert
from locum.system import progress

T = TypeVar("T")

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Directory = Annotated[Path, Option("-C", metavar="DIR", help="Work on the repository in DIR.")]
HERE = Path()
Reason = Annotated[str, Option(metavar="TEXT", help="Why; it goes in the ledger.")]

_TONES = {"good": 32, "bad": 31, "warn": 33, "strong": 1, "faint": 2}


def say(text: str = "", tone: str = "", *, err: bool = False) -> None:
    """`tone` is good, bad, warn, strong or faint. Colour is dropped when the output is piped."""
    stream, text = sys.stderr if err else sys.stdout, inert(text)
    coloured = tone and stream.isatty() and not os.environ.get("NO_COLOR")
    # One write, so that two threads' lines do not run together.
    print(f"\x1b[{_TONES[tone]}m{text}\x1b[0m\n" if coloured else f"{text}\n", end="", file=stream, flush=True)


def table(rows: Sequence[Sequence[str]], tones: Sequence[str] = (), indent: str = "  ") -> None:
    """Aligned columns, one row a line, so that grep works on them."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    for index, row in enumerate(rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say(indent + line.rstrip(), tones[index] if tones else "")


def perform(
    work: Callable[[], T], show: Callable[[T], None], as_json: bool, status: Callable[[T], int] = lambda _: 0
) -> NoReturn:
    """Does the work of one command, prints its result or its error, and exits."""
    try:
        with progress.watched_by(_Progress().step):
            result = work()
    except LocumError as error:
        _fail(error, as_json)
    except OSError as error:
        from locum.system.folders import advice

        _fail(LocumError(str(error), advice(str(error))), as_json)
    if as_json:
        _print_json(result)
    else:
        show(result)
    raise SystemExit(status(result))


def _fail(error: LocumError, as_json: bool) -> NoReturn:
    clause = error.clause if isinstance(error, Refusal) else None
    if as_json:
        _print_json({"ok": False, "error": error.message, "hint": error.hint, "clause": clause})
    say(f"locum: {error.message}", "bad", err=True)
    if error.hint:
        say(error.hint, err=True)
    raise SystemExit(1 if clause else 2)


def _print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


@dataclass
class _Progress:
    """On a terminal, one live line for the steps under way. Piped, a line as each one starts."""

    running: list[str] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)
    stop: Callable[[], None] = lambda: None

    @contextmanager
    def step(self, what: str) -> Iterator[None]:
        what = inert(what)
        if not sys.stderr.isatty():
            say(f"... {what}", err=True)
            yield
            return
        with self.lock:
            self.running.append(what)
            if len(self.running) == 1:
                self._start()
        try:
            yield
        finally:
            with self.lock:
                self.running.remove(what)
                if not self.running:
                    self.stop()

    def _start(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        began, spinner = time.monotonic(), Spinner("dots")

        def draw() -> Spinner:
            spinner.text = Text(f"{'; '.join(self.running)} ({time.monotonic() - began:.0f} s)")
            return spinner

        live = Live(get_renderable=draw, console=Console(stderr=True), transient=True, refresh_per_second=10)
        live.start()
        self.stop = live.stop
