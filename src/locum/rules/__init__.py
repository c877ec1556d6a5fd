"""Decisions and the types they work on. Pure: no disk, network or clock."""
