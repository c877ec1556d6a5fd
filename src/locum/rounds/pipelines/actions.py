"""The workflow for GitHub and Gitea."""

from pathlib import Path

from locum.rounds.pipelines.plan import Plan, Stages, render
from locum.rules.forge import Kind

_PINS = {
    "github": {
        "checkout": "3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
        "upload-artifact": "bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0",
        "download-artifact": "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
        "upload-pages-artifact": "7b1f4a764d45c48632c6b24a0339c27f5614fb0b # v4.0.0",
        "deploy-pages": "d6db90164ac5ed86f2b6aed7e0febac5b3c0c03e # v4.0.5",
    },
    # Later versions of the artifact actions refuse any server but GitHub's.
    "gitea": {
        "checkout": "34e114876b0b11c390a56381ad16ebd13914f8d5 # v4.3.1",
        "upload-artifact": "a8a3f3ad30e3422c9c7b888a15615d19a852ae32 # v3.1.3",
        "download-artifact": "9bc31d5ccc31df68ecc42ccf4149144866c47d8a # v3.0.2",
    },
}


def plan(top: Path, kind: Kind, stages: Stages) -> Plan:
    # Gitea reads only the first of these that it finds, so a new one would switch the project's workflows off.
    homes = (home for home in (".forgejo", ".gitea", ".github") if (top / home / "workflows").is_dir())
    home = ".github" if kind == "github" else next(homes, ".gitea")
    made = Plan(folder=f"{home}/locum", extras=("sandlock",) if kind == "gitea" else ())
    workflow = render("actions/locum.yml", github=kind == "github", stages=stages, pins=_PINS[kind], folder=made.folder)
    made.files[f"{home}/workflows/locum.yml"] = workflow.encode()
    if kind == "gitea":
        made.notices.append(
            "Gitea has no environments. Each job is given only its own secrets, "
            "but anybody who can push a branch can write a workflow that reads them all."
        )
        if stages.audience:
            made.notices.append("Gitea gives jobs no identity token, so the release job cannot reach Cloud Run.")
    return made
