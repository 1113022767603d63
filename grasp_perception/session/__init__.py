"""The one memory of a scene, and what to do next in it."""
