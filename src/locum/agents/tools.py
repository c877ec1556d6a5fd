"""What a model can do in its checkout. The docstrings are what it reads about each tool.

Tools run one at a time, and nothing else runs in the checkout meanwhile, so a path that was checked stays as it was.
"""

import os
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from locum.agents.briefs import fenced
from locum.agents.protocol import EDITORS, Job

_MAX_FILE = 2 << 20
_MAX_REPLY = 24_000
_LINES = 400
_INSTALLED = {".git", ".venv", "node_modules", "__pycache__"}


class Mistake(Exception):
    """A wrong call, which the model is told about."""


class Tools:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._root = job.checkout.tree.resolve()
        self._deadline = time.monotonic() + job.seconds

    @property
    def offered(self) -> list[Callable[..., str]]:
        editing: list[Callable[..., str]] = [self.write_file, self.replace_text, self.run_tests]
        return [self.list_files, self.read_file, self.search, *(editing if self._job.role in EDITORS else [])]

    def list_files(self, folder: str = ".") -> str:
        """List the files in a folder and below it. Installed packages are left out unless you name their folder."""
        return _reply("file names", (str(path.relative_to(self._root)) for path in self._walk(folder)))

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a text file, with line numbers. If it is cut short, read on from a later first_line."""
        lines = enumerate(self._text(self._inside(path)).split("\n"), 1)
        return _reply("a file", (f"{number}\t{line}" for number, line in lines if number >= first_line))

    def search(self, text: str, folder: str = ".") -> str:
        """Find the lines that hold this exact text, in any letter case, in a folder or one file. No patterns."""
        return _reply("matching lines", self._matches(text.casefold(), folder))

    def write_file(self, path: str, content: str) -> str:
        """Create a file, or replace all of it."""
        target = self._inside(path)
        if target.exists() and not target.is_file():
            raise Mistake("that is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.encode())
        return "Written."

    def replace_text(self, path: str, old: str, new: str) -> str:
        """Replace a passage that occurs exactly once in a file. Give it without line numbers."""
        content = self._text(self._inside(path))
        if "\r\n" in content:
            old, new = (text.replace("\r\n", "\n").replace("\n", "\r\n") for text in (old, new))
        if (times := content.count(old)) != 1:
            raise Mistake(f"the passage occurs {times} times, and must occur once")
        return self.write_file(path, content.replace(old, new))

    def run_tests(self) -> str:
        """Run the project's tests on the files as they now are, and see the end of the output."""
        shop, reports = self._job.shop, []
        for part in shop.mandate.parts.values():
            if part.test:
                left = max(1, self._deadline - time.monotonic())
                done = shop.within(part).sandbox.run(self._job.checkout, part.test, services=True, seconds=left)
                reports.append(f"`{part.test}` {done.ending}\n{fenced('its output', done.tail(6000))}")
        return "\n".join(reports)

    def _inside(self, path: str) -> Path:
        target = Path(os.path.normpath(self._root / path))
        if not target.is_relative_to(self._root) or ".git" in target.relative_to(self._root).parts:
            raise Mistake("give a path inside the project, starting at its top")
        if Path(os.path.realpath(target)) != target or target.is_symlink():
            raise Mistake("that path goes through a link, and links are not followed")
        return target

    def _text(self, file: Path) -> str:
        if not file.is_file():
            raise Mistake("there is no such file")
        if file.stat().st_size > _MAX_FILE:
            raise Mistake(f"the file is larger than {_MAX_FILE >> 20} MiB")
        try:
            return file.read_bytes().decode()
        except UnicodeDecodeError:
            raise Mistake("the file is not UTF-8 text") from None

    def _walk(self, folder: str) -> Iterator[Path]:
        top = self._inside(folder)
        if not top.exists():
            raise Mistake("there is no such folder")
        if top.is_file():
            yield top
        for parent, folders, names in os.walk(top):
            folders[:] = sorted(set(folders) - _INSTALLED)
            yield from (path for name in sorted(names) if not (path := Path(parent, name)).is_symlink())

    def _matches(self, text: str, folder: str) -> Iterator[str]:
        for file in self._walk(folder):
            try:
                lines = self._text(file).split("\n")
            except (Mistake, OSError):
                continue
            for number, line in enumerate(lines, 1):
                if text in line.casefold():
                    yield f"{file.relative_to(self._root)}:{number}: {line[:300]}"


def _reply(label: str, lines: Iterator[str]) -> str:
    shown = "\n".join(islice(lines, _LINES))
    more = len(shown) > _MAX_REPLY or next(lines, None) is not None
    return fenced(label, shown[:_MAX_REPLY]) + ("\nCut short: there is more." if more else "")
