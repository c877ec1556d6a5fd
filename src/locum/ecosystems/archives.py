"""The published files of a release, read as data. Nothing in them is run, and no link in them is followed."""

import dataclasses
import hashlib
import io
import platform
import re
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import cast

from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.registries import Registries
from locum.ecosystems.tools.registries.pypi import File, Index
from locum.rules.dependencies import Package
from locum.rules.errors import BadInput, Outage
from locum.system import folders
from locum.system.workshop import Workshop

MAX_PACKED = 128 << 20
MAX_UNPACKED = 1 << 30
_MAX_FILES = 100_000
_KEPT_SECONDS = 30 * 86400


def index_of(shop: Workshop, lock: Folder, package: Package) -> Index:
    return cast("Index", Registries(shop.mandate, lock, shop.now).of(package))


def is_wheel(file: File) -> bool:
    return file.filename.endswith(".whl")


def fits(file: File, minor: int) -> bool:
    """Whether it is a wheel for Python 3.`minor` on this machine."""
    python, machine = (
        rf"[\w.]*py3[\w.]*-none|cp3{minor}-\w+|cp3\d+-abi3",
        rf"any|[\w.]*manylinux\w*_{platform.machine()}",
    )
    return bool(re.search(rf"-({python})-({machine})\.whl$", file.filename))


def contents(index: Index, file: File) -> dict[str, bytes]:
    """A source archive's files come without its top folder."""
    digest = file.hashes.get("sha256", "")
    kept = folders.cache("archives") / hashlib.sha256((digest or file.url).encode()).hexdigest()
    if kept.exists():
        packed = kept.read_bytes()
    elif (file.size or 0) > MAX_PACKED:
        raise BadInput(f"{file.filename} is larger than the limit of {MAX_PACKED >> 20} MiB")
    else:
        place, _, name = file.url.partition("#")[0].rpartition("/")
        reply = dataclasses.replace(index, url=place).get(name)
        if not reply or digest not in ("", hashlib.sha256(reply.body).hexdigest()):
            raise Outage(f"{file.filename} did not arrive as the index describes it")
        for other in kept.parent.iterdir():
            with suppress(FileNotFoundError):
                if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    other.unlink()
        folders.replace_file(kept, packed := reply.body)
    files = unpack(file.filename, packed)
    return files if is_wheel(file) else {path.partition("/")[2]: files[path] for path in files if "/" in path}


def unpack(name: str, packed: bytes) -> dict[str, bytes]:
    """The regular files of a tar or zip archive, but for those whose path would lead out of it or into `.git`."""
    files: dict[str, bytes] = {}
    try:
        for member, content in _members(name, packed):
            path = PurePosixPath(member)
            if path.parts and not path.is_absolute() and {"..", ".git"}.isdisjoint(path.parts):
                files[str(path)] = content
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise BadInput(f"{name} cannot be unpacked: {error}") from error
    return files


def _members(name: str, packed: bytes) -> Iterator[tuple[str, bytes]]:
    size = number = 0

    def admit(more: int) -> None:
        nonlocal size, number
        size, number = size + more, number + 1
        if size > MAX_UNPACKED or number > _MAX_FILES:
            raise BadInput(f"{name} is past the limit of {MAX_UNPACKED >> 20} MiB or {_MAX_FILES} files")

    if name.endswith((".zip", ".whl")):
        with zipfile.ZipFile(io.BytesIO(packed)) as bundle:
            for entry in bundle.infolist():
                admit(entry.file_size)
            yield from ((entry.filename, bundle.read(entry)) for entry in bundle.infolist() if not entry.is_dir())
    else:
        with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
            for member in tar:
                admit(member.size)
                if member.isreg() and (file := tar.extractfile(member)):
                    yield member.name, file.read()
