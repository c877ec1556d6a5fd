"""Setup and test commands for a Go module."""

import re

from locum.rounds.fitting.toolchains import Toolchain, Version, numbers
from locum.rounds.fitting.tree import Tree
from locum.rules.mandate import Project

LOCKS = MANIFESTS = r"go\.mod"
RUNNER = r"\bgo test\b|gotestsum"
# This build needs no C compiler from conda-forge.
TOOLCHAIN = Toolchain("go-nocgo", "golang|go", (".go-version",), 2)


def fit(tree: Tree) -> Project:
    if tree.matching(r".*_test\.go"):
        return Project(path=tree.path, setup="go mod download", test="go test ./...", tests=("*_test.go", "testdata/"))
    return Project(path=tree.path, setup="go mod download", build="go build ./...")


def floor(tree: Tree) -> Version:
    return max(numbers(" ".join(re.findall(r"(?m)^(?:go |toolchain go)(\S+)", tree.text("go.mod")))), default=())
