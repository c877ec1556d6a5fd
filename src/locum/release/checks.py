"""What a revision must show on its own address before any user is sent to it. Each check returns the fault."""

import hashlib
import time
from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from locum.release.prober import Prober
from locum.rules.canary import Answer
from locum.rules.text import one_line
from locum.targets.protocol import Artefact

STEADY = 3  # good answers in a row from each path: a front end that is learning a new address flickers
MAX_MANIFEST = 4 << 20
TRIES = 3


class _Manifest(msgspec.Struct):
    commit: str
    files: dict[str, str]


def unready(prober: Prober, url: str, paths: Sequence[str], seconds: float) -> tuple[str, Answer] | None:
    """Waits for every path to answer. If the time runs out, gives the path that did not, and what it said."""
    deadline = time.monotonic() + seconds
    pause = 0.02
    for path in paths:
        good = 0
        while good < STEADY:
            if (answer := prober.get(url, path)).ok:
                good += 1
                continue
            if time.monotonic() >= deadline:
                return path, answer
            good = 0
            time.sleep(pause)
            pause = min(pause * 1.3, 0.5)
    return None


def wrong_version(prober: Prober, url: str, path: str, artefact: Artefact) -> str | None:
    """The manifest is only the revision's own word, so each file that it lists is fetched too."""
    body = bytearray()

    def keep(piece: bytes) -> None:
        if len(body) <= MAX_MANIFEST:
            body.extend(piece)

    for _ in range(TRIES):
        body.clear()
        if (answer := prober.get(url, path, keep)).status == 200:
            break
    else:
        return f"the manifest {path} gave {answer}"
    if len(body) > MAX_MANIFEST:
        return f"the manifest {path} is larger than the limit of {MAX_MANIFEST >> 20} MiB"
    try:
        manifest = msgspec.json.decode(body.decode("utf-8-sig", "replace"), type=_Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        return f"the manifest {path} is not JSON with `commit` and `files`: {one_line(str(error))}"
    if manifest.commit != artefact.commit:
        return f"the revision says that it runs {one_line(manifest.commit, 64)!r}, not {artefact.commit}"
    built: dict[str, list[str]] = {}
    for name, digest in artefact.files.items():
        built.setdefault(digest, []).append(f"/{name}")
    for name, digest in manifest.files.items():
        served = f"/{name.lstrip('/')}"
        # A service may serve from a folder of the build: /app.js can be dist/app.js.
        if not any(file.endswith(served) for file in built.get(digest.lower(), ())):
            return f"the manifest lists {one_line(served)} with a hash that it does not have in the build"
        if fault := _wrong_file(prober, url, served, digest.lower()):
            return fault
    return None


def _wrong_file(prober: Prober, url: str, path: str, digest: str) -> str | None:
    for _ in range(TRIES):
        content = hashlib.sha256()
        if (answer := prober.get(url, quote(path), content.update)).status == 200:
            return None if content.hexdigest() == digest else f"{one_line(path)} as served differs from the build"
    return f"{one_line(path)}, which the manifest lists, gave {answer}"
