"""What a path is to a project."""

import re
from functools import cache
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from locum.rules.mandate import Project

# Names that runners take for tests wherever they lie.
_TEST_NAME = re.compile(r"(^|/)(test_[^/]*\.py|tests\.py|[^/]*_test\.(py|go)|[^/]*\.(test|spec)\.[cm]?[jt]sx?)$")


def holds(project: Project, path: str) -> bool:
    return PurePosixPath(path).is_relative_to(project.path)


def is_test(project: Project, path: str) -> bool:
    """`path` starts at the top of the repository; the project's `tests` patterns start at its folder."""
    return holds(project, path) and _spec(project.tests).match_file(PurePosixPath(path).relative_to(project.path))


def named_as_test(path: str) -> bool:
    return bool(_TEST_NAME.search(path))


def serves_tests(project: Project, path: str) -> bool:
    """Whether the file is a test or belongs to one, even where the project's patterns miss it."""
    *folders, name = path.split("/")
    by_custom = named_as_test(path) or name == "conftest.py" or not {"testdata", "__snapshots__"}.isdisjoint(folders)
    return is_test(project, path) or (holds(project, path) and by_custom)


@cache
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)
