"""Judges Go flaws with govulncheck, on a database made from Locum's own advisories."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from locum.advisories import Advisories
from locum.exposure.reach.project import Project, cleared, reached, undecided
from locum.rules.dependencies import Finding
from locum.rules.errors import Outage, Refusal
from locum.rules.text import one_line
from locum.system import folders, progress
from locum.system.checkout import OUT, Checkout, checked_out
from locum.system.sandbox import Finished
from locum.system.workshop import Workshop

# It type-checks with the Go that built it. Each release is the one for this Go and those after it.
_RELEASES = {26: "v1.11.0", 25: "v1.2.0", 0: "v1.1.4"}
_PLAIN = {"GOENV": "off", "GOWORK": "off", "GOFLAGS": "-modcacherw -buildvcs=false"}
_ASSUMED = (
    "that production builds this module's packages for Linux, with no further build tags",
    "that the Go vulnerability database lists every affected package and symbol",
)


class _Position(Struct):
    filename: str = ""
    line: int = 0


class _Frame(Struct):
    package: str = ""
    receiver: str = ""
    function: str = ""
    position: _Position | None = None


class Sighting(Struct):
    """`trace` starts at the flaw. It names a module that is required, a package imported, or the functions called."""

    osv: str
    trace: list[_Frame]

    @property
    def is_called(self) -> bool:
        return bool(self.trace[0].function)

    @property
    def path(self) -> list[str]:
        return [
            ".".join(filter(None, (frame.package, frame.receiver.lstrip("*"), frame.function)))
            + (f" ({frame.position.filename}:{frame.position.line})" if frame.position else "")
            for frame in reversed(self.trace)
        ]


def judge(
    shop: Workshop, advisories: Advisories, commit: str, project: Project, flaws: Sequence[Finding]
) -> list[Finding]:
    """`flaws` are of one go.mod."""
    if not flaws[0].file.endswith("go.mod"):
        return list(flaws)
    seen = sightings(shop, advisories, commit, flaws)
    sources = project.texts(project.production(project.folder_of(flaws[0].file), (".go",)))
    # govulncheck sees one build, and no call that reflection or a link name makes.
    hidden = next((path for path, text in sources.items() if re.search(r"(?m)^//\s?(go:build|\+build)", text)), None)
    indirect = next((path for path, text in sources.items() if re.search(r"MethodByName|go:linkname", text)), None)

    def judged(flaw: Finding) -> Finding:
        own = [sighting for sighting in seen if sighting.osv in flaw.ids]
        imported = any(sighting.trace[0].package for sighting in own)
        if calls := [sighting.path for sighting in own if sighting.is_called]:
            shortest = min(calls, key=len)
            return reached(flaw, "govulncheck finds a call of a flawed function", shortest)
        if not own:
            return undecided(flaw, "govulncheck has no report of it")
        if flaw.package == "stdlib":
            return undecided(flaw, "govulncheck finds no call, but may have read another Go's library")
        if doubt := hidden or (imported and indirect):
            return undecided(flaw, f"govulncheck finds no call, but cannot see all that {doubt} does")
        if imported:
            unseen = "that nothing calls it through reflection, unsafe or cgo"
            return cleared(flaw, "govulncheck finds no call of a flawed function", (*_ASSUMED, unseen))
        return cleared(flaw, "no flawed package of the module is imported", _ASSUMED)

    return [judged(flaw) for flaw in flaws]


def sightings(shop: Workshop, advisories: Advisories, commit: str, flaws: Sequence[Finding]) -> list[Sighting]:
    """Of the flaws of one go.mod. Raises Refusal if the code does not compile."""
    ids = {name for flaw in flaws for name in flaw.ids}
    known = (report for module in sorted({flaw.package for flaw in flaws}) for report in advisories.go_reports(module))
    reports = {name: report for report in known if (name := json.loads(report)["id"]) in ids}
    if not reports:
        return []
    file = flaws[0].file
    library = next(({"GOVERSION": f"go{flaw.version}"} for flaw in flaws if flaw.package == "stdlib"), {})
    asked = ascii((shop.git.resolve(commit, "tree"), file, library, sorted(reports.items()), shop.around(file).project))
    memo = folders.cache("govulncheck") / hashlib.sha256(asked.encode()).hexdigest()
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(memo.read_bytes(), type=list[Sighting])
    with progress.step(f"Running govulncheck on {file}"), checked_out(shop.git, commit) as checkout:
        (checkout.out / "db").mkdir()
        for name, report in reports.items():
            (checkout.out / "db" / f"{posixpath.basename(name)}.json").write_bytes(report)
        found = _findings(_check(shop.around(file), checkout, posixpath.dirname(file) or ".", library))
    folders.replace_file(memo, msgspec.json.encode(found))
    return found


def _check(shop: Workshop, checkout: Checkout, folder: str, library: dict[str, str]) -> str:
    def go(*command: str) -> Finished:
        return shop.sandbox.run(checkout, ["go", *command], cwd=folder, env=_PLAIN, network=True)

    if go("version").status == 127:
        shop = shop.within(replace(shop.project, tools=(*shop.project.tools, "go-nocgo")))
    version = _needed(go("env", "GOVERSION")).split()[0]
    minor = int(number[1]) if (number := re.match(r"go1\.(\d+)", version)) else 0
    release = next(release for oldest, release in _RELEASES.items() if minor >= oldest)
    program = folders.cache("tools") / f"govulncheck-{release}-{re.sub(r'[^a-z0-9.]', '', version)}"
    if not program.exists():
        _build(shop, checkout, folder, release, version, program)
    done = shop.sandbox.run(
        checkout,
        ["/locum/govulncheck", "-format=json", f"-db=file://{OUT}/db", "./..."],
        cwd=folder,
        env={**_PLAIN, "GOFLAGS": f"{shop.project.env.get('GOFLAGS', '')} {_PLAIN['GOFLAGS']}", **library},
        network=True,
        mounts={"/locum/govulncheck": program},
    )
    return _needed(done)


def _build(shop: Workshop, checkout: Checkout, folder: str, release: str, version: str, program: Path) -> None:
    """The binary serves every project, so it is built with none of this one's settings."""
    plain = shop.within(replace(shop.project, env={}))
    env = {**_PLAIN, "GOBIN": OUT, "CGO_ENABLED": "0", "GOTOOLCHAIN": version}
    with progress.step("Building govulncheck"):
        command = ["go", "install", f"golang.org/x/vuln/cmd/govulncheck@{release}"]
        done = plain.sandbox.run(checkout, command, cwd=folder, env=env, network=True, fills_cache=True)
    if not done.ok or not (binary := checkout.read_output("govulncheck")):
        raise Outage("govulncheck could not be built", done.tail(600))
    folders.replace_file(draft := program.with_name(f"{program.name}.{os.getpid()}"), binary)
    draft.chmod(0o755)
    draft.replace(program)


def _needed(done: Finished) -> str:
    if done.network_failed:
        raise Outage("govulncheck could not reach the module proxy", done.tail(600))
    if not done.ok:
        raise Refusal("govulncheck", f"govulncheck {done.ending}: {one_line(done.stderr[-300:], 300)}")
    return done.stdout


def _findings(output: str) -> list[Sighting]:
    """The output is a stream of indented JSON objects."""
    messages = json.loads("[" + re.sub(r"(?m)^\}\s*\{", "},{", output) + "]")
    return msgspec.convert([message["finding"] for message in messages if "finding" in message], list[Sighting])
