"""Locum stands in for a project's maintainers, under a mandate that they wrote."""

__version__ = "0.1.0"
