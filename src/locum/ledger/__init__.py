"""The signed, hash-chained record that is Locum's only state."""
