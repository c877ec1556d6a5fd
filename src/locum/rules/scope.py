"""What a change may touch, and which powers it needs."""

import unicodedata
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from locum.rules.changes import Check, FileChange
from locum.rules.mandate import MANDATE_PATH, Mandate, Power
from locum.rules.text import some

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

DEPENDENCY_POWERS: tuple[Power, ...] = ("dependency-patch", "dependency-minor", "dependency-major")

# No mandate can grant these: they decide what Locum, its judges or other agents do next.
PROTECTED = {
    "protected.mandate": (f"/{MANDATE_PATH}", "CODEOWNERS", ".mailmap"),
    "protected.git": (".git", ".gitattributes", ".gitmodules", ".githooks/", ".husky/", ".pre-commit-config.yaml"),
    "protected.agent-instructions": (
        *("AGENTS*.md", "CLAUDE*.md", "GEMINI.md", ".cursorrules", ".windsurfrules", ".clinerules", ".mcp.json"),
        *(".claude/", ".codex/", ".cursor/", ".gemini/", ".opencode/", "opencode.json", ".aider*", "SKILL.md"),
        *("/.gitlab/duo/", "/.github/copilot-instructions.md"),
    ),
    "protected.ci": (
        *("/.github/", "/.gitlab/", "*.gitlab-ci.yml", "/.gitea/", "/.forgejo/", "/.circleci/", "/.buildkite/"),
        *("/.ci/", "/.woodpecker*", "/.travis.yml", "/.drone.yml", "/.cirrus.yml", "Jenkinsfile", "appveyor.yml"),
        *("/.appveyor.yml", "azure-pipelines.yml", "bitbucket-pipelines.yml", "cloudbuild.yaml"),
    ),
}
_DOCS = ("*.md", "*.rst", "*.adoc", "docs/**/*.txt", "docs/**/*.png", "docs/**/*.jpg", "README", "README.txt")
_ODD_MODES = {"120000": "a symbolic link", "160000": "a submodule"}


def matches(patterns: Sequence[str], path: str) -> bool:
    """Gitignore-style, but blind to letter case, as the file systems of macOS and Windows are."""
    return bool(patterns) and _spec(tuple(patterns)).match_file(_folded(path))


@cache
def _spec(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(_folded(pattern.removeprefix("./")) for pattern in patterns)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def forbidding_clause(mandate: Mandate, path: str) -> str | None:
    clauses = PROTECTED | {f"never.{name}": patterns for name, patterns in mandate.never.items()}
    if found := next((clause for clause, patterns in clauses.items() if matches(patterns, path)), None):
        return found
    return "protected.judges" if _folded(path) in _judges(mandate) else None


def _judges(mandate: Mandate) -> set[str]:
    """Files that the mandate's agent and scanner commands name."""
    agents = (mandate.agents.author, mandate.agents.witness, mandate.agents.analyst)
    commands = [agent.command for agent in agents if agent and agent.command] + list(mandate.checks.scanners.values())
    return {_folded(str(PurePosixPath(word.strip("'\"")))) for command in commands for word in command.split()}


def objections(mandate: Mandate, changes: Sequence[FileChange], power: Power | None = None) -> list[Check]:
    """One failed check for each clause that the diff breaks."""
    broken: dict[str, list[str]] = {}
    for change in changes:
        clause = forbidding_clause(mandate, change.path)
        if clause == "protected.ci" and power == "build-repair" and _repairable(mandate, change.path):
            clause = None
        odd = _ODD_MODES.get(change.new_mode) or _ODD_MODES.get(change.old_mode)
        if clause:
            broken.setdefault(clause, []).append(change.path)
        elif odd:
            broken.setdefault("protected.links", []).append(f"{change.path} ({odd})")
        elif change.old_mode != change.new_mode and not (change.added or change.deleted):
            broken.setdefault("protected.modes", []).append(f"the mode of {change.path}")
    return [
        Check("scope", False, f"it changes {some(paths)}, which {clause} forbids", clause)
        for clause, paths in broken.items()
    ]


def _repairable(mandate: Mandate, path: str) -> bool:
    listed = any(matches(part.build_files, path) for part in mandate.parts.values())
    never = any(matches(patterns, path) for patterns in mandate.never.values())
    ours = "locum" in _folded(path) or matches(("/.gitlab/security-policies/",), path)
    return listed and not never and not ours


def powers_needed(
    paths: Collection[str], dependency_files: Collection[str], largest_move: Power | None, claim: Power
) -> tuple[Power, ...]:
    """From the diff. The claim only tells apart kinds of code change, each of which has its own proof to pass."""
    needed: list[Power] = [largest_move] if largest_move else []
    others = [path for path in paths if not (largest_move and path in dependency_files)]
    if others and all(matches(_DOCS, path) for path in others) and claim != "revert":
        needed.append("docs")
    elif others:
        needed.append("bug-fix" if claim in (*DEPENDENCY_POWERS, "docs") else claim)
    return tuple(needed)


def within_claim(powers: Sequence[Power], claim: Power) -> bool:
    """A dependency class covers the smaller ones, and a code change may bring package moves and docs along."""
    if claim in DEPENDENCY_POWERS:
        return set(powers) <= set(DEPENDENCY_POWERS[: DEPENDENCY_POWERS.index(claim) + 1])
    return claim in powers and (claim != "docs" or len(powers) == 1)


def granted(mandate: Mandate, powers: Sequence[Power]) -> Check:
    for power in powers:
        if power not in mandate.powers:
            return Check(
                "power", False, f"it is a {power} change, and the mandate grants no such power", f"powers.{power}"
            )
    return Check("power", True, f"the mandate grants {' and '.join(powers)}" if powers else "it needs no power")
