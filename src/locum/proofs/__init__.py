"""Whether a fix is real."""
