"""Where the default branch and the ledger live."""
