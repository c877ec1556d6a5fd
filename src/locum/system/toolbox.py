"""Programs that Locum or a project needs: a suitable one on the PATH, else conda-forge's, installed without root."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from locum.rules.errors import BadInput, Outage
from locum.system import folders, progress

# Python 3.11 fills this table without a lock, and threads that look for uv or ruff at once would find it half empty.
sysconfig.get_config_vars()


class _Pin(NamedTuple):
    spec: str
    oldest: tuple[int, ...]
    asks_version: str = "--version"


UNSOLVABLE = 3

_NODE = _Pin("nodejs=22", (20,))
_PINS = {
    "bwrap": _Pin("bubblewrap=0.11.1", (0, 11)),
    "traefik": _Pin("traefik=3.7.1", (3, 7), "version"),
    "tofu": _Pin("opentofu=1.11.5", (1, 8), "version"),
    "go": _Pin("go-nocgo=1.26.3", (1, 22), "version"),
    "node": _NODE,
    "npm": _NODE._replace(oldest=(10,)),
}
# A name and a version. A channel, address or path would fetch from somewhere else.
_SPEC = re.compile(r"\w[\w.-]*( ?[=<>!~ ][\w.*=<>!~,|+ ]+)?", re.ASCII)


def program(name: str) -> Path:
    """One of bwrap, traefik, tofu, go, node, npm and uv."""
    if name == "uv":
        from uv import find_uv_bin

        return on_path(name) or Path(find_uv_bin())
    pin = _PINS[name]
    found = on_path(name)
    return found if found and _version(found, pin.asks_version) >= pin.oldest else install([pin.spec]) / "bin" / name


def on_path(name: str) -> Path | None:
    """A version manager's shim does not count: it works only beside the user's home."""
    found = shutil.which(name, path=os.pathsep.join(str(entry) for entry in search_path() if entry.name != "shims"))
    return Path(found) if found else None


def search_path() -> list[Path]:
    return [entry for entry in map(Path, os.get_exec_path()) if entry.is_absolute()]


@cache
def _version(path: Path, question: str) -> tuple[int, ...]:
    try:
        answer = subprocess.run([path, question], capture_output=True, timeout=30, check=False, cwd=path.anchor).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ()
    number = re.search(rb"\d+(\.\d+)+", answer)
    return tuple(map(int, number[0].split(b"."))) if number else ()


def install(specs: Sequence[str]) -> Path:
    """The prefix that holds these conda-forge packages, such as "go=1.22". Its programs are in `bin`."""
    for spec in specs:
        if not _SPEC.fullmatch(spec):
            raise BadInput(f"{spec!r} is not a tool", 'Give a conda-forge package and its version, like "go=1.22".')
    wanted = sorted(set(specs))
    prefix = folders.cache("tools") / hashlib.sha256("\n".join(wanted).encode()).hexdigest()[:12]
    if not prefix.exists():
        from filelock import FileLock

        with FileLock(prefix.with_suffix(".lock")):
            if not prefix.exists():
                # The prefix appears in one rename, so one that exists is complete.
                draft = prefix.with_suffix(".draft")
                shutil.rmtree(draft, ignore_errors=True)
                with progress.step(f"Installing {', '.join(wanted)}"):
                    _fetch(wanted, draft, prefix)
                # conda's Python would have gcc use a linker that cannot see the machine's libraries.
                for linker in ("compiler_compat/ld", "share/python_compiler_compat/ld"):
                    (draft / linker).unlink(missing_ok=True)
                draft.rename(prefix)
    return prefix


def _fetch(specs: list[str], draft: Path, prefix: Path) -> None:
    command = [sys.executable, "-P", "-m", "locum.system.conda", str(draft), str(prefix), *specs]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    names = ", ".join(specs)
    if done.returncode == UNSOLVABLE:
        raise BadInput(f"conda-forge cannot supply {names} for this machine", done.stderr.strip())
    if done.returncode:
        raise Outage(f"{names} could not be installed from conda-forge", done.stderr.strip())
