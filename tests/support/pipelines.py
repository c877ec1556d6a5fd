"""What `locum init --forge` wrote, read back or run."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import yaml
from filelock import FileLock

from locum.system import folders, toolbox

SOURCE = f"git+https://git.example/locum.git@{'a' * 40}"


def documents(path):
    return list(yaml.safe_load_all(Path(path).read_text()))


def locum_commands(text):
    """The words after `locum` in each command of a CI file, with its variables given a value."""
    lines = re.findall(r"^\s*(?:- )?(?:run: )?locum (.*?)(?: > .*)?$", text, re.MULTILINE)
    return [shlex.split(re.sub(r"\$(\{[^}]*\}|\w+)", "7", line)) for line in lines]


@cache
def _gitlab_ci_local():
    node = toolbox.install(["nodejs=26", "rsync"]) / "bin"
    folder = folders.cache("gitlab-ci-local-4.75.1")
    program = folder / "node_modules/.bin/gitlab-ci-local"
    with FileLock(folder / "lock"):
        if not program.exists():
            command = [node / "npm", "install", "--ignore-scripts", "--prefix", folder, "gitlab-ci-local@4.75.1"]
            subprocess.run(command, env=os.environ | {"PATH": f"{node}:{os.environ['PATH']}"}, check=True, timeout=600)
    return node, program


def gitlab_ci_local(clone, *arguments, variables=None):
    """`variables` are the project's, in gitlab-ci-local's own form, which knows environment scopes."""
    node, program = _gitlab_ci_local()
    with tempfile.TemporaryDirectory() as home:
        (clone / ".git/variables.yml").write_text(yaml.safe_dump(variables or {}))
        options = ("--force-shell-executor", "--shell-isolation", "--no-color", "--home", home)
        return subprocess.run(
            [node / "node", program, *options, "--variables-file", ".git/variables.yml", *arguments],
            cwd=clone,
            env=os.environ | {"PATH": f"{toolbox.program('bwrap').parent}:{os.environ['PATH']}:{node}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1500,
            check=False,
        )


def quick_install(folder):
    """In place of install.sh: this Locum, with a new home and cache. Each job notes which secrets it was given."""
    folder.mkdir()
    return f"""set -eu
job=$(mktemp -d -p {shlex.quote(str(folder))})
echo "$CI_JOB_NAME" $(env | grep -oE '^LOCUM_(\\w+_KEY|FORGE_TOKEN)' | sort) >> {shlex.quote(str(folder))}/given
printf '#!/bin/sh\\nLOCUM_HOME="%s/home" XDG_CACHE_HOME="%s/cache" exec "%s" -P -m locum "$@"\\n' \\
  "$job" "$job" {shlex.quote(sys.executable)} > "$job/locum"
chmod +x "$job/locum"
echo "$job"
"""
