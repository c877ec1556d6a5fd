"""Rounds for many repositories: on one machine, or on Temporal."""
