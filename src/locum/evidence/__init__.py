"""Views of the ledger that anyone can check."""
