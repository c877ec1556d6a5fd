"""That a contribution names everybody who wrote it, and nobody else."""

from locum.rules import credit
from locum.rules.changes import Check
from locum.rules.commits import LOCUM
from locum.rules.community import Origin
from locum.rules.text import one_line, some
from locum.system.git import Git


def check(git: Git, head: str, origin: Origin) -> Check:
    commit = git.log([head], "-1")[0]
    if commit.committer != LOCUM.address:
        return Check("credit", False, "Locum is not its committer, so it could pass for a sign of life")
    if commit.author not in (LOCUM, origin.authors[0]):
        return Check("credit", False, f"its author is {one_line(commit.author.address)}, who did not write it")
    owed = {credit.signature(who) for who in origin.authors if who != commit.author}
    named = set(credit.co_authors(commit.message))
    if missing := sorted(owed - named):
        return Check("credit", False, f"it has no Co-authored-by trailer for {some(missing)}")
    if strangers := sorted(named - owed):
        return Check("credit", False, one_line(f"it credits {some(strangers)}, who did not write it"))
    how = "as co-author" if commit.author == LOCUM else "as author"
    return Check("credit", True, f"it credits {some([who.name for who in origin.authors])} {how}")
