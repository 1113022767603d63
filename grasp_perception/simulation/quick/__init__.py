"""Scenes with no physics: things are dropped on a height map, and then rasterized."""
