"""Advisory data for a test, laid out as a mirror."""

import gzip
import io
import json
import os
import zipfile
from pathlib import Path

from locum.system.folders import replace_file


def flaw(id, package, fixed=None, introduced="0", ecosystem="PyPI", aliases=(), **more):  # noqa: A002
    """An OSV record. `more` are its other fields, like `withdrawn`, `details`, `references` or `severity`."""
    events = [{"introduced": introduced}, *([{"fixed": fixed}] if fixed else [])]
    kind = "SEMVER" if ecosystem in ("npm", "Go") else "ECOSYSTEM"
    return {
        "id": id,
        "modified": "2025-01-15T00:00:00Z",
        "published": "2025-01-10T00:00:00Z",
        "aliases": list(aliases),
        "summary": f"A flaw in {package}",
        "affected": [
            {"package": {"ecosystem": ecosystem, "name": package}, "ranges": [{"type": kind, "events": events}]}
        ],
        **more,
    }


def publish(*records, folder=None, kev=None, epss=None):
    """Replaces the data in $LOCUM_ADVISORIES. `kev` lists exploited CVEs, and `epss` maps CVEs to scores."""
    folder = Path(folder or os.environ["LOCUM_ADVISORIES"])
    # An archive with no record is an error, so each gets one about a package that nobody uses.
    fillers = [flaw(f"TEST-{name}", "nobody-uses-this", ecosystem=name) for name in ("PyPI", "npm", "Go")]
    families = {}
    for record in (*fillers, *records):
        for affected in record["affected"]:
            families.setdefault(affected["package"]["ecosystem"].partition(":")[0], {})[record["id"]] = record
    files = {f"osv/{family}/all.zip": archive(own.values()) for family, own in families.items()}
    if kev:
        catalogue = {"dateReleased": "2025-01-16T00:00:00Z", "vulnerabilities": [{"cveID": cve} for cve in kev]}
        files["kev/known_exploited_vulnerabilities.json"] = json.dumps(catalogue).encode()
    if epss:
        rows = "".join(f"{cve},{score},0.5\n" for cve, score in epss.items())
        text = f"#model_version:test,score_date:2025-01-17T00:00:00Z\ncve,epss,percentile\n{rows}"
        files["epss/epss_scores-2025-01-17.csv.gz"] = gzip.compress(text.encode())
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        replace_file(folder / name, content)
    return folder


def archive(records):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as bundle:
        for record in records:
            bundle.writestr(f"{record['id']}.json", json.dumps(record))
    return content.getvalue()
