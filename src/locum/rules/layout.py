"""What a path is to a project."""

from functools import cache
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from locum.rules.mandate import Project


def holds(project: Project, path: str) -> bool:
    return PurePosixPath(path).is_relative_to(project.path)


def is_test(project: Project, path: str) -> bool:
    """`path` starts at the top of the repository; the project's `tests` patterns start at its folder."""
    return holds(project, path) and _spec(project.tests).match_file(PurePosixPath(path).relative_to(project.path))


@cache
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)
