"""The weaker sandbox, for a throwaway container in which bubblewrap cannot start.

sandlock can close files and ports but not move them. So what a command expects under /locum is really put there, and
one command runs at a time.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import psutil

from locum.rules.errors import Outage
from locum.system.checkout import HOME, OUT, TREE
from locum.system.sandbox.walls import SCRATCH, Walls

SUPERVISOR = Path(__file__).with_name("supervisor.py")

_ROOT = Path("/locum")
# It is also the sign that the folder is Locum's to empty.
_LOCK = _ROOT / ".locum-sandbox"
_READABLE = ("/proc", "/sys/devices/system/cpu", "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf")
_WRITABLE = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm")  # noqa: S108


def build(walls: Walls, stack: ExitStack) -> dict[str, object]:
    """Fills /locum until the stack closes, and gives the arguments of sandlock's `Sandbox`."""
    if not find_spec("sandlock"):
        raise Outage("sandlock is not installed", "Install Locum with its `sandlock` extra.")
    try:
        _ROOT.mkdir(exist_ok=True)
        if (names := {path.name for path in _ROOT.iterdir()}) and _LOCK.name not in names:
            raise Outage(f"sandlock needs {_ROOT}, which holds files that are not Locum's")
        fcntl.flock(stack.enter_context(_LOCK.open("w")), fcntl.LOCK_EX)
        _empty()
        stack.callback(_empty)
        readable, writable = _furnish(walls, stack)
    except OSError as error:
        hint = f"It needs {_ROOT} to be writable, and on the same file system as Locum's cache."
        raise Outage(f"sandlock's folder could not be made ready: {error}", hint) from error

    listening = {
        one.laddr[1] for one in psutil.net_connections("tcp") if one.status == psutil.CONN_LISTEN and one.laddr
    }
    loopback = ("127.0.0.0/8", "[::1]")
    return {
        "fs_readable": [str(path) for path in (*readable, *map(Path, _READABLE)) if os.access(path, os.F_OK)],
        "fs_writable": [str(path) for path in (*writable, *map(Path, _WRITABLE)) if os.access(path, os.F_OK)],
        "net_allow": [f"tcp://{network}:*" for network in loopback],
        "net_deny": [f"tcp://{network}:{port}" for network in loopback for port in listening - walls.open_ports],
        "net_allow_bind": ["*"],
        "clean_env": True,
        # The machine's /etc is closed but not gone, and git and uv stop at settings that they cannot read.
        "env": {"TMPDIR": SCRATCH, "XDG_CONFIG_DIRS": f"{_ROOT}/etc", "GIT_CONFIG_NOSYSTEM": "1", **walls.env},
        "cwd": str(_ROOT),
    }


def _furnish(walls: Walls, stack: ExitStack) -> tuple[list[Path], list[Path]]:
    readable, writable = [], [Path(SCRATCH)]
    Path(SCRATCH).mkdir()
    for name, content in ({"/etc/uv/uv.toml": b""} | walls.files).items():
        place = _place(Path(name) if Path(name).is_relative_to(_ROOT) else _ROOT / name.lstrip("/"))
        place.write_bytes(content)
        readable.append(place)
    for name, target in walls.links.items():
        if Path(name).is_relative_to(_ROOT):
            _place(Path(name)).symlink_to(target)

    masks = [Path(inside) for inside, _ in walls.masks()]
    for inside, (can_write, source) in walls.binds.items():
        place, real = Path(inside), source
        if str(place) in (TREE, HOME, OUT):
            # Test names and built environments hold these paths with their links resolved.
            real = source.rename(place)
            stack.callback(place.rename, source)
            source.symlink_to(place)
            stack.callback(source.unlink)
        elif place.is_relative_to(_ROOT) and not any(map(place.is_relative_to, (TREE, HOME, OUT))):
            _place(place).symlink_to(source)
        elif place.resolve() != source:
            raise Outage(f"sandlock cannot show anything else at {place}")
        hidden = [real / mask.relative_to(place) for mask in masks if mask.is_relative_to(place)]
        (writable if can_write else readable).extend(_around(real, hidden))
    return readable, writable


def _around(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """Landlock opens a folder with all that is in it, so one that holds something hidden is opened piece by piece."""
    if not any(one.is_relative_to(path) for one in hidden):
        yield path
    elif path not in hidden:
        for child in path.iterdir():
            if not child.is_symlink():
                yield from _around(child, hidden)


def _place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _empty() -> None:
    for path in set(_ROOT.iterdir()) - {_LOCK}:
        path.unlink() if path.is_symlink() or path.is_file() else shutil.rmtree(path)
