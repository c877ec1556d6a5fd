"""From a merged commit to production, and back."""
