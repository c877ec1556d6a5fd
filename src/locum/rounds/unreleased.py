"""Gathers what lies between production and the head of the default branch. `rules.shipping` judges it."""

from locum.rounds import mainline
from locum.rounds.journal import Journal
from locum.rules import scope, shipping


def plan(journal: Journal) -> shipping.Plan:
    state, git = journal.state, journal.site.git
    release = state.mandate.release
    if not release or not any(case.phase in ("merged", "rolled-back") for case in state.cases.values()):
        return shipping.Plan()
    live = state.live or (state.first_commit if release.target == "publish" else "")
    if not live:
        return shipping.Plan(blocked="nothing is live yet; `locum deploy` starts the service")
    patterns = (*release.migrations, *state.mandate.never.get("migrations", ()))

    def migration(old: str, new: str) -> str | None:
        return next((change.path for change in git.diff(old, new) if scope.matches(patterns, change.path)), None)

    commits = mainline.between(git, live, state.head, state.carriers).commits
    line = [
        shipping.Unreleased(commit, migration(commit.parents[0], commit.id) if commit.parents else None)
        for commit in commits
    ]
    return shipping.plan(state, line, journal.now)
