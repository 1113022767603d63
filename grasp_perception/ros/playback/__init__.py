"""Cameras that play stored frames: the replay node with its demo, and one for benchmarks."""
