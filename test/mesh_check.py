"""The check of an open hand against true points, which the results page uses too."""

from results.mesh_check import in_hand

__all__ = ["in_hand"]
