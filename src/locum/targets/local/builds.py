"""A commit, set up and built once, with everything that it needs to run."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import msgspec

from locum.rules.errors import BadInput, Refusal
from locum.rules.mandate import Release
from locum.system import toolbox
from locum.system.checkout import check_out
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop
from locum.targets.protocol import Artefact

_SPARE_BUILDS = 2


def build(shop: Workshop, release: Release, commit: str, builds: Path) -> Artefact:
    recipe = msgspec.json.encode((shop.project, release.build, release.env, release.data))
    folder = builds / f"{commit}-{hashlib.sha256(recipe).hexdigest()[:8]}"
    if not folder.exists():
        data = data_place(release)
        with tempfile.TemporaryDirectory(prefix=".", dir=builds, ignore_cleanup_errors=True) as scratch:
            checkout = check_out(shop.git, commit, Path(scratch, "build"))
            # Caches may be deleted while this build is serving, so it has its own packages and tools.
            shop = replace(shop, sandbox=Sandbox(shop.project, hide=shop.sandbox.hide))
            shop.set_up(checkout)
            if release.build:
                env = release.env | {"LOCUM_COMMIT": commit}
                shop.sandbox.run(checkout, release.build, network=True, env=env).require("release.build", release.build)
            _make_room(checkout.tree, data)
            if shop.project.tools:
                _copy_tools(toolbox.install(shop.project.tools), checkout.folder)
            files = _hashes(checkout.tree)
            digest = hashlib.sha256(msgspec.json.encode(files, order="sorted")).hexdigest()
            artefact = Artefact(commit, "", f"sha256:{digest}", files)
            (checkout.folder / "artefact.json").write_bytes(msgspec.json.encode(artefact))
            checkout.folder.rename(folder)
    folder.touch()
    artefact = msgspec.json.decode((folder / "artefact.json").read_bytes(), type=Artefact)
    return msgspec.structs.replace(artefact, location=str(folder / "checkout"))


def data_place(release: Release) -> PurePosixPath:
    place = PurePosixPath(release.data)
    if place.is_absolute() or not place.parts or ".." in place.parts:
        raise BadInput(f"release.data is {release.data!r}", 'It must be a folder inside the repository, like "data".')
    return place


def _copy_tools(prefix: Path, folder: Path) -> None:
    same_disk = prefix.stat().st_dev == folder.stat().st_dev
    shutil.copytree(prefix, folder / "tools", symlinks=True, copy_function=os.link if same_disk else shutil.copy2)
    (folder / "tools-prefix").symlink_to(prefix)


def copied_tools(folder: Path) -> tuple[Path, Path] | None:
    return ((folder / "tools-prefix").readlink(), folder / "tools") if (folder / "tools").exists() else None


def _make_room(tree: Path, data: PurePosixPath) -> None:
    place = tree.resolve() / data
    with suppress(OSError, RuntimeError):
        if place.resolve() == place:
            place.mkdir(parents=True, exist_ok=True)
            return
    raise Refusal("release.data", f"{data} is a file or a link in this commit, so the data folder cannot go there")


def _hashes(tree: Path) -> dict[str, str]:
    files = {}
    for folder, subfolders, names in os.walk(tree):
        if folder == str(tree) and ".git" in subfolders:
            subfolders.remove(".git")
        for path in (Path(folder, name) for name in names):
            if stat.S_ISREG(path.lstat().st_mode) and os.access(path, os.R_OK):
                with path.open("rb") as file:
                    name = os.fsencode(path.relative_to(tree)).decode(errors="backslashreplace")
                    files[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return files


def seed(data: Path, built: Path) -> None:
    """A data folder starts with what the build has in its place, and is never touched again."""
    if not data.exists():
        draft = data.with_name(".data")
        remove(draft)

        def devices(folder: str, names: list[str]) -> list[str]:
            kinds = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
            return [name for name in names if stat.S_IFMT(Path(folder, name).lstat().st_mode) not in kinds]

        shutil.copytree(built, draft, symlinks=True, ignore=devices)
        draft.rename(data)


def prune(builds: Path, in_use: Collection[str]) -> None:
    """The newest others stay, so that a release which is tried again is not built again."""
    unused = [folder for folder in builds.iterdir() if folder.name not in in_use]
    finished = sorted((one for one in unused if one.name[0] != "."), key=lambda one: one.stat().st_mtime_ns)
    for folder in unused:
        if folder not in finished[-_SPARE_BUILDS:]:
            remove(folder)


def remove(folder: Path) -> None:
    """Goes by way of a temporary folder, whose clean-up copes with read-only parts. It is gone in one step."""
    if folder.exists():
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent, ignore_cleanup_errors=True) as trash:
            folder.rename(Path(trash, "old"))
