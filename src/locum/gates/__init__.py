"""The checks behind the two keys."""
