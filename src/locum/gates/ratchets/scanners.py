"""The mandate's own scanners, run in the sandbox on the base and on the head, both with the base's configuration."""

import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from locum.gates.ratchets import reports
from locum.gates.ratchets.hits import Hit, Unfinished, new_hits, verdict
from locum.rules.changes import Check, FileChange
from locum.rules.errors import Outage
from locum.system import progress
from locum.system.checkout import OUT, TREE, checked_out
from locum.system.git import Git
from locum.system.workshop import Workshop

_SETTINGS = r"\.(ya?ml|toml|json|ini|cfg|conf|xml|properties|baseline)"
_CONFIGURATION = re.compile(
    rf"(^|/)(\.[^/]*(ignore|rc|{_SETTINGS})|\.[^/]*rc\.\w+|\.(bandit|flake8|gitattributes|snyk|njsscan)"
    r"|pyproject\.toml|setup\.cfg|tox\.ini|uv\.toml|pylintrc|package\.json|Makefile|eslint\.config\.\w+|\.semgrep/.*"
    rf"|(ruff|bandit|semgrep|gitleaks|trivy|biome|gosec|golangci|sonar|eslint)[^/]*{_SETTINGS})$"
)
# The words of a command that name its program or its rules, and not what it scans.
_PROGRAM = re.compile(r"""(?:^|[;&|(]|\b(?:sh|bash|python[\d.]*|node|uv run)(?: +-\S+)* )(?= *["']?([^\s"';&|()]+))""")
_NAMED_SETTINGS = re.compile(rf"""([^\s"'=]+{_SETTINGS})\b""")
_RULES = re.compile(r"""\s(?:--(?:config|rule|ini|baseline)[\w-]*|-c)[ =]["']?([^\s"';&|()]+)""")
_SUPPRESSION = re.compile(
    rb"\b(nosec|nosem(grep)?|noqa|nolint|nosonar|lgtm|codeql|allowlist|whitelist(?= secret)|gitleaks(?=:allow)"
    rb"|(eslint|oxlint|biome|njsscan)(?=-(disable|ignore))|(ruff|pylint|gosec|trivy|tfsec|checkov)(?=: ?\w))\b"
    rb"|(?<=/\* )eslint(?=\s)|(?<=/\*)eslint(?=\s)",
    re.IGNORECASE,
)
_REPORT = "report"


def check(shop: Workshop, base: str, head: str, changes: Sequence[FileChange]) -> list[Check]:
    checks = []
    for name, command in shop.mandate.checks.scanners.items():
        code = [change for change in changes if not _is_configuration(change.path, command)]
        undone = [replace(change, new_mode=change.old_mode, new_blob=change.old_blob) for change in code]
        try:
            with progress.step(f"Scanning with {name}"):
                old = _scan(shop, command, base, _unsuppressed(shop.git, base, undone), "base")
                new = _scan(shop, command, head, _unsuppressed(shop.git, base, code), "head")
        except Unfinished as error:
            checks.append(error.check(name))
        else:
            checks.append(verdict(name, new_hits(old, new), "high finding", "the whole tree"))
    return checks


def _is_configuration(path: str, command: str) -> bool:
    files = {posixpath.normpath(word[1]) for form in (_PROGRAM, _NAMED_SETTINGS) for word in form.finditer(command)}
    rules = tuple(f"{posixpath.normpath(word)}/" for word in _RULES.findall(command))
    return path in files or f"{path}/".startswith(rules) or bool(_CONFIGURATION.search(path))


def _unsuppressed(git: Git, base: str, changes: Sequence[FileChange]) -> str:
    """The base with these changes, and with the words spoilt that make scanners skip a line in those files."""
    spoilt = []
    for change, content in zip(changes, git.read_many([change.new_blob for change in changes]), strict=True):
        if content and change.new_mode.startswith("100") and _SUPPRESSION.search(content):
            blob = git.write_blob(_SUPPRESSION.sub(lambda word: word[0][:1] + b"_" + word[0][2:], content))
            spoilt.append(replace(change, new_blob=blob))
    return git.graft(base, [*changes, *spoilt])


def _scan(shop: Workshop, command: str, commit: str, tree: str, side: str) -> list[Hit]:
    """Setup is not run, since the change's code could then replace the scanner. Output may quote a secret."""
    with checked_out(shop.git, commit, tree) as checkout:
        wrapped = ["sh", "-c", f'exec sh -c "$0" > {OUT}/{_REPORT}', command]
        # A new `json.py` must not stand in for a module that the scanner imports.
        done = shop.sandbox.run(checkout, wrapped, cwd=".", network=True, env={"PYTHONSAFEPATH": "1"})
        report = checkout.read_output(_REPORT)
    if not done.ok and done.network_failed:
        raise Outage(f"`{command}` could not reach the network")
    try:
        hits = reports.read(report or b"") if done.status in (0, 1) and not done.stopped_by else []
    except Unfinished as error:
        raise Unfinished(f"on the {side}, {error} (it {done.ending})") from error
    # Status 1 is how scanners say that they found something.
    if not done.ok and not hits:
        missing = ": a program was not found in the sandbox" * (done.status == 127)
        raise Unfinished(f"on the {side}, it {done.ending}{missing}")
    return _with_code(shop.git, tree, hits)


def _with_code(git: Git, tree: str, hits: Sequence[Hit]) -> list[Hit]:
    hits = [replace(hit, path=posixpath.normpath(hit.path).removeprefix(f"{TREE}/")) for hit in hits]
    files = git.files(tree)
    paths = list({hit.path for hit in hits} & files.keys())
    contents = git.read_many([files[path] for path in paths])
    lines = {path: (content or b"").splitlines() for path, content in zip(paths, contents, strict=True)}
    return [
        replace(hit, code=_bare(lines[hit.path][hit.line - 1])) if 0 < hit.line <= len(lines.get(hit.path, ())) else hit
        for hit in hits
    ]


def _bare(line: bytes) -> str:
    """Without its layout or its comment."""
    return "".join(re.split(r"\s(#|//)", line.decode("utf-8-sig", "replace").strip())[0].split())
