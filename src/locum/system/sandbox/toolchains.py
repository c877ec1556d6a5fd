"""Finds the user's compilers and interpreters, and the least that must be shown for each to work."""

import os
import re
import sys
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from locum.system import toolbox

BIN = "/locum/bin"
PYTHON = Path(sys.base_prefix, "bin", f"python3.{sys.version_info.minor}").resolve()

_SYSTEM = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
# What a folder must hold to be that program's own installation, and not just the parent of some `bin`.
_MARKS = {
    "python3": "lib/python3*/os.py",
    "node": "include/node",
    "go": "pkg/tool",
    "rustc": "lib/rustlib",
    "java": "release",
    "mvn": "boot",
    "gradle": "lib/plugins",
    "ruby": "lib/ruby",
}
_OTHERS = ("npm", "npx", "corepack", "yarn", "pnpm", "bun", "deno", "poetry", "pipenv", "govulncheck")


@dataclass
class Toolchains:
    """`prefixes` are shown where they are. `files` and `links` appear by name in BIN."""

    path: list[str] = field(default_factory=list)
    prefixes: list[Path] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)
    links: dict[str, Path] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return name in self.files or name in self.links or any(_runs(Path(entry, name)) for entry in self.path)

    def add_prefix(self, prefix: Path) -> None:
        if _is_installation(prefix):
            self.prefixes.append(prefix)
            self.path.append(str(prefix / "bin"))

    def add_program(self, program: Path) -> None:
        real = program.resolve()
        package = next((folder for folder in real.parents if folder.parent.name == "node_modules"), None)
        prefix = real.parent.parent
        if program.name in _MARKS and _is_installation(prefix):
            self.add_prefix(prefix)
        elif any(map(real.is_relative_to, [Path("/usr"), *self.prefixes])):
            self.links[program.name] = real
        elif package or _is_application(prefix):
            self.prefixes.append(package or prefix)
            self.links[program.name] = real
        elif _is_self_contained(real):
            self.files[program.name] = real


def find() -> Toolchains:
    return _find(tuple(toolbox.search_path()), Path.home())


@cache
def _find(search_path: tuple[Path, ...], home: Path) -> Toolchains:
    found = Toolchains(path=[BIN], files={"uv": toolbox.program("uv").resolve()})
    spares: list[Path] = []
    for entry in search_path:
        if entry.name == "shims":
            chosen, others = _managed(entry.parent)
            spares += others
            for prefix in chosen:
                found.add_prefix(prefix)
        elif (entry / "rustup").exists() and str(entry) not in _SYSTEM:
            for prefix in _default_rust(home):
                found.add_prefix(prefix)
        elif entry.parent != Path(sys.prefix) or sys.prefix == sys.base_prefix:
            system = str(entry) in _SYSTEM
            for program in (entry / name for name in (*_MARKS, *_OTHERS)):
                shown_anyway = system and program.resolve().is_relative_to("/usr")
                if _runs(program) and not shown_anyway and not found.has(program.name):
                    found.add_program(program)
            if system:
                found.path.append(str(entry))
    found.path += _SYSTEM
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    uv_pythons = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    for prefix in (PYTHON.parent.parent, *spares, *_newest_first(uv_pythons, "*")):
        found.add_prefix(prefix)
    found.path = list(dict.fromkeys(found.path))
    return found


def _managed(root: Path) -> tuple[list[Path], list[Path]]:
    """A version manager's default installations, and all of them, as pyenv's family, asdf and mise lay them out."""
    choice = root / "version"
    names = choice.read_text(errors="replace").split() if choice.is_file() else []
    installed = _newest_first(root, "versions/*") + _newest_first(root, "installs/*/*")
    return [prefix for name in names for prefix in installed if f"{prefix.name}.".startswith(f"{name}.")], installed


def _default_rust(home: Path) -> list[Path]:
    root = Path(os.environ.get("RUSTUP_HOME") or home / ".rustup")
    try:
        name = tomllib.loads((root / "settings.toml").read_text())["default_toolchain"]
    except (OSError, ValueError, KeyError):
        return []
    return _newest_first(root, f"toolchains/{name}*")[:1]


def _newest_first(root: Path, pattern: str) -> list[Path]:
    found = root.glob(pattern) if os.access(root, os.R_OK) else ()
    return sorted(found, key=lambda path: [int(number) for number in re.findall(r"\d+", path.name)], reverse=True)


def _runs(program: Path) -> bool:
    return os.access(program, os.X_OK) and program.is_file()


def _is_installation(prefix: Path) -> bool:
    home = Path.home().resolve()
    real = prefix.resolve()
    if home.is_relative_to(real) or real in (home / ".local", home / ".cargo", Path("/usr"), Path("/usr/local")):
        return False
    return any(_runs(prefix / "bin" / name) and any(prefix.glob(mark)) for name, mark in _MARKS.items())


def _is_application(prefix: Path) -> bool:
    """A virtual environment that pipx or uv made for one program."""
    return any((prefix / receipt).exists() for receipt in ("pipx_metadata.json", "uv-receipt.toml"))


def _is_self_contained(program: Path) -> bool:
    with program.open("rb") as file:
        return file.read(4) == b"\x7fELF" and program.stem == program.name and not program.name.endswith("shim")
