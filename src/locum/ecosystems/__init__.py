"""Lock files, and the tools that change them."""
