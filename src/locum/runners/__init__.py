"""Test runners, each read through its own reporting."""
