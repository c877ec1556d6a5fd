"""Runs a service on this machine: each revision in a sandbox of its own, behind Traefik."""

from locum.targets.local.target import LocalTarget

__all__ = ["LocalTarget"]
