"""The one path for all work. It alone puts steps in order and writes the ledger."""
