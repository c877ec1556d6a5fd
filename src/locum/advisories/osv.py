"""OSV's records, and the rows that an ecosystem's archive of them becomes.

The rows are `package ECOSYSTEM NAME` (a Claim for each record), `record ID`, and `alias ID` (the id of each record
that lists it), and `covers ECOSYSTEM`. A withdrawn record leaves only `withdrawn ID`. The Go team's reports are also
kept whole, as `go MODULE`.
"""

import os
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import IO, TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from locum.advisories.index import Rows
from locum.rules.dependencies import normalised

if TYPE_CHECKING:
    from zipfile import ZipInfo

_MAX_RECORD = 64 << 20
# How many descriptions begin; a summary made from one starts after it.
_PREAMBLE = re.compile(r"^An issue was discovered in [^\n]*?[0-9]\.\s(?=\s*\S)")


class Reference(Struct, frozen=True):
    """`type` is OSV's: FIX, ADVISORY, REPORT, WEB and so on."""

    type: str = "WEB"
    url: str = ""


class Record(Struct, frozen=True, array_like=True):
    """What one database says about a flaw.

    `symbols` are dotted names, like `django.utils.html.strip_tags` or `net/http.Server.Serve`; a Go package that is
    affected as a whole is its path alone. `fix_commits` are pairs of a repository's URL and a commit.
    """

    id: str
    aliases: tuple[str, ...]
    summary: str
    details: str
    published: datetime | None
    references: tuple[Reference, ...]
    packages: tuple[str, ...]
    symbols: tuple[str, ...]
    fix_commits: tuple[tuple[str, str], ...]


class Claim(Struct, frozen=True, array_like=True, gc=False):
    """The versions of one package that one record calls affected. `upstream` are the flaws that it bundles.

    Unless it is `titled`, its summary is only the start of its description.
    """

    id: str
    aliases: tuple[str, ...]
    upstream: tuple[str, ...]
    ranges: list[list[dict[str, str]]]
    versions: list[str]
    summary: str
    titled: bool
    vectors: list[str]
    rating: str
    malware: bool
    published: datetime | None


class _Range(Struct):
    type: str
    events: list[dict[str, str]]
    repo: str = ""


class _Name(Struct):
    ecosystem: str = ""
    name: str = ""


class _Score(Struct):
    score: str


class _Import(Struct):
    path: str
    symbols: list[str] | None = None


class _Specific(Struct):
    """Databases put what they like here, so only the parts with a settled shape are typed."""

    severity: Any = None
    cwe_ids: Any = None
    affected_functions: list[str] | None = None
    imports: list[_Import] | None = None


class _Affected(Struct):
    package: _Name = msgspec.field(default_factory=_Name)
    ranges: list[_Range] | None = None
    versions: list[str] | None = None
    severity: list[_Score] | None = None
    ecosystem_specific: _Specific | None = None


class _Entry(Struct):
    id: str
    modified: str = ""
    published: str = ""
    withdrawn: str | None = None
    aliases: tuple[str, ...] | None = None
    upstream: tuple[str, ...] | None = None
    summary: str | None = None
    details: str | None = None
    severity: list[_Score] | None = None
    affected: list[_Affected] | None = None
    references: tuple[Reference, ...] | None = None
    database_specific: _Specific | None = None


_Packages = dict[tuple[str, str], list[_Affected]]


def rows(family: str, archive: IO[bytes]) -> Rows:
    newest, withdrawn = "", False
    covered: set[str] = set()
    for entry, original, packed in _entries(archive):
        # Some records are dated in the year 1, and some after the archive that holds them was made.
        newest = max(newest, *(day if "1970" < day <= packed else "" for day in (entry.modified, entry.published)))
        if entry.withdrawn:
            withdrawn = True
            yield f"withdrawn {entry.id}", b""
            continue
        packages: _Packages = {}
        for part in entry.affected or ():
            if part.package.ecosystem.partition(":")[0] == family:
                covered.add(part.package.ecosystem)
                packages.setdefault((part.package.ecosystem, normalised(family, part.package.name)), []).append(part)
        yield from _rows_of(entry, packages)
        if entry.id.startswith("GO-"):
            yield from ((f"go {module}", original) for _, module in packages)
    if not covered and not withdrawn:
        raise ValueError(f"it holds no record about {family}")
    yield from ((f"covers {ecosystem}", b"") for ecosystem in covered)
    yield "date", (newest[:10] or "undated").encode()


def _entries(archive: IO[bytes]) -> Iterator[tuple[_Entry, bytes, str]]:
    """Each record, parsed and as it came, with a day that it cannot be newer than."""
    import zipfile

    decoder = msgspec.json.Decoder(_Entry)
    name = "the archive"
    try:
        with zipfile.ZipFile(archive) as bundle:
            members = [member for member in bundle.infolist() if member.filename.endswith(".json")]
            packed = datetime.now(UTC)
            stamp = max((member.date_time[:3] for member in members), default=(0, 0, 0))
            if stamp[0] > 2020 and all(stamp):
                packed = min(packed, datetime(*stamp, tzinfo=UTC))
            limit = (packed + timedelta(days=2)).date().isoformat()
            for member in members:
                name = member.filename
                if member.file_size > _MAX_RECORD:
                    raise ValueError(f"{name} is larger than the limit of {_MAX_RECORD >> 20} MiB")
                original = _inflated(archive, member) or bundle.read(member)
                yield decoder.decode(original), original, limit
    except (zipfile.BadZipFile, msgspec.DecodeError, RecursionError, NotImplementedError) as error:
        raise ValueError(f"{name}: {error}") from error


def _inflated(archive: IO[bytes], member: "ZipInfo") -> bytes | None:
    """ZipFile.read takes twice as long, which is a quarter of a whole build. It is left the unusual members."""
    if member.compress_type != zlib.DEFLATED or member.header_offset < 0:
        return None
    archive.seek(member.header_offset + 26)
    lengths = archive.read(4)  # of the name and the extra field, which stand before the data
    archive.seek(int.from_bytes(lengths[:2], "little") + int.from_bytes(lengths[2:], "little"), os.SEEK_CUR)
    content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(archive.read(member.compress_size), member.file_size + 1)
    return content if zlib.crc32(content) == member.CRC else None


def _rows_of(entry: _Entry, packages: _Packages) -> Rows:
    upstream = entry.upstream or ()
    # DEBIAN-CVE-2024-1 is Debian's name for CVE-2024-1; a bulletin that fixes several flaws is no alias of them.
    aliases = (*(entry.aliases or ()), *(other for other in upstream if entry.id.endswith(other)))
    published = _time(entry.published)
    extra = entry.database_specific or _Specific()
    summary = entry.summary or _PREAMBLE.sub("", (entry.details or "")[:400]).strip()
    # CWE-506 is "embedded malicious code".
    malware = entry.id.startswith("MAL-") or extra.cwe_ids == ["CWE-506"]
    for (ecosystem, name), parts in packages.items():
        claim = Claim(
            entry.id,
            aliases,
            upstream,
            [span.events for part in parts for span in part.ranges or () if span.type != "GIT"],
            [version for part in parts for version in part.versions or ()],
            summary,
            bool(entry.summary),
            [given.score for scores in (entry.severity, *(part.severity for part in parts)) for given in scores or ()],
            extra.severity if isinstance(extra.severity, str) else "",
            malware,
            published,
        )
        yield f"package {ecosystem} {name}", msgspec.msgpack.encode(claim)
    record = Record(
        entry.id,
        aliases,
        summary,
        entry.details or "",
        published,
        entry.references or (),
        tuple(name for _, name in packages),
        tuple(dict.fromkeys(name for parts in packages.values() for part in parts for name in _symbols(part))),
        tuple(dict.fromkeys(fix for part in entry.affected or () for fix in _fix_commits(part))),
    )
    yield f"record {entry.id}", msgspec.msgpack.encode(record)
    for alias in aliases:
        yield f"alias {alias}", entry.id.encode()


def _symbols(part: _Affected) -> Iterator[str]:
    if specific := part.ecosystem_specific:
        yield from specific.affected_functions or ()
        for package in specific.imports or ():
            yield from [f"{package.path}.{symbol}" for symbol in package.symbols or ()] or [package.path]


def _fix_commits(part: _Affected) -> Iterator[tuple[str, str]]:
    for span in part.ranges or ():
        if span.type == "GIT":
            yield from ((span.repo, event["fixed"]) for event in span.events if "fixed" in event)


def _time(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC) if 1970 < time.year < 9999 else None
