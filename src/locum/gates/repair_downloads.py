"""That every download which a change adds is pinned, as far as its text shows. Lock files are checked elsewhere."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from locum.ecosystems import locks
from locum.proofs import edits
from locum.proofs.edits import Edit
from locum.rules.changes import Check, FileChange
from locum.rules.text import one_line, some
from locum.system.git import Git

_PROSE = re.compile(
    r"\.(md|rst|adoc|html?|svg|po)$|(^|/)(README|CHANGE|NEWS|INSTALL|LICEN[SC]E|docs?/)[^/]*$", re.IGNORECASE
)
# Elsewhere, the words of an install command are far more often advice in a message.
_BUILD_FILE = re.compile(
    r"[^.]*|.*\.(\w*sh|mk|ya?ml|toml|cfg|ini|ps1|bat|cmd|[Dd]ockerfile)|(Docker|Container|Make)file\..*|package\.json"
    r"|(setup|hatch_build|build|noxfile|conftest)\.py"
)
_LONGEST = 2000
_CHECKSUM = re.compile(r"\b(?:[0-9a-f]{64}|[0-9a-f]{128})\b|sha(?:256|512)-[\w+/]{43}", re.IGNORECASE)
_COMMIT = re.compile(r"\b[0-9a-f]{40}\b")
_VERIFIES = re.compile(r"sha(?:256|512)?sum\b.*\s(?:-\w*c|--check)|--checksum[= ]|hashlib\.sha|createHash\(|sha256\.")
_FETCH = re.compile(
    r"""\b(?:curl|wget|aria2c|Invoke-WebRequest|iwr)["', ]+(?=-|.*(?:://|\$))|^\s*ADD\s.*://|\burlretrieve\(""",
    re.IGNORECASE,
)
_FETCH_BY_CODE = re.compile(r"\b(?:urlopen|requests\.get|httpx\.get|https?\.get|fetch)\(")
_RUN_AT_ONCE = re.compile(
    r"\b(?:curl|wget)\b[^;&]*\|\s*(?:sudo\s+)?(?:\w*sh|python[\d.]*|node|perl)\b|[<$]\((curl|wget)"
)
_PACKAGES = re.compile(
    r"\b(?:(?:pip[\d.x]*|uv tool|npm|pnpm|gem|cargo|apt|apt-get|apk|dnf|yum|brew|conda|(?:micro)?mamba)"
    r"(?: +-\S+)* +(?:install|i|add)|yarn(?: global)? add|uvx|(?:pnpm|yarn) dlx|pipx run|npx +(?:-y|--yes|-p|--package)"
    r"|(?:uv run|uvx)[^;&|]* --with|easy_install)\b([^;&|]*)"
)
_NAMES_A_FILE = re.compile(r"(?<!\S)(?:-[rce]|--(?:requirement|constraint|editable|prefix|target))[ =]\S+")
_GO = re.compile(r"\bgo (?:install|run|get)\b[^;&|]*@(?!v\d+\.\d+\.\d+)|\bnpx +\S+@")
_IMAGE = re.compile(r"""^\s*(?:FROM\s+(?:--\S+\s+)*|-?\s*image:\s*["']?|docker pull\s+)([\w${][^\s"']*)""")
_ACTION = re.compile(r"""^\s*-?\s*uses:\s*["']?(?!\./)\S""")
_CLONE = re.compile(r"\bgit\b[^;&|]* (?:clone|submodule add)\b")
_DIRECT = re.compile(r"""\bgit\+\w+://|\w\]?\s*@\s*https?://|"\s*:\s*"(?:github:|https?://[^"]*\.(?:tgz|tar\.gz))""")
_INDEX = re.compile(r"--(?:extra-)?index-url|--find-links|--trusted-host|^\s*-[if]\s")


def check(git: Git, changes: Sequence[FileChange]) -> Check:
    read = [one for one in changes if not one.deleted and not _PROSE.search(one.path)]
    read = [one for one in read if locks.format_of(one.path) in (None, "requirements")]
    loose = [f"{edit.path} ({one_line(line, 80)})" for edit in edits.read(git, read) for line in _unpinned(edit)]
    if loose:
        return Check("downloads", False, f"it adds a download that no checksum pins: {some(loose, 3)}", "downloads")
    return Check("downloads", True, "it adds no download that is not pinned")


def _unpinned(edit: Edit) -> Iterator[str]:
    known = set(_lines(edit.old_code))
    lines = _lines(edit.new_code)
    added = [line for line in lines if line not in known]
    if locks.format_of(edit.path):
        yield from (line for line in added if not _is_exact(line, hashed="--hash=" in edit.old))
        return
    added = [piece for line in added for piece in _pieces(line)]
    installs = _BUILD_FILE.fullmatch(posixpath.basename(edit.path))
    fetches = [line for line in added if _FETCH.search(line) or (installs and _FETCH_BY_CODE.search(line))]
    sums = set(_CHECKSUM.findall(edit.new_code)) - set(_CHECKSUM.findall(edit.old_code))
    verified = len(sums) >= len(fetches) and any(_VERIFIES.search(line[:_LONGEST]) for line in lines)
    yield from (line for line in fetches if not verified or _RUN_AT_ONCE.search(line))
    if installs:
        stages = {name.lower() for name in re.findall(r"(?im)^FROM .* AS (\S+)", edit.new_code)} | {"scratch"}
        names_commit = any(map(_COMMIT.search, added))
        yield from (line for line in added if _is_loose(line, stages, names_commit=names_commit))


def _lines(text: str) -> list[str]:
    joined = (line.strip() for line in text.replace("\\\n", " ").splitlines())
    return [line for line in joined if line and not line.startswith("#")]


def _pieces(line: str) -> list[str]:
    """They overlap. Searched whole, a minified file could take hours."""
    return [line[at : at + 2 * _LONGEST] for at in range(0, max(len(line) - _LONGEST, 1), _LONGEST)]


def _is_exact(line: str, *, hashed: bool) -> bool:
    """pip takes hashes for all of a file or for none. In a file with none, a release's exact number is the pin."""
    if "://" in line or _INDEX.search(line):
        return not _INDEX.search(line) and _names_content(line)
    if line.startswith(("-", ".")):
        return True
    return "--hash=" in line if hashed else bool(re.match(r"[^;#]*==\s*[\w.!+-]+\s*(?:[;#]|--|$)", line))


def _names_content(text: str) -> bool:
    return bool(_CHECKSUM.search(text) or _COMMIT.search(text))


def _is_loose(line: str, stages: set[str], *, names_commit: bool) -> bool:
    if image := _IMAGE.match(line):
        return image[1].lower() not in stages and "@sha256:" not in line
    if _ACTION.match(line) or (_DIRECT.search(line) and not line.startswith(('"url"', '"repository"'))):
        return not _names_content(line)
    if _CLONE.search(line):
        return not names_commit
    return bool(_GO.search(line)) or any(map(_names_packages, _PACKAGES.finditer(line)))


def _names_packages(command: re.Match[str]) -> bool:
    """As opposed to installing the project itself, or what its files list."""
    arguments = re.split(r"""["'],?\s*$""", command[1])[0]
    words = _NAMES_A_FILE.sub("", arguments).split()
    return "--require-hashes" not in words and any(not word.strip("\"'").startswith(("-", ".")) for word in words)
