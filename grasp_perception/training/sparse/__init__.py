"""Training of the sparse-dictionary detector."""
