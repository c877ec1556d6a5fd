"""GitLab, GitHub and Gitea, behind one protocol."""

from locum.forges.hosts.protocol import Host
from locum.rules.forge import Forge


def open_host(forge: Forge, token: str | None) -> Host:
    """Makes no call yet. Without a token it reads a public project, and refuses to write."""
    match forge.kind:
        case "gitlab":
            from locum.forges.hosts.gitlab import GitLab

            return GitLab(forge, token)
        case "github":
            from locum.forges.hosts.github import GitHub

            return GitHub(forge, token)
        case "gitea":
            from locum.forges.hosts.gitea import Gitea

            return Gitea(forge, token)
