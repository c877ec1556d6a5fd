"""Commits between the two releases that have to do with a flaw, though its advisory does not link them."""

import re
from collections.abc import Sequence

from locum.proofs.upstream.ties import Flaw, ids_in
from locum.rules.commits import Commit

_THREAD = re.compile(r"https?://[^/\s]+/\S+?/([\w.-]+)(?:/-)?/(?:pull|issues)/(\d+)\b")
_LANDS = re.compile(r"(?:^Merge pull request #|\(#(?=\d+\)))(\d+)")
_CLOSES = re.compile(r"(?i)\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):? #(\d+)")
_MOST = 6


def related(flaw: Flaw, url: str, commits: Sequence[Commit]) -> list[str]:
    """Those that land a linked pull request, close a linked issue or name the flaw. `url` is their repository.

    None is sure to be the fix: advisories do link the wrong pull request, even as their fix.
    """
    name = url.removesuffix(".git").rpartition("/")[2].lower()
    links = (link.url for record in flaw.records for link in record.references if link.type != "INTRODUCED")
    numbers = {found[2] for link in links if (found := _THREAD.match(link)) and found[1].lower() == name}
    ids = ids_in(" ".join(flaw.ids))
    return [
        commit.id
        for commit in commits
        if numbers & {*_LANDS.findall(commit.subject), *_CLOSES.findall(commit.message)} or ids & ids_in(commit.message)
    ][:_MOST]
