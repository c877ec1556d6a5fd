"""A lane finds cases and authors their changes."""
