"""Real flaws in the demo's pins, in our own words, so that the demo needs no advisory service."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path

# Id, package, first fixed release, severity, summary.
Flaw = tuple[str, str, str, str, str]

KNOWN_AT_FIRST: tuple[Flaw, ...] = (
    ("CVE-2024-56326", "jinja2", "3.1.5", "HIGH", "A template can escape the sandbox by calling str.format indirectly"),
    ("CVE-2025-27516", "jinja2", "3.1.6", "MODERATE", "The attr filter hands a sandboxed template str.format"),
    ("CVE-2024-49769", "waitress", "3.0.1", "HIGH", "Clients that hang up early leave the server spinning"),
)
FOUND_LATER: Flaw = ("CVE-2026-32597", "pyjwt", "2.12.0", "HIGH", "Tokens with unknown critical headers are accepted")


def write(folder: Path, flaws: Sequence[Flaw]) -> None:
    path = folder / "osv/PyPI/all.zip"
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, package, fixed, severity, summary in flaws:
            events = [{"introduced": "0"}, {"fixed": fixed}]
            affected = {
                "package": {"ecosystem": "PyPI", "name": package},
                "ranges": [{"type": "ECOSYSTEM", "events": events}],
            }
            record = {
                "id": name,
                "modified": "2026-04-01T00:00:00Z",
                "summary": summary,
                "affected": [affected],
                "database_specific": {"severity": severity},
            }
            archive.writestr(f"{name}.json", json.dumps(record))
