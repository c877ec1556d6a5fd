"""GitLab, GitHub and Gitea, behind one protocol."""
