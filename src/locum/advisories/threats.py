"""How likely a flaw is to be used: CISA's catalogue of exploited flaws, and FIRST's predictions."""

import re
from collections.abc import Sequence
from typing import IO

import msgspec

from locum.advisories.index import Index, Rows

# A row for each of several hundred thousand scores would take longer to index than all the advisories.
_SCORES_IN_A_ROW = 200


class _Exploited(msgspec.Struct):
    cve: str = msgspec.field(name="cveID")


class _Catalogue(msgspec.Struct, rename="camel"):
    date_released: str
    vulnerabilities: list[_Exploited]


def kev_rows(file: IO[bytes]) -> Rows:
    catalogue = msgspec.json.decode(file.read(), type=_Catalogue)
    if not catalogue.vulnerabilities:
        raise ValueError("it lists no flaw")
    yield "date", catalogue.date_released[:10].encode()
    for flaw in catalogue.vulnerabilities:
        yield flaw.cve, b""


def is_exploited(index: Index, cves: Sequence[str]) -> bool:
    return any(index.get(cve) for cve in cves)


def epss_rows(file: IO[bytes]) -> Rows:
    import gzip

    try:
        text = gzip.decompress(file.read())
    except gzip.BadGzipFile as error:
        raise ValueError(error) from error
    day = re.search(rb"score_date:([0-9-]{10})", text[:200])
    scores = sorted(text.split())
    if b"\nCVE-" not in text:
        raise ValueError("it holds no score")
    yield "date", day[1] if day else b"undated"
    for start in range(0, len(scores), _SCORES_IN_A_ROW):
        yield scores[start].partition(b",")[0].decode(), b"\n".join(scores[start : start + _SCORES_IN_A_ROW])


def likelihood(index: Index, cves: Sequence[str]) -> float | None:
    scores = []
    for cve in cves:
        score = b"".join(index.floor(cve)).partition(f"{cve},".encode())[2]
        if number := re.match(rb"[01](\.[0-9]+)?(e-[0-9]+)?(?=,)|[1-9](\.[0-9]+)?e-[0-9]+(?=,)", score):
            scores.append(float(number[0]))
    return max(scores, default=None)
