"""The replay node, and the demo that listens to it."""
