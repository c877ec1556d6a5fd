"""Models and coding programs. They propose; code decides."""
