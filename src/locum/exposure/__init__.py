"""Which flaws matter to a project."""
