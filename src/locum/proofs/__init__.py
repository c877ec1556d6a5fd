"""Whether a fix is real."""

from locum.rules.layout import is_test

__all__ = ["is_test"]
