"""Fix commits that an advisory does not link, found among the commits between the two releases."""

import re
from collections.abc import Sequence

from locum.proofs.upstream.ties import Flaw, ids_in
from locum.rules.commits import Commit

_THREAD = re.compile(r"https?://[^/\s]+/\S+?/([\w.-]+)(?:/-)?/(pull|issues)/(\d+)\b")
_MOST = 6


def fixes(flaw: Flaw, url: str, commits: Sequence[Commit]) -> dict[str, bool]:
    """Commits of the repository at `url`, each with whether the advisory itself calls it the fix.

    The others land a pull request or close an issue that it links for any reason, or name the flaw.
    """
    name = url.removesuffix(".git").rpartition("/")[2].lower()
    links = (link for record in flaw.records for link in record.references if link.type != "INTRODUCED")
    threads = [(link.type, found) for link in links if (found := _THREAD.match(link.url)) and found[1].lower() == name]
    numbers = {found[3] for _, found in threads}
    pulls = {found[3] for kind, found in threads if kind == "FIX" and found[2] == "pull"}
    ids = ids_in(" ".join(flaw.ids))
    chosen = {}
    for commit in commits:
        landed = set(re.findall(r"(?:^Merge pull request #|\(#(?=\d+\)))(\d+)", commit.subject))
        closed = set(re.findall(r"(?i)\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):? #(\d+)", commit.message))
        if (landed | closed) & numbers or ids & ids_in(commit.message):
            chosen[commit.id] = bool(landed & pulls) and not commit.subject.startswith("Revert")
    return dict(list(chosen.items())[:_MOST])
