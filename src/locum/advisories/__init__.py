"""What is known about flaws."""
